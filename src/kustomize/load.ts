/** Reads a tree as kustomize's loader does, and numbers its steps in kustomize's order. */
import { existsSync, realpathSync, statSync } from "node:fs";
import { isAbsolute, resolve } from "node:path";
import type { JsonMap } from "../base/data.ts";
import { mapAt } from "../base/data.ts";
import type { Place } from "../base/errors.ts";
import { InputError, messageOf } from "../base/errors.ts";
import { isInside } from "../base/paths.ts";
import type { Amendment } from "../krm/amendment.ts";
import { type Field, resourceFields } from "../manifests/field.ts";
import { Source } from "../manifests/source.ts";
import type { Action, Step } from "../merges/steps.ts";
import { Files } from "./files.ts";
import type { Context } from "./instructions.ts";
import { readMergePatch, readPatch, readReplacements, readTransformer } from "./instructions.ts";
import {
  entriesUnder,
  isComponent,
  isInline,
  kustomizationFiles,
  namedPaths,
  readKustomization,
} from "./kustomization.ts";
import { IN_COPY } from "./marks.ts";
import { fetchBase, fetchFile, isUrl, Unreachable } from "./remote.ts";
import type { Layer, Member, Tree } from "./tree.ts";
import { rendersCharts } from "./tree.ts";
import type { Workspace } from "./workspace.ts";

export interface Request {
  /** A folder, or a remote base. */
  target: string;
  /** kustomize's own. */
  flags: string[];
  files?: Files;
  /** What a controller adds to the top kustomization. */
  amendment?: Amendment;
  /** A folder that no path of the tree may lead out of. */
  confine?: string;
  /** Picks a transformer of the top kustomization. The tree ends just before it. */
  endsBefore?: (config: JsonMap) => boolean;
}

/** The kustomization does not list the transformer that the tree was to end before. */
export class NotListed extends InputError {}

/** The lists that the private copy writes anew. It goes without the validators, which change no port. */
const REWRITTEN =
  /^(?:resources|bases|components|generators|patches|patchesStrategicMerge|patchesJson6902|replacements|transformers|validators)$/i;

export const CHART_HOME = "charts";

export async function loadTree(request: Request, workspace: Workspace): Promise<Tree> {
  const { target, flags, confine, files = new Files() } = request;
  const layers: Layer[] = [];
  const steps: Step[] = [];
  const inputs = new Set<string>();
  const outside: string[] = [];
  const reading = new Set<string>();

  function addStep(action: Action, place: Place): Step {
    const step = { ...action, id: steps.length + 1, place };
    steps.push(step);
    return step;
  }

  /** The real path of what a kustomization names, if there is such a thing. */
  function locate(folder: string, path: string): string | undefined {
    if (!existsSync(resolve(folder, path))) return undefined;
    const real = realpathSync(resolve(folder, path));
    const isFetched = workspace.holds(real);
    if (confine && !isFetched && !isInside(confine, real)) {
      throw new InputError(`it names ${path}, which lies outside the repository`, { file: folder });
    }
    if (kustomizationFiles(real).length === 0) inputs.add(real);
    if (!isFetched && !isInside(folder, real) && statSync(real).isFile()) outside.push(real);
    return real;
  }

  async function read(folder: string, path: Field): Promise<Source> {
    const name = path.text ?? "";
    const file = isUrl(name) ? await fetched(fetchFile(name, workspace), path) : locate(folder, name);
    if (!file) throw new InputError(`there is no file ${name}`, path.place);
    return files.read(file);
  }

  async function memberAt(path: string, above: string[]): Promise<Member> {
    if (!statSync(path).isDirectory()) return { type: "file", path };
    return { type: "layer", layer: await loadLayer(path, above) };
  }

  async function loadMember(entry: Field, folder: string, above: string[]): Promise<Member> {
    const name = entry.text ?? "";
    const local = locate(folder, name);
    if (local && isAbsolute(name) && statSync(local).isDirectory()) {
      throw new InputError("kustomize takes no absolute path of a folder", entry.place);
    }
    if (local) return memberAt(local, above);
    if (!isUrl(name)) throw new InputError(`there is no file or folder ${name}`, entry.place);
    try {
      return await memberAt(await fetched(fetchBase(name, workspace), entry), above);
    } catch (error) {
      if (error instanceof Unreachable || !(error instanceof InputError)) throw error;
      return { type: "unseen", url: name, place: entry.place };
    }
  }

  /** kustomize takes the inline configs first, whatever their order. */
  async function configsIn(entries: Field[], folder: string): Promise<Field[]> {
    const configs = entries.filter(isInline).flatMap((entry) => resourceFields(entry.inline(), entry));
    for (const entry of entries.filter((one) => !isInline(one))) {
      const name = entry.text ?? "";
      const path = isUrl(name) ? await fetched(fetchBase(name, workspace), entry) : locate(folder, name);
      if (!path) throw new InputError(`there is no file or folder ${name}`, entry.place);
      configs.push(...(statSync(path).isFile() ? resourceFields(files.read(path)) : await configsBuiltIn(path, entry)));
    }
    return configs;
  }

  /** A folder of configs is a kustomization. One that only lists them needs no build, which would drop local config. */
  async function configsBuiltIn(folder: string, entry: Field): Promise<Field[]> {
    if (reading.has(folder)) throw new InputError("the kustomization includes itself", { file: folder });
    const kustomization = readKustomization(folder, files);
    inputs.add(folder);
    const onlyLists = Object.keys(mapAt(kustomization.value)).every((field) =>
      /^(?:apiVersion|kind|metadata|resources)$/i.test(field),
    );
    if (onlyLists) {
      reading.add(folder);
      return configsIn(kustomization.named("resources").items(), folder).finally(() => reading.delete(folder));
    }
    const { code, stdout } = await workspace.build([folder, ...flags], { env: IN_COPY });
    if (code !== 0) throw new InputError("kustomize cannot build this folder of configs on its own", entry.place);
    return resourceFields(new Source(entry.place.file, stdout.toString(), "kustomize", entry.place.line));
  }

  /** `above` are the folders that led here. Only the top layer has an `amendment` or an end. */
  async function loadLayer(
    folder: string,
    above: string[],
    { amendment, endsBefore }: Partial<Request> = {},
  ): Promise<Layer> {
    if (above.includes(folder)) throw new InputError("the kustomization includes itself", { file: folder });
    const kustomization = amendment?.resources ? undefined : readKustomization(folder, files);
    const entries = (field: string): Field[] => entriesUnder(kustomization, field);
    const context: Context = {
      addStep,
      read: (path) => read(folder, path),
      isComponent: kustomization !== undefined && isComponent(kustomization),
    };
    if (endsBefore && context.isComponent) throw new NotListed("a Component does not know what it is applied to");
    const configs = upTo(await configsIn(entries("transformers"), folder), endsBefore);
    const member = (entry: Field): Promise<Member> => loadMember(entry, folder, [...above, folder]);

    const resources = [
      ...(await inTurn([...entries("resources"), ...entries("bases")], member)),
      ...(await inTurn(amendment?.resources ?? [], (path) => memberAt(locate(folder, path) ?? path, [folder]))),
    ];
    const components = await inTurn([...entries("components"), ...(amendment?.components ?? [])], member);
    const patches = [
      ...(await inTurn(entries("patchesStrategicMerge"), (entry) => readMergePatch(entry, context))),
      ...(await inTurn([...entries("patches"), ...(amendment?.patches ?? [])], (entry) => readPatch(entry, context))),
    ];
    const jsonPatches = await inTurn(entries("patchesJson6902"), (entry) => readPatch(entry, context));
    const transformers = [
      ...(await readReplacements(entries("replacements"), context)),
      ...(await inTurn(configs, (config) => readTransformer(config, context))).flat(),
    ];
    const generators = (await configsIn(entries("generators"), folder)).map(({ value }) => mapAt(value));

    // A variable may be meant for a layer above, and no function sees its value.
    const kept = Object.entries(mapAt(kustomization?.value)).filter(
      ([field]) => !REWRITTEN.test(field) && !(request.endsBefore && /^vars$/i.test(field)),
    );
    const rest = { ...Object.fromEntries(kept), ...amendment?.fields };
    const wholes = [...patches, ...jsonPatches, ...transformers].map(({ whole }) => whole);
    const builtIn = [...wholes, ...generators].filter(({ apiVersion = "builtin" }) => apiVersion === "builtin");
    const named = [...namedPaths([rest, builtIn]), ...(rendersCharts({ rest, generators }) ? [CHART_HOME] : [])];
    const paths = named.filter((path) => locate(folder, path));
    const layer = {
      folder,
      kustomization,
      rest,
      resources,
      components,
      patches,
      jsonPatches,
      transformers,
      generators,
      paths,
    };
    layers.push(layer);
    return layer;
  }

  const folder = !existsSync(target) && isUrl(target) ? await fetchBase(target, workspace) : target;
  if (!existsSync(folder)) throw new InputError("there is no such folder", { file: target });
  const top = await loadLayer(realpathSync(folder), [], request);
  return { top, layers, steps, files, inputs, outside };
}

function upTo(configs: Field[], isEnd: Request["endsBefore"]): Field[] {
  if (!isEnd) return configs;
  const end = configs.findIndex(({ value }) => isEnd(mapAt(value)));
  if (end < 0) throw new NotListed("the kustomization does not list the function under transformers");
  return configs.slice(0, end);
}

/** A failure is told at the entry that names the URL. */
function fetched(path: Promise<string>, entry: Field): Promise<string> {
  return path.catch((error: unknown) => {
    const Failure = error instanceof Unreachable ? Unreachable : InputError;
    throw new Failure(messageOf(error), entry.place);
  });
}

/** One after another, since each may add steps. */
async function inTurn<Item, Result>(items: Item[], work: (item: Item) => Promise<Result>): Promise<Result[]> {
  const results: Result[] = [];
  for (const item of items) results.push(await work(item));
  return results;
}

export function hasFlag(flags: string[], name: string): boolean {
  return flags.some((flag) => flag === `--${name}` || flag === `--${name}=true`);
}
