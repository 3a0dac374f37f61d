/**
 * The one graph of kustomizations. Each is read once, nothing is fetched, and one that is broken is a node like any
 * other. Planning asks it what a tree reads, and the loader turns it into a tree to build.
 */

import { basename, join } from "node:path";
import { type JsonMap, mapAt, overlaps } from "../../base/data.ts";
import { attempt, InputError, type Place } from "../../base/errors.ts";
import { memo } from "../../base/memo.ts";
import { withAncestors } from "../../base/paths.ts";
import { foldCase } from "../../base/text.ts";
import { isPortmend } from "../../function/krm/hosts.ts";
import type { Files, Found, StandIns } from "../../yaml/read/files.ts";
import { Field, resourceFields } from "../../yaml/read/resources.ts";
import type { Source } from "../../yaml/read/source.ts";
import { chartsIn, isBuiltIn, isInline, namedPaths } from "./fields.ts";
import { isUrl } from "./remote.ts";

export const KUSTOMIZATION_NAMES = ["kustomization.yaml", "kustomization.yml", "Kustomization"];

export function hasKustomizationName(path: string): boolean {
  return KUSTOMIZATION_NAMES.includes(basename(path));
}

/** The lists that the private copy writes anew. It leaves out the validators, which change no port. */
const LISTS = [
  ...["resources", "bases", "components", "generators", "transformers", "validators"],
  ...["patchesStrategicMerge", "patches", "patchesJson6902", "replacements"],
];

/** What Flux or Argo CD adds to the kustomization that it builds. Paths start from that one's folder. */
export interface Additions {
  /** These overwrite the kustomization's own, such as its namespace. */
  fields: JsonMap;
  /** By the name of a list, such as `patches`: the entries that are appended to it. */
  entries: Record<string, Field[]>;
  /** Where the controller writes the kustomization itself: all that it lists. */
  resources?: string[];
}

/** What an entry of a kustomization names. */
export interface Link {
  /** As it is written. */
  name: string;
  place: Place;
  path: string;
  type: Found["type"] | "url";
}

export interface Kustomization {
  /** Its real path. */
  folder: string;
  /** Undefined where a controller would write the file, or it cannot be read. */
  file: Field | undefined;
  /** Why kustomize would refuse it. */
  failure: InputError | undefined;
  isComponent: boolean;
  /** With `bases`. */
  resources: Link[];
  components: Link[];
  entries(list: string): Field[];
  /** All but the lists. */
  fields: JsonMap;
}

/** What something reads, by real paths, or by those that a missing file would have. */
export interface Reads {
  /** The folders of its kustomizations. */
  layers: Set<string>;
  /** The files that it deploys. */
  manifests: Set<string>;
  /** Kustomization files, patches, configs, values and the folders of charts. */
  others: Set<string>;
  /** The files that hold its Flux or Argo CD object, and what that adds. */
  objects: Set<string>;
  /** False if a plugin or a remote base may read more. */
  isComplete: boolean;
  /** The configs of its plugins. */
  plugins: JsonMap[];
  hasCharts: boolean;
}

export function readsOf(some: Partial<Reads>): Reads {
  return {
    layers: new Set(),
    manifests: new Set(),
    others: new Set(),
    objects: new Set(),
    isComplete: true,
    plugins: [],
    hasCharts: false,
    ...some,
  };
}

/** Gives a test of whether something reads one of these files, or a folder that holds one. */
export function readsAnyOf(files: Iterable<string>): (reads: Reads) => boolean {
  const paths = new Set([...files].flatMap(withAncestors));
  return ({ manifests, others, objects }) => [manifests, others, objects].some((read) => overlaps(read, paths));
}

/** The real paths that the links in a folder lead to, at any depth and through further links. */
function linkTargetsBelow(top: string, files: Files): string[] {
  const targets: string[] = [];
  const folders = new Set(files.real("folder", top) ? [top] : []);
  for (const folder of folders) {
    for (const name of attempt(() => files.names(folder)) ?? []) {
      const { path, type } = files.find(folder, name);
      if (path !== join(folder, name)) targets.push(path);
      if (type === "folder" && name !== ".git") folders.add(path);
    }
  }
  return targets;
}

export class Graph {
  readonly files: Files;
  readonly #nodes = new Map<string, Kustomization>();
  readonly #named = new WeakMap<Kustomization, Named>();
  readonly #linkTargets = memo<string[]>();
  readonly #reads = new WeakMap<Kustomization, Reads>();
  /** The graph that this one was made from, by standing other files in for some. */
  #original: { graph: Graph; readsStandIn(reads: Reads): boolean } | undefined;

  constructor(files: Files) {
    this.files = files;
  }

  /** With other files standing in for some. It shares the kustomizations that read none of those. */
  with(standIns: StandIns): Graph {
    const graph = new Graph(this.files.with(standIns));
    const paths = [...standIns.keys()];
    // What is read through a link is known only by its real path.
    const hasLink = paths.some((path) => [this, graph].some(({ files }) => files.find(path).path !== path));
    if (!hasLink) graph.#original = { graph: this, readsStandIn: this.readsAnyOf(paths) };
    return graph;
  }

  /** Whether all that something reads is as it is in the graph that this one was made from. */
  isUnchanged(reads: Reads): boolean {
    return this.#original?.readsStandIn(reads) === false;
  }

  /** Like the function `readsAnyOf`, and it also follows the links in a chart, which is known only by its folder. */
  readsAnyOf(files: string[]): (reads: Reads) => boolean {
    const [readsFile, linksToFile] = [readsAnyOf(files), this.linksToAnyOf(files)];
    return (reads) => readsFile(reads) || (reads.hasCharts && [...reads.others].some(linksToFile));
  }

  /** Gives a test of whether a path is a folder with a link to one of these files, or to a folder above the file. */
  linksToAnyOf(files: string[]): (path: string) => boolean {
    const paths = new Set(files.flatMap(withAncestors));
    return (path) => this.#linkTargets(path, () => linkTargetsBelow(path, this.files)).some((one) => paths.has(one));
  }

  /** kustomize wants just one. */
  kustomizationFiles(folder: string): string[] {
    const paths = KUSTOMIZATION_NAMES.map((name) => join(folder, name));
    return paths.filter((path) => this.files.find(path).type !== "missing");
  }

  at(folder: string, additions?: Additions): Kustomization {
    if (additions) return this.#read(folder, additions);
    const node = this.#nodes.get(folder) ?? this.#shared(folder) ?? this.#read(folder, { fields: {}, entries: {} });
    this.#nodes.set(folder, node);
    return node;
  }

  link(folder: string, name: string, place: Place): Link {
    const { path, type } = this.files.find(folder, name);
    return { name, place, path, type: type !== "file" && type !== "folder" && isUrl(name) ? "url" : type };
  }

  reads(top: Kustomization): Reads {
    const reads = this.#reads.get(top) ?? this.#findReads(top);
    this.#reads.set(top, reads);
    return reads;
  }

  /** The configs that its `transformers` lead to, as they are written. */
  transformersOf({ folder, entries }: Kustomization): JsonMap[] {
    return entries("transformers").flatMap((entry) => this.#configsAt(folder, entry, new Set()));
  }

  #shared(folder: string): Kustomization | undefined {
    if (!this.#original) return undefined;
    const { graph } = this.#original;
    const node = graph.at(folder);
    if (node.failure || !this.isUnchanged(graph.reads(node))) return undefined;
    this.#named.set(node, graph.#namedBy(node));
    this.#reads.set(node, graph.reads(node));
    return node;
  }

  #findReads(top: Kustomization): Reads {
    const reads = readsOf({});
    const nodes = new Set([top]);
    for (const node of nodes) {
      const { members, others, isComplete, plugins, hasCharts } = this.#namedBy(node);
      if (node.file || node.failure) reads.layers.add(node.folder);
      for (const path of others) reads.others.add(path);
      for (const { type, path } of members) {
        if (type === "folder") nodes.add(this.at(path));
        else if (type !== "url") reads.manifests.add(path);
      }
      for (const config of plugins) reads.plugins.push(config);
      reads.isComplete &&= isComplete;
      reads.hasCharts ||= hasCharts;
    }
    return reads;
  }

  #read(folder: string, { fields, entries: added, resources }: Additions): Kustomization {
    const { file, failure } = resources ? { file: undefined, failure: undefined } : this.#open(folder);
    const entries = (list: string): Field[] => [...(file?.named(list).items() ?? []), ...(added[list] ?? [])];
    const links = (list: string): Link[] => entries(list).map(({ text = "", place }) => this.link(folder, text, place));
    const isList = (field: string): boolean => LISTS.some((list) => foldCase(list) === foldCase(field));
    const own = Object.entries(mapAt(file?.value)).filter(([field]) => !isList(field));
    const listed = (resources ?? []).map((name) => this.link(folder, name, { file: folder }));
    return {
      folder,
      file,
      failure,
      isComponent: file?.named("kind").text === "Component",
      resources: [...links("resources"), ...links("bases"), ...listed],
      components: links("components"),
      entries,
      fields: { ...Object.fromEntries(own), ...fields },
    };
  }

  #open(folder: string): Pick<Kustomization, "file" | "failure"> {
    const [path, another] = this.kustomizationFiles(folder);
    let file: Field | undefined;
    try {
      if (!path) throw new InputError("it has no kustomization", { file: folder });
      if (another) throw new InputError("it has several kustomization files", { file: folder });
      const [document] = this.files.read(path, "kubectl").documents;
      const isEmpty = Object.entries(mapAt(document?.data)).every(
        ([field, value]) => value === null || /^(?:apiVersion|kind)$/iu.test(field),
      );
      file = document && new Field(document);
      if (isEmpty) throw new EmptyKustomization("the kustomization is empty", { file: path });
      const notAList = LISTS.map((list) => file?.named(list)).find((list) => !Array.isArray(list?.value ?? []));
      if (notAList) throw new InputError(`${notAList.path.at(-1)} must be a list`, notAList.place);
      return { file, failure: undefined };
    } catch (error) {
      if (!(error instanceof InputError)) throw error;
      return { file, failure: error };
    }
  }

  #namedBy(node: Kustomization): Named {
    const named = this.#named.get(node) ?? this.#findNamed(node);
    this.#named.set(node, named);
    return named;
  }

  #findNamed(node: Kustomization): Named {
    const { folder, failure, entries } = node;
    const byPath = (list: string): string[] =>
      entries(list).flatMap((entry) => (isInline(entry) ? [] : (entry.text ?? [])));
    const configLists = ["transformers", "generators", "validators"];
    const configs = configLists.flatMap(entries).flatMap((entry) => this.#configsAt(folder, entry, new Set()));
    const patches = ["patches", "patchesJson6902", "replacements"].flatMap(entries).map(({ value }) => value ?? null);
    const charts = chartsIn(node.fields, configs);
    const plugins = configs.filter(isPlugin);
    const names = [
      ...(node.file || failure ? KUSTOMIZATION_NAMES : []),
      ...byPath("patchesStrategicMerge"),
      ...namedPaths([node.fields, patches, configs]),
      ...charts.flatMap(({ homes, folders }) => homes.flatMap((home) => folders.map((name) => join(home, name)))),
    ];
    const linkTo = (name: string): Link => this.link(folder, name, { file: folder });
    const configLinks = configLists.flatMap(byPath).map(linkTo);
    const others = [...configLinks, ...names.map(linkTo)];
    // A folder of configs is a kustomization too, and no more deployed than a base.
    const members = [...node.resources, ...node.components, ...configLinks.filter(({ type }) => type === "folder")];
    // Any file beside a kustomization that cannot be read may be one of its patches.
    const beside =
      failure && !(failure instanceof EmptyKustomization) ? attempt(() => this.files.list(folder).files) : [];
    return {
      members,
      others: [...others.flatMap(({ type, path }) => (type === "url" ? [] : [path])), ...(beside ?? [])],
      isComplete: [...members, ...others].every(({ type }) => type !== "url") && plugins.length === 0,
      plugins,
      hasCharts: charts.length > 0,
    };
  }

  /** The configs that an entry of `transformers` or `generators` leads to, as they are written. */
  #configsAt(folder: string, entry: Field, seen: Set<string>): JsonMap[] {
    const configsIn = (source: () => Source): JsonMap[] =>
      attempt(() => resourceFields(source()).map(({ value }) => mapAt(value))) ?? [];
    if (isInline(entry)) return configsIn(() => entry.inline());
    const { type, path } = this.files.find(folder, entry.text ?? "");
    if (type !== "folder") return configsIn(() => this.files.read(path));
    if (seen.has(path)) return [];
    seen.add(path);
    return this.at(path)
      .entries("resources")
      .flatMap((one) => this.#configsAt(path, one, seen));
  }
}

/** Flux builds such a one, though kustomize does not. */
export class EmptyKustomization extends InputError {}

/** What one kustomization names itself. */
interface Named extends Pick<Reads, "isComplete" | "plugins" | "hasCharts"> {
  members: Link[];
  others: string[];
}

/** Any config but kustomize's own and portmend's. */
export function isPlugin(config: JsonMap): boolean {
  return !isBuiltIn(config) && attempt(() => isPortmend(config)) !== true;
}
