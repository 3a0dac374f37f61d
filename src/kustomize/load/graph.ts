/**
 * The graph of kustomizations. Each kustomization is read once, nothing is fetched, and a broken kustomization is a
 * node like any other. `check` asks the graph which files a tree reads, and `loadTree` makes a tree to build from it.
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

/**
 * The fields that portmend writes anew in its temporary copy of a kustomization. `validators` are left out of that
 * copy, since they change no port.
 */
const LISTS = [
  ...["resources", "bases", "components", "generators", "transformers", "validators"],
  ...["patchesStrategicMerge", "patches", "patchesJson6902", "replacements"],
];

/** What Flux or Argo CD adds to the kustomization that it builds. Paths are relative to that kustomization's folder. */
export interface Additions {
  /** Fields, such as `namespace`, that overwrite those of the kustomization. */
  fields: JsonMap;
  /** The entries to append to each list, by the list's name, such as `patches`. */
  entries: Record<string, Field[]>;
  /** Set if the controller generates the kustomization file: all the resources that the generated file lists. */
  resources?: string[];
}

/** The file, folder or URL that an entry of a kustomization names. */
export interface Link {
  /** The entry as the user wrote it. */
  name: string;
  place: Place;
  path: string;
  type: Found["type"] | "url";
}

export interface Kustomization {
  /** A real path, with no symbolic link in it. */
  folder: string;
  /** Undefined if a controller would generate the file, or if the file cannot be read. */
  file: Field | undefined;
  /** Why kustomize would refuse this kustomization. */
  failure: InputError | undefined;
  isComponent: boolean;
  /** The entries of `resources` and of `bases`. */
  resources: Link[];
  components: Link[];
  entries(list: string): Field[];
  /** Every field that is not one of the `LISTS`. */
  fields: JsonMap;
}

/** The files that a build reads, by their real paths. A missing file is listed by the path that it would have. */
export interface Reads {
  /** The folders of the kustomizations. */
  layers: Set<string>;
  /** The files whose resources are deployed. */
  manifests: Set<string>;
  /** Kustomization files, patches, configs, values and the folders of charts. */
  others: Set<string>;
  /** The files that hold the Flux or Argo CD object that asks for the build, and what that object adds. */
  objects: Set<string>;
  /** False if a plugin or a remote base may read more. */
  isComplete: boolean;
  /** The configs of the plugins. */
  plugins: JsonMap[];
  hasCharts: boolean;
}

export function readsOf(known: Partial<Reads>): Reads {
  return {
    layers: new Set(),
    manifests: new Set(),
    others: new Set(),
    objects: new Set(),
    isComplete: true,
    plugins: [],
    hasCharts: false,
    ...known,
  };
}

/** Returns a test of whether a build reads one of `files`, or a folder that holds one of them. */
export function readsAnyOf(files: Iterable<string>): (reads: Reads) => boolean {
  const paths = new Set([...files].flatMap(withAncestors));
  return ({ manifests, others, objects }) => [manifests, others, objects].some((read) => overlaps(read, paths));
}

/** The real paths that the symbolic links in a folder lead to, at any depth and through further links. */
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
  /** Set by `with`: the graph before some of its files were replaced. */
  #original: { graph: Graph; readsStandIn(reads: Reads): boolean } | undefined;

  constructor(files: Files) {
    this.files = files;
  }

  /**
   * A graph in which `standIns` replace some files. The two graphs share each kustomization that reads no replaced
   * file.
   */
  with(standIns: StandIns): Graph {
    const graph = new Graph(this.files.with(standIns));
    const paths = [...standIns.keys()];
    // `Reads` holds only real paths, so nothing can be shared if the path of a replaced file goes through a link.
    const hasLink = paths.some((path) => [this, graph].some(({ files }) => files.find(path).path !== path));
    if (!hasLink) graph.#original = { graph: this, readsStandIn: this.readsAnyOf(paths) };
    return graph;
  }

  /** Whether this graph was made by `with`, and `reads` includes none of the replaced files. */
  isUnchanged(reads: Reads): boolean {
    return this.#original?.readsStandIn(reads) === false;
  }

  /**
   * Like the function `readsAnyOf`, but also follows the links inside a chart, of which `Reads` has only the folder.
   */
  readsAnyOf(files: string[]): (reads: Reads) => boolean {
    const [readsFile, linksToFile] = [readsAnyOf(files), this.linksToAnyOf(files)];
    return (reads) => readsFile(reads) || (reads.hasCharts && [...reads.others].some(linksToFile));
  }

  /** Returns a test of whether a folder holds a link to one of `files`, or to a folder above one of them. */
  linksToAnyOf(files: string[]): (path: string) => boolean {
    const paths = new Set(files.flatMap(withAncestors));
    return (path) =>
      this.#linkTargets(path, () => linkTargetsBelow(path, this.files)).some((target) => paths.has(target));
  }

  /** The kustomization files in a folder. kustomize accepts a folder only if it has exactly one. */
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

  /** The configs that a kustomization's `transformers` lead to, as they are written. */
  transformersOf({ folder, entries }: Kustomization): JsonMap[] {
    return entries("transformers").flatMap((entry) => this.#configsAt(folder, entry, new Set()));
  }

  /** The original graph's node for a folder, if that kustomization reads no replaced file. */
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
    const written = Object.entries(mapAt(file?.value)).filter(([field]) => !isList(field));
    const listed = (resources ?? []).map((name) => this.link(folder, name, { file: folder }));
    return {
      folder,
      file,
      failure,
      isComponent: file?.named("kind").text === "Component",
      resources: [...links("resources"), ...links("bases"), ...listed],
      components: links("components"),
      entries,
      fields: { ...Object.fromEntries(written), ...fields },
    };
  }

  #open(folder: string): Pick<Kustomization, "file" | "failure"> {
    const [path, another] = this.kustomizationFiles(folder);
    let file: Field | undefined;
    try {
      if (!path) throw new InputError("this folder has no kustomization", { file: folder });
      if (another) throw new InputError("this folder has several kustomization files", { file: folder });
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
    // A folder of configs is a kustomization too. Like a base, that folder is not deployed by itself.
    const members = [...node.resources, ...node.components, ...configLinks.filter(({ type }) => type === "folder")];
    // If a kustomization cannot be read, any file beside it may be one of its patches.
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
      .flatMap((resource) => this.#configsAt(path, resource, seen));
  }
}

/** kustomize refuses an empty kustomization, but Flux builds it. */
export class EmptyKustomization extends InputError {}

/** What a kustomization names directly, without what its bases name. */
interface Named extends Pick<Reads, "isComplete" | "plugins" | "hasCharts"> {
  members: Link[];
  others: string[];
}

/** Whether a config is neither built into kustomize nor portmend's own. */
export function isPlugin(config: JsonMap): boolean {
  return !isBuiltIn(config) && attempt(() => isPortmend(config)) !== true;
}
