/** Gathers what a command works on: its manifests, and its settings from every source. */
import { InputError } from "../errors.ts";
import { readConfig } from "../krm/config.ts";
import { findResourceList } from "../krm/resource-list.ts";
import { readFile, readSource, STDIN } from "../manifests/files.ts";
import type { Dialect } from "../manifests/parse.ts";
import { type Resource, readResources } from "../manifests/resources.ts";
import type { Source } from "../manifests/source.ts";
import { plainKind } from "../manifests/split.ts";
import { declaredBy } from "../mend/originals.ts";
import { combineSettings, type Settings } from "../mend/settings.ts";
import { wantedKinds } from "../mend/subjects.ts";
import type { Invocation } from "./arguments.ts";

export interface Input {
  sources: Source[];
  resources: Resource[];
  resourceList: Resource | undefined;
  settings: Settings;
}

export async function readInput({ paths, options }: Invocation, dialect?: Dialect): Promise<Input> {
  const sources = await Promise.all((paths.length > 0 ? paths : [STDIN]).map((path) => readSource(path, dialect)));
  requireManifests(sources);
  const documentCount = sources.flatMap((source) => source.documents).length;
  // The config can name more kinds to parse, so the list around the items is read before they are.
  const outer = documentCount === 1 ? sources.flatMap((source) => readResources(source, () => false)) : [];
  const configured = findResourceList(outer, documentCount);
  const settings = await readSettings(options, configured ? readConfig(configured, ["functionConfig"]) : {});
  const resources = sources.flatMap((source) => readResources(source, wantedKinds(settings.podKinds)));
  return { sources, resources, resourceList: findResourceList(resources, documentCount), settings };
}

/** Most often it is an earlier command of the pipe that failed, and passing on its output would hide that. */
function requireManifests(sources: Source[]): void {
  const file = sources.map((source) => source.file).join(", ");
  if (sources.every(({ text }) => !/\S/.test(text))) throw new InputError("the input is empty", { file });
  const [first] = sources.flatMap((source) => source.documents);
  const hasManifest = (source: Source): boolean =>
    source.documents.some(({ text }) => plainKind(text)) || readResources(source, () => true).length > 0;
  if (first && !sources.some(hasManifest)) {
    throw new InputError("this is not a Kubernetes manifest: it has no kind", {
      file: first.source.file,
      line: first.lineOf([]),
    });
  }
}

export async function readSettings(
  options: Invocation["options"],
  functionConfig: Partial<Settings> = {},
): Promise<Settings> {
  const flags = {
    aliases: options.aliases,
    quiet: options.quiet,
    explicitProtocols: options["no-explicit-protocols"] ? false : undefined,
  };
  const settings = combineSettings(functionConfig, options.config ? readConfigFile(options.config) : {}, flags);
  const sources = await Promise.all((options.originals ?? []).map((path) => readSource(path)));
  for (const source of sources) requireManifests([source]);
  const manifests = sources.flatMap((source) => readResources(source, wantedKinds(settings.podKinds)));
  return { ...settings, originals: [...settings.originals, ...declaredBy(manifests, settings.podKinds)] };
}

function readConfigFile(file: string): Partial<Settings> {
  const [config, another] = readResources(readFile(file), () => true);
  if (!config || another) throw new InputError("bad config: the file must hold one PortMend", { file });
  return readConfig(config, []);
}
