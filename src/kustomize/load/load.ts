/** Turns the graph into the tree that kustomize would build, with its steps numbered in kustomize's order. */

import { isAbsolute, join } from "node:path";
import { type JsonMap, mapAt } from "../../base/data.ts";
import { InputError, type Place } from "../../base/errors.ts";
import { isInside } from "../../base/paths.ts";
import { shortened } from "../../base/text.ts";
import type { Workspace } from "../../base/workspace.ts";
import { withoutGuards } from "../../function/krm/guard.ts";
import { type Field, resourceFields } from "../../yaml/read/resources.ts";
import { Source } from "../../yaml/read/source.ts";
import type { Action, Step } from "../replay/steps.ts";
import { hasFlag, loadsAnywhere } from "../run.ts";
import { chartsIn, isBuiltIn, isInline, namedPaths } from "./fields.ts";
import type { Graph, Kustomization, Link } from "./graph.ts";
import { Growth } from "./growth.ts";
import {
  type Instruction,
  readMergePatch,
  readPatch,
  readReplacements,
  readTransformer,
  type StepReader,
} from "./instructions.ts";
import { fetchEntry, fetchFile, outsideFailure } from "./remote.ts";
import { configsOf, type Layer, type Member, type Tree } from "./tree.ts";

export interface TreeRequest {
  /** The base comes first. Each kustomization builds on the output of the one before, as Helm's post-renderers do. */
  kustomizations: Kustomization[];
  /** A file of resources to add to the first kustomization. */
  input?: string | undefined;
  /** The flags for `kustomize build`. */
  flags: string[];
  /** A folder that no path may lead out of, in addition to the boundary that `Files` enforces. */
  confine?: string | undefined;
  /** Picks a transformer of the top kustomization. That transformer and all later ones are left out of the tree. */
  endsBefore?: ((config: JsonMap) => boolean) | undefined;
  /** Picks the entries of `resources` to load, for a caller that needs only the patches. */
  keeps?: (resource: Link) => boolean;
  /** Refuses a remote base or file, in place of fetching it. */
  isOffline?: boolean;
  /** Builds a folder of transformer or generator configs whose kustomization does more than list them. */
  buildConfigs(tree: Tree): Promise<Buffer>;
}

/** The kustomization does not list the transformer that `endsBefore` picks. */
export class NotListed extends InputError {}

/** A kustomization counts each time that it is included, and each level of nesting can double the count. */
const MOST_LAYERS = 2000;

export async function loadTree(request: TreeRequest, graph: Graph, workspace: Workspace): Promise<Tree> {
  const growth = new Growth(graph.files, !workspace.isForDeploy);
  const loader = new Loader(request, graph, workspace, growth);
  const { kustomizations, input } = request;
  if (input) growth.countYaml(() => graph.files.read(input));
  let below: Member[] = input ? [{ type: "file", path: input }] : [];
  for (const node of kustomizations) below = [{ type: "layer", layer: await loader.loadLayer(node, [], below) }];
  const top = loader.layers.at(-1);
  if (!top) throw new Error("a tree needs a kustomization");
  return loader.treeOf(top);
}

class Loader {
  /** Each kustomization comes after the kustomizations that it includes. */
  readonly layers: Layer[] = [];
  readonly steps: Step[] = [];
  readonly #request: TreeRequest;
  readonly #graph: Graph;
  readonly #workspace: Workspace;
  readonly #loadsAnywhere: boolean;
  readonly #growth: Growth;
  #entered = 0;

  constructor(request: TreeRequest, graph: Graph, workspace: Workspace, growth: Growth) {
    this.#growth = growth;
    this.#request = request;
    this.#graph = graph;
    this.#workspace = workspace;
    this.#loadsAnywhere = loadsAnywhere(request.flags);
  }

  treeOf(top: Layer): Tree {
    const { layers, steps } = this;
    return { top, layers, steps, files: this.#graph.files, writtenBytes: this.#growth.writtenBytes };
  }

  /** `above` are the folders of the kustomizations that include this one, from the top down. */
  async loadLayer(node: Kustomization, above: string[], input: Member[] = []): Promise<Layer> {
    const { folder, entries } = node;
    const { endsBefore, keeps = () => true } = this.#request;
    const chain = this.#enter(node, above);
    const ending = above.length === 0 ? endsBefore : undefined;
    if (ending && node.isComponent)
      throw new NotListed("a function in a Component cannot see the tree that uses the Component");
    const listed = await this.#configs(folder, entries("transformers"), chain);
    const configs = upTo(
      withoutGuards(listed, ({ value }) => mapAt(value)),
      ending,
    );
    const reader = this.#readerFor(node);
    const member = (link: Link): Promise<Member> => this.#member(link, folder, chain);
    const patch = (entry: Field): Promise<Instruction> => readPatch(entry, reader);
    // These fields are in the order in which kustomize applies them, and that order numbers the steps.
    const contents = {
      resources: [...input, ...(await inTurn(node.resources.filter(keeps), member))],
      components: await inTurn(node.components, member),
      patches: [
        ...(await inTurn(entries("patchesStrategicMerge"), (entry) => readMergePatch(entry, reader))),
        ...(await inTurn(entries("patches"), patch)),
      ],
      jsonPatches: await inTurn(entries("patchesJson6902"), patch),
      transformers: [
        ...(await readReplacements(entries("replacements"), reader)),
        ...(await inTurn(configs, (config) => readTransformer(config, reader))).flat(),
      ],
      generators: (await this.#configs(folder, entries("generators"), chain)).map(({ value }) => mapAt(value)),
      // A tree that ends early leaves out `vars`: a var may be meant for an overlay, and no function sees a var's
      // value.
      fields: Object.fromEntries(
        Object.entries(node.fields).filter(([field]) => !endsBefore || !/^vars$/iu.test(field)),
      ),
    };
    const layer = { ...contents, folder, file: node.file, ...this.#filesOf(node, contents) };
    this.layers.push(layer);
    return layer;
  }

  #enter({ folder, file, failure }: Kustomization, above: string[]): string[] {
    if (failure) throw failure;
    if (above.includes(folder)) throw new InputError("the kustomization includes itself", { file: folder });
    if (++this.#entered > MOST_LAYERS)
      throw new InputError(`the build includes kustomizations more than ${MOST_LAYERS} times`);
    if (file) this.#counted(file.document.source);
    return [...above, folder];
  }

  /** All YAML that kustomize will parse must be counted, here or in `#member`. */
  #counted(source: Source): Source {
    this.#growth.countYaml(() => source);
    return source;
  }

  /** Throws unless kustomize would load the link under these flags, and the link stays within the boundary. */
  #allowed(link: Link, folder: string): Link {
    const { name, path, type, place } = link;
    const clone = this.#workspace.folderHolding(folder);
    const limit = clone ?? this.#request.confine;
    if (type === "url" && this.#request.isOffline)
      throw new InputError("the kustomization names a remote base or file", place);
    if (type === "url") return link;
    if (type === "outside" || (limit && !isInside(limit, path))) throw outsideFailure(shortened(name), place);
    if (type === "file" && !isInside(folder, path) && (clone || !this.#loadsAnywhere)) {
      const remedy = "Pass --load-restrictor LoadRestrictionsNone, as you must for kustomize itself";
      throw new InputError(`the kustomization loads ${shortened(name)} from outside its folder`, place, remedy);
    }
    return link;
  }

  /** The real path of a base, a file of resources, or configs. A URL is fetched first. */
  async #localPath(link: Link, folder: string): Promise<string> {
    const { name, path, type, place } = this.#allowed(link, folder);
    if (type === "url") return fetchEntry(link, this.#graph.files, this.#workspace);
    if (type === "missing") throw new InputError(`there is no file or folder ${shortened(name)}`, place);
    if (type === "folder" && isAbsolute(name))
      throw new InputError("kustomize does not accept an absolute path to a folder", place);
    return path;
  }

  async #member(link: Link, folder: string, above: string[]): Promise<Member> {
    const path = await this.#localPath(link, folder);
    const { files } = this.#graph;
    if (files.real("folder", path)) return { type: "layer", layer: await this.loadLayer(this.#graph.at(path), above) };
    this.#growth.countYaml(() => files.read(path));
    return { type: "file", path };
  }

  #readerFor({ folder, isComponent }: Kustomization): StepReader {
    const addStep = (action: Action, place: Place): Step => {
      const step = { ...action, id: this.steps.length + 1, place };
      this.steps.push(step);
      return step;
    };
    const read = async ({ text = "", place }: Field): Promise<Source> => {
      const link = this.#allowed(this.#graph.link(folder, text, place), folder);
      if (link.type !== "url" && link.type !== "file")
        throw new InputError(`there is no file ${shortened(text)}`, place);
      const path = link.type === "url" ? await fetchFile(link, this.#workspace) : link.path;
      return this.#counted(this.#graph.files.read(path));
    };
    return { addStep, read, inline: (text) => this.#counted(text.inline()), isComponent };
  }

  /** The configs of `transformers` or `generators`. kustomize takes inline configs first, wherever they are listed. */
  async #configs(folder: string, entries: Field[], above: string[]): Promise<Field[]> {
    const { files } = this.#graph;
    const configs = entries.filter(isInline).flatMap((entry) => resourceFields(this.#counted(entry.inline()), entry));
    for (const { text = "", place } of entries.filter((entry) => !isInline(entry))) {
      const path = await this.#localPath(this.#graph.link(folder, text, place), folder);
      if (files.real("file", path)) configs.push(...resourceFields(this.#counted(files.read(path))));
      else configs.push(...(await this.#configsOfFolder(this.#graph.at(path), place, above)));
    }
    return configs;
  }

  /**
   * A folder that only lists configs is read and not built. A build would drop the configs that are marked as local.
   */
  async #configsOfFolder(node: Kustomization, place: Place, above: string[]): Promise<Field[]> {
    const onlyLists = Object.keys(mapAt(node.file?.value)).every((field) =>
      /^(?:apiVersion|kind|metadata|resources)$/iu.test(field),
    );
    if (onlyLists) return this.#configs(node.folder, node.entries("resources"), this.#enter(node, above));
    const loader = new Loader(
      { ...this.#request, endsBefore: undefined, keeps: () => true },
      this.#graph,
      this.#workspace,
      this.#growth,
    );
    loader.#entered = this.#entered;
    const top = await loader.loadLayer(node, above);
    this.#entered = loader.#entered;
    const output = await this.#request.buildConfigs(loader.treeOf(top));
    return resourceFields(new Source(place.file, output.toString(), "kustomize", place.line));
  }

  /**
   * The files and charts that a kustomization refers to, in its own fields or in the configs of built-in plugins. A
   * missing file is left for kustomize to report.
   */
  #filesOf(
    { folder, file }: Kustomization,
    contents: Omit<Layer, "folder" | "file" | "files" | "charts">,
  ): Pick<Layer, "files" | "charts"> {
    const place = { file: file?.place.file ?? folder };
    const link = (name: string): Link => this.#graph.link(folder, name, place);
    const builtIn = configsOf(contents).filter(isBuiltIn);
    const patches = [...contents.patches, ...contents.jsonPatches].map(({ whole }) => whole);
    const named = namedPaths([contents.fields, patches, builtIn]).map((name) => this.#allowed(link(name), folder));
    const charts = chartsIn(contents.fields, builtIn);
    for (const { homes, folders, valueFiles, hasValuesFile, isUnsafe } of hasFlag(this.#request.flags, "enable-helm")
      ? charts
      : []) {
      if (isUnsafe)
        throw new InputError("the name or version of a chart or release starts with a dash, or holds `..`", place);
      for (const home of homes.map(link))
        this.#allowed(hasValuesFile || home.type !== "folder" ? home : { ...home, type: "file" }, folder);
      const ownValues = homes.flatMap((home) => folders.map((name) => join(home, name, "values.yaml")));
      for (const { type, path } of [...valueFiles, ...ownValues].map(link))
        if (type === "file") this.#growth.countValues(path);
    }
    const files = named.filter(({ type }) => type === "file");
    const counted = new Set(namedPaths(patches));
    for (const { path } of files.filter(({ name }) => !counted.has(name))) this.#growth.countFile(path);
    return { files, charts };
  }
}

function upTo(configs: Field[], isEnd: TreeRequest["endsBefore"]): Field[] {
  if (!isEnd) return configs;
  const end = configs.findIndex(({ value }) => isEnd(mapAt(value)));
  if (end < 0) throw new NotListed("the kustomization does not list the function under transformers");
  return configs.slice(0, end);
}

/** Maps one item after another, since the work may add steps, which are numbered in order. */
async function inTurn<Item, Result>(items: Item[], work: (item: Item) => Promise<Result>): Promise<Result[]> {
  const results: Result[] = [];
  for (const item of items) results.push(await work(item));
  return results;
}
