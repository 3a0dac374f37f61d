/** Gathers what a command works on: its manifests, and its settings from every source. */

import { realpathSync } from "node:fs";
import { get, type Path } from "../base/data.ts";
import { InputError } from "../base/errors.ts";
import { workTreeOf } from "../base/git.ts";
import { isInside } from "../base/paths.ts";
import { declaredBy } from "../function/krm/declared.ts";
import { withoutGuards } from "../function/krm/guard.ts";
import { findResourceList } from "../function/krm/hosts.ts";
import { deployedResourcesOf, resourcesOf } from "../function/krm/selection.ts";
import { combineSettings, type Settings, type SettingsLayer } from "../function/krm/settings.ts";
import { readSource, STDIN } from "../yaml/read/bytes.ts";
import { Files } from "../yaml/read/files.ts";
import { EVERYTHING, type Resource, readResources } from "../yaml/read/resources.ts";
import type { Source } from "../yaml/read/source.ts";
import { plainKind } from "../yaml/read/split.ts";
import type { Invocation } from "./arguments.ts";
import type { Command } from "./options.ts";

export interface Input {
  sources: Source[];
  resources: Resource[];
  resourceList: Resource | undefined;
  settings: Settings;
  /** The files of `--patch`, in order. */
  patches: Source[];
}

export const DEFAULT_CONFIG = ".portmend.yaml";
const LARGE_INPUT = 2 ** 19;

/** `heal` uses the mode `check`, since it must read live objects whole. */
const MODES: Partial<Record<Command, Settings["mode"]>> = {
  restore: "restore",
  record: "record",
  check: "check",
  build: "restore",
  heal: "check",
};

export async function readInput(invocation: Invocation): Promise<Input> {
  const { paths } = invocation;
  const sources = (paths.length > 0 ? paths : [STDIN]).map((path) => readSource(path));
  if (sources.some(({ text }) => text.length >= LARGE_INPUT)) await skipInlining();
  requireManifests(sources);
  const documentCount = sources.flatMap((source) => source.documents).length;
  // The function config can name more kinds to parse, so the ResourceList around the items is read before the items.
  const outer = documentCount === 1 ? sources.flatMap((source) => readResources(source, { wants: () => false })) : [];
  const configured = findResourceList(outer, documentCount);
  const settings = await readSettings(invocation, configured ? await configIn(configured, ["functionConfig"]) : {});
  const resources = resourcesOf(sources, settings);
  const patches = (invocation.options.patch ?? []).map((path) => readSource(path, "kustomize"));
  return { sources, resources, resourceList: findResourceList(resources, documentCount), settings, patches };
}

/**
 * Turns off V8's inlining. Even a large input or a repository takes only seconds, so inlining costs more than it saves.
 */
export async function skipInlining(): Promise<void> {
  const { setFlagsFromString } = await import("node:v8");
  setFlagsFromString("--no-turbo-inlining");
  setFlagsFromString("--no-turbo-inline-array-builtins");
}

/** Refuses input with no manifest. Usually an earlier command in the pipe failed, and exit 0 would hide that. */
function requireManifests(sources: Source[]): void {
  const file = sources.map((source) => source.file).join(", ");
  if (sources.every(({ text }) => !/\S/.test(text))) throw new InputError("the input is empty", { file });
  const [first] = sources.flatMap((source) => source.documents);
  const hasManifest = (source: Source): boolean =>
    source.documents.some(({ text }) => plainKind(text)) || readResources(source, EVERYTHING).length > 0;
  if (first && !sources.some(hasManifest)) {
    throw new InputError("this is not a Kubernetes manifest: it has no kind", first.placeOf([]));
  }
}

export async function readSettings(
  { command, options }: Invocation,
  functionConfig: SettingsLayer = {},
): Promise<Settings> {
  const flags = {
    mode: command && MODES[command],
    aliases: options.aliases,
    applyWith: options["apply-with"],
    quiet: options.quiet,
    strict: options.strict,
    // A live object with a similar name is a different object, and must not get the ports of these originals.
    followsRenames: command !== "heal",
    explicitProtocols: options["no-explicit-protocols"] ? false : undefined,
    exclude: [{ folder: ".", globs: options.exclude ?? [] }],
  };
  const config = options.config ?? (command === "check" || command === "build" ? defaultConfig() : undefined);
  const settings = combineSettings(functionConfig, config ? await readConfigFile(config) : {}, flags);
  if (!options.originals) return settings;
  const sources: Source[][] = [];
  for (const path of options.originals) sources.push(await readOriginals(path));
  const manifests = resourcesOf(sources.flat(), settings);
  return { ...settings, originals: [...settings.originals, ...declaredBy(manifests, settings.podKinds)] };
}

/** Reads one `--originals` path: a file, or every manifest in a folder and its subfolders. */
async function readOriginals(path: string): Promise<Source[]> {
  const files = new Files();
  if (path === STDIN || !files.real("folder", path)) {
    const source = readSource(path, "kustomize");
    requireManifests([source]);
    return [source];
  }
  const sources = (await import("../kustomize/load/originals.ts")).manifestsBelow(path, files);
  if (sources.length === 0) throw new InputError("this folder has no YAML or JSON manifests", { file: path });
  return sources;
}

/** Reads the files of `--against`. */
export function readAgainst({ options }: Invocation): Resource[] {
  const sources = (options.against ?? []).map((path) => readSource(path));
  for (const source of sources) requireManifests([source]);
  return deployedResourcesOf(sources);
}

/**
 * Finds `.portmend.yaml`. The repository may be untrusted, so the config is read only if it is a regular file and does
 * not link out of the repository.
 */
function defaultConfig(): string | undefined {
  const { type, path } = new Files().find(DEFAULT_CONFIG);
  const workTree = workTreeOf(realpathSync("."));
  if (type === "file" && workTree && !isInside(workTree, path)) {
    throw new InputError("this file links to a file outside the repository; name the target with --config", {
      file: DEFAULT_CONFIG,
    });
  }
  return type === "file" ? DEFAULT_CONFIG : undefined;
}

function readConfigFile(file: string): Promise<SettingsLayer> {
  const [config, another] = withoutGuards(readResources(readSource(file), EVERYTHING), ({ data }) => data);
  if (!config || another) throw new InputError("bad config: the file must hold one PortMend", { file });
  return configIn(config, []);
}

/** The catalogue of rules imports the code of every rule, so it is loaded only if the config names a rule. */
async function configIn(resource: Resource, root: Path): Promise<SettingsLayer> {
  const { readConfig } = await import("../function/krm/config.ts");
  const namesRules = get(resource.data, ...root, "spec", "rules") !== undefined;
  return readConfig(resource, root, namesRules ? (await import("../check/rules/catalogue.ts")).RULE_IDS : undefined);
}
