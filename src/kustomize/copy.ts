/** Makes the private copy of a tree: a rewritten kustomization for each use of one, and links to all else it needs. */
import { existsSync, realpathSync, statSync, writeFileSync } from "node:fs";
import { join, relative, resolve } from "node:path";
import { get, isMap, type Json, type JsonMap, mapAt, textAt } from "../base/data.ts";
import { InputError, type Place } from "../base/errors.ts";
import { decode, readSource } from "../manifests/files.ts";
import { placeOf, type Resource } from "../manifests/resources.ts";
import {
  asPatch,
  builtin,
  type Context,
  documentsOf,
  inlineSource,
  tracePatch,
  traceTransformer,
} from "./instrument.ts";
import { type Kustomization, readKustomization } from "./kustomization.ts";
import { Mirror } from "./mirror.ts";
import type { Renaming, ResourceFile } from "./origin.ts";
import type { Steps } from "./steps.ts";
import type { Workspace } from "./workspace.ts";

export interface Copy {
  folder: string;
  files: ResourceFile[];
  /** The configs of the plugins that the tree runs. */
  plugins: Resource[];
  /** A tree's own OpenAPI schema takes the place of the one that tells kustomize which lists to merge. */
  hasOwnSchema: boolean;
  /** Where remote bases are named that could not be brought in, so that their own patches go unseen. */
  unseen: Place[];
}

/** The way from the top kustomization to this one. */
interface Above extends Renaming {
  folders: string[];
}

const TRANSFORMERS = ".portmend-transformers.yaml";

export interface Order {
  target: string;
  flags: string[];
  /** Whether to leave out the bodies of CustomResourceDefinitions. */
  slim: boolean;
}

export async function copyTree({ target, flags, slim }: Order, steps: Steps, workspace: Workspace): Promise<Copy> {
  const copy: Copy = { folder: "", files: [], plugins: [], hasOwnSchema: false, unseen: [] };

  /** The folder in the copy for a base, or undefined if it is a file or cannot be had. */
  async function copyBase(entry: string, from: string, place: Place, above: Above): Promise<string | undefined> {
    const local = resolve(from, entry);
    if (existsSync(local)) return statSync(local).isDirectory() ? copyFolder(realpathSync(local), above) : undefined;
    if (/^https?:.*\.(?:ya?ml|json)(?:\?|$)/.test(entry)) return undefined;
    const fetched = await localize(entry, workspace);
    if (!fetched) copy.unseen.push(place);
    return fetched && copyBase(fetched, from, place, above);
  }

  async function copyFolder(folder: string, above: Above): Promise<string> {
    if (above.folders.includes(folder)) throw new InputError("the kustomization includes itself", { file: folder });
    const kustomization = readKustomization(folder);
    const { entries, rest } = kustomization;
    const mirror = new Mirror(workspace, folder);
    const context = (place: Place): Context => ({ steps, folder, place });
    const here: Above = {
      folders: [...above.folders, folder],
      prefix: above.prefix + (textAt(rest, "namePrefix") ?? ""),
      suffix: (textAt(rest, "nameSuffix") ?? "") + above.suffix,
      namespace: above.namespace ?? textAt(rest, "namespace"),
    };
    const files: string[] = [];
    const copyAll = async (...fields: Parameters<typeof entries>): Promise<Json[]> => {
      const paths: Json[] = [];
      for (const { value, place } of entries(...fields)) {
        const base = await copyBase(String(value), folder, place, here);
        if (!base) files.push(String(value));
        paths.push(base ? relative(mirror.path, base) : (slim && mirror.slim(String(value))) || value);
      }
      return paths;
    };

    // Steps are numbered as they are added, so this follows kustomize's order.
    const resources = await copyAll("resources", "bases");
    const components = await copyAll("components");
    const patches = entries("patchesStrategicMerge", "patches").flatMap(({ value, place }) =>
      tracePatch(isMap(value) ? value : asPatch(String(value)), context(place)),
    );
    const own = await configsOf(kustomization, "transformers", folder);
    const transformers = [
      ...entries("patchesJson6902").map(({ value, place }) => ({
        config: builtin("PatchTransformer", mapAt(value)),
        place,
      })),
      ...entries("replacements").map(({ value, place }) => ({
        config: builtin("ReplacementTransformer", { replacements: [value] }),
        place,
      })),
      ...own.map((config) => ({ config: config.data, place: placeOf(config) })),
    ].flatMap(({ config, place }) => traceTransformer(config, context(place)));
    const generators = await configsOf(kustomization, "generators", folder);

    const rewritten = {
      ...rest,
      resources,
      components,
      patches,
      generators: entries("generators").map(({ value }) => value),
      transformers: transformers.length > 0 ? [TRANSFORMERS] : [],
    };
    mirror.write(kustomization.name, [rewritten]);
    mirror.write(TRANSFORMERS, transformers.map(uniquelyNamed));
    const configs = [...transformers, ...generators.map(({ data }) => data)];
    const hasCharts = /"(?:helmCharts|HelmChartInflationGenerator)"/i.test(JSON.stringify([rest, configs]));
    for (const path of [...files, ...rewritten.generators.map(String).filter(isPath), ...(hasCharts ? ["charts"] : [])])
      mirror.link(path);
    mirror.linkNamedFiles([rest, patches, configs]);
    for (const plugin of [...own, ...generators].filter(({ data }) => data.apiVersion !== "builtin")) {
      mirror.linkForPlugin(plugin.data);
      copy.plugins.push(plugin);
    }
    copy.files.push(...files.map((file) => ({ ...here, file: resolve(folder, file) })));
    copy.hasOwnSchema ||= get(rest, "openapi", "path") !== undefined;
    return mirror.path;
  }

  /** kustomize runs the inline ones first, whatever their order. A folder is a kustomization that yields configs. */
  async function configsOf(
    { entries }: Kustomization,
    field: "transformers" | "generators",
    folder: string,
  ): Promise<Resource[]> {
    const all = entries(field).map(({ value, place }) => ({ text: String(value), place }));
    const configs = all
      .filter(({ text }) => !isPath(text))
      .flatMap(({ text, place }) => documentsOf(inlineSource(text, place)));
    for (const { text, place } of all.filter(({ text }) => isPath(text))) {
      const path = resolve(folder, text);
      if (statSync(path, { throwIfNoEntry: false })?.isFile()) {
        configs.push(...documentsOf(readSource(path, "kustomize")));
        continue;
      }
      const { code, stdout } = await workspace.kustomize("build", [existsSync(path) ? path : text, ...flags]);
      if (code !== 0) throw new InputError(`kustomize cannot build this entry of ${field} on its own`, place);
      configs.push(...documentsOf(decode(stdout, place.file, "kustomize")));
    }
    return configs;
  }

  const folder = await copyBase(
    target,
    ".",
    { file: target },
    { folders: [], prefix: "", suffix: "", namespace: undefined },
  );
  if (!folder) throw new InputError("`kustomize localize` cannot bring it in", { file: target });
  return { ...copy, folder };
}

const isPath = (entry: string): boolean => "path" in asPatch(entry);

function uniquelyNamed(config: JsonMap, index: number): JsonMap {
  return config.apiVersion === "builtin"
    ? { ...config, metadata: { name: `portmend-${index}`, ...mapAt(config, "metadata") } }
    : config;
}

/** The path of a remote base's files, brought in by kustomize. */
async function localize(url: string, workspace: Workspace): Promise<string | undefined> {
  const [stub, result] = [workspace.folder(), join(workspace.folder(), "remote")];
  // localize insists on a ref, and HEAD is what a build fetches without one.
  const pinned = /[?&](?:ref|version)=/.test(url) ? url : `${url}${url.includes("?") ? "&" : "?"}ref=HEAD`;
  writeFileSync(join(stub, "kustomization.yaml"), JSON.stringify({ resources: [pinned] }), { mode: 0o600 });
  const run = await workspace.kustomize("localize", [stub, result, "--no-verify"]).catch(() => undefined);
  if (run?.code !== 0) return undefined;
  const path = resolve(result, String(readKustomization(result).entries("resources")[0]?.value));
  return existsSync(path) ? path : undefined;
}
