/** Reads a tree as kustomize's loader does, and numbers its steps in kustomize's order. */
import { existsSync, realpathSync, statSync } from "node:fs";
import { isAbsolute } from "node:path";
import type { JsonMap } from "../base/data.ts";
import { mapAt } from "../base/data.ts";
import type { Place } from "../base/errors.ts";
import { InputError } from "../base/errors.ts";
import type { Amendment } from "../krm/amendment.ts";
import type { Field } from "../manifests/field.ts";
import type { Action, Step } from "../merges/steps.ts";
import { type Access, Inputs } from "./inputs.ts";
import type { Context, Instruction } from "./instructions.ts";
import { readMergePatch, readPatch, readReplacements, readTransformer } from "./instructions.ts";
import { CHART_HOME, entriesUnder, isComponent, namedPaths, readKustomization } from "./kustomization.ts";
import { fetchBase, isUrl, Unreachable } from "./remote.ts";
import type { Layer, Member, Tree } from "./tree.ts";
import { instructionsOf, rendersCharts } from "./tree.ts";
import type { Workspace } from "./workspace.ts";

/** What holds for the top kustomization alone. */
interface Top {
  /** What a controller adds to it. */
  amendment?: Amendment;
  /** Picks one of its transformers. The tree ends just before that. */
  endsBefore?: (config: JsonMap) => boolean;
}

export interface Request extends Access, Top {
  /** A folder, or a remote base. */
  target: string;
}

/** The kustomization does not list the transformer that the tree was to end before. */
export class NotListed extends InputError {}

/** The lists that the private copy writes anew. It goes without the validators, which change no port. */
const REWRITTEN =
  /^(?:resources|bases|components|generators|patches|patchesStrategicMerge|patchesJson6902|replacements|transformers|validators)$/i;

export async function loadTree(request: Request, workspace: Workspace): Promise<Tree> {
  const { target } = request;
  const folder = !existsSync(target) && isUrl(target) ? await fetchBase(target, workspace) : target;
  if (!existsSync(folder)) throw new InputError("there is no such folder", { file: target });
  const inputs = new Inputs(request, workspace);
  const loader = new Loader(inputs, request.endsBefore === undefined);
  const top = await loader.loadLayer(realpathSync(folder), [], request);
  return { top, layers: loader.layers, steps: loader.steps, files: inputs.files, outside: inputs.outside };
}

class Loader {
  readonly layers: Layer[] = [];
  readonly steps: Step[] = [];
  readonly #inputs: Inputs;
  /** False for a tree that ends early. */
  readonly #isWhole: boolean;

  constructor(inputs: Inputs, isWhole: boolean) {
    this.#inputs = inputs;
    this.#isWhole = isWhole;
  }

  /** `above` are the folders that led here. */
  async loadLayer(folder: string, above: string[], { amendment, endsBefore }: Top = {}): Promise<Layer> {
    if (above.includes(folder)) throw new InputError("the kustomization includes itself", { file: folder });
    const kustomization = amendment?.resources ? undefined : readKustomization(folder, this.#inputs.files);
    const entries = (field: string): Field[] => entriesUnder(kustomization, field);
    const context = this.#contextOf(folder, kustomization);
    if (endsBefore && context.isComponent) throw new NotListed("a Component does not know what it is applied to");
    const configs = upTo(await this.#inputs.configs(folder, entries("transformers")), endsBefore);
    const member = (entry: Field): Promise<Member> => this.#loadMember(entry, folder, [...above, folder]);
    const scanned = (path: string): Promise<Member> =>
      this.#memberAt(this.#inputs.locate(folder, path) ?? path, [folder]);
    const patch = (entry: Field): Promise<Instruction> => readPatch(entry, context);

    // The order of these fields is kustomize's, and numbers the steps.
    const contents = {
      resources: [
        ...(await inTurn([...entries("resources"), ...entries("bases")], member)),
        ...(await inTurn(amendment?.resources ?? [], scanned)),
      ],
      components: await inTurn([...entries("components"), ...(amendment?.components ?? [])], member),
      patches: [
        ...(await inTurn(entries("patchesStrategicMerge"), (entry) => readMergePatch(entry, context))),
        ...(await inTurn([...entries("patches"), ...(amendment?.patches ?? [])], patch)),
      ],
      jsonPatches: await inTurn(entries("patchesJson6902"), patch),
      transformers: [
        ...(await readReplacements(entries("replacements"), context)),
        ...(await inTurn(configs, (config) => readTransformer(config, context))).flat(),
      ],
      generators: (await this.#inputs.configs(folder, entries("generators"))).map(({ value }) => mapAt(value)),
      rest: { ...this.#keptFields(kustomization), ...amendment?.fields },
    };
    const paths = pathsNamedIn(contents).filter((path) => this.#inputs.locate(folder, path));
    const layer = { ...contents, folder, kustomization, paths };
    this.layers.push(layer);
    return layer;
  }

  #contextOf(folder: string, kustomization: Field | undefined): Context {
    const addStep = (action: Action, place: Place): Step => {
      const step = { ...action, id: this.steps.length + 1, place };
      this.steps.push(step);
      return step;
    };
    return {
      addStep,
      read: (path) => this.#inputs.read(folder, path),
      isComponent: kustomization !== undefined && isComponent(kustomization),
    };
  }

  async #loadMember(entry: Field, folder: string, above: string[]): Promise<Member> {
    const name = entry.text ?? "";
    const local = this.#inputs.locate(folder, name);
    if (local && isAbsolute(name) && statSync(local).isDirectory()) {
      throw new InputError("kustomize takes no absolute path of a folder", entry.place);
    }
    if (local) return this.#memberAt(local, above);
    if (!isUrl(name)) throw new InputError(`there is no file or folder ${name}`, entry.place);
    try {
      return await this.#memberAt(await this.#inputs.fetch(entry), above);
    } catch (error) {
      if (error instanceof Unreachable || !(error instanceof InputError)) throw error;
      return { type: "unseen", url: name, place: entry.place };
    }
  }

  async #memberAt(path: string, above: string[]): Promise<Member> {
    if (!statSync(path).isDirectory()) return { type: "file", path };
    return { type: "layer", layer: await this.loadLayer(path, above) };
  }

  /** A tree that ends early goes without `vars`: one may be meant for a layer above, and no function sees its value. */
  #keptFields(kustomization: Field | undefined): JsonMap {
    const isKept = (field: string): boolean => !REWRITTEN.test(field) && (this.#isWhole || !/^vars$/i.test(field));
    return Object.fromEntries(Object.entries(mapAt(kustomization?.value)).filter(([field]) => isKept(field)));
  }
}

/** The files and folders that a layer's fields and built-in configs may name. */
function pathsNamedIn(layer: Omit<Layer, "folder" | "kustomization" | "paths">): string[] {
  const configs = [...instructionsOf(layer).map(({ whole }) => whole), ...layer.generators];
  const builtIn = configs.filter(({ apiVersion = "builtin" }) => apiVersion === "builtin");
  return [...namedPaths([layer.rest, builtIn]), ...(rendersCharts(layer) ? [CHART_HOME] : [])];
}

function upTo(configs: Field[], isEnd: Request["endsBefore"]): Field[] {
  if (!isEnd) return configs;
  const end = configs.findIndex(({ value }) => isEnd(mapAt(value)));
  if (end < 0) throw new NotListed("the kustomization does not list the function under transformers");
  return configs.slice(0, end);
}

/** One after another, since each may add steps. */
async function inTurn<Item, Result>(items: Item[], work: (item: Item) => Promise<Result>): Promise<Result[]> {
  const results: Result[] = [];
  for (const item of items) results.push(await work(item));
  return results;
}
