/** Writes the private copy of a tree, with each layer rewritten and its resources marked, and has kustomize build it. */

import { readFileSync } from "node:fs";
import { basename, join, relative, resolve } from "node:path";
import { type Json, type JsonMap, mapAt } from "../../base/data.ts";
import { removeFolder, type Workspace } from "../../base/workspace.ts";
import { writeSources } from "../../yaml/edit/write.ts";
import type { Resource } from "../../yaml/read/resources.ts";
import type { Source } from "../../yaml/read/source.ts";
import { isBuiltIn, namedPaths, withPaths } from "../load/fields.ts";
import { hasKustomizationName, isPlugin } from "../load/graph.ts";
import { builtin, type Instruction } from "../load/instructions.ts";
import {
  configsOf,
  hasCharts,
  hasPlugins,
  type Layer,
  type Member,
  partsOf,
  strategicMergeCount,
  type Tree,
} from "../load/tree.ts";
import { BuildFailure, hasFlag, PLUGIN_FLAGS, runKustomize } from "../run.ts";
import { confinementOf } from "./confine.ts";
import { Mirror } from "./mirror.ts";
import { NO_SHORTCUTS, type Shortcuts, smallSchema, withoutDefinitionSchemas } from "./shortcuts.ts";
import { marksFor, type SnapshotPlan, Snapshots } from "./snapshots.ts";

interface CopyOptions {
  /** kustomize's own. */
  flags: string[];
  /** Undefined for a copy that is only to be built, and not traced. */
  tracing?: Tracing;
}

export interface Tracing extends SnapshotPlan {
  /** The resources of a file that a finding may be about. */
  read(source: Source): Resource[];
  shortcuts: Shortcuts;
}

/** Set for kustomize when it builds a copy. A function that still finds itself run there must not make another. */
export const IN_COPY = "PORTMEND_IN_COPY";

/** kustomize's own origin annotations make each patch cost as much as all before it, so they are kept only if used. */
const BUILD_ANNOTATIONS = /config\.kubernetes\.io(?:\/|~1)(?:origin|transformations)/;

/** `origins` are the resources that the origin marks in the output stand for. */
export async function buildCopy(
  tree: Tree,
  options: CopyOptions,
  workspace: Workspace,
): Promise<{ stdout: Buffer; origins: Resource[] }> {
  const { flags, tracing } = options;
  const copy = new Copy(tree, workspace.folder(), options);
  const folder = copy.writeLayer(tree.top);
  // `kubectl kustomize` does not know --enable-exec, which a tree with no plugin can do without.
  const unneeded = [...(hasPlugins(tree) ? [] : PLUGIN_FLAGS), ...(hasCharts(tree) ? [] : ["--enable-helm"])];
  const needed = flags.filter((flag) => !unneeded.includes(flag));
  const { helmFlags, memoryLimit } = confinementOf(tree, copy.root, flags, workspace);
  const args = [folder, ...needed, ...helmFlags, "--load-restrictor=LoadRestrictionsRootOnly"];
  const timeoutSeconds = timeoutFor(copy.size) + (hasPlugins(tree) || hasCharts(tree) ? FETCH_SECONDS : 0);
  const { code, stdout, stderr } = await runKustomize(workspace, args, {
    env: { [IN_COPY]: "true" },
    timeoutSeconds,
    memoryLimit,
  });
  removeFolder(copy.root);
  if (code === 0) return { stdout, origins: copy.origins };
  // A patch or a replacement may need what a shortcut left out.
  if (tracing && copy.tookShortcut)
    return buildCopy(tree, { flags, tracing: { ...tracing, shortcuts: NO_SHORTCUTS } }, workspace);
  throw new BuildFailure(
    stderr
      .split(copy.root)
      .join("")
      .replace(/\.portmend-\d+-|(?<=[ '"])\/\d+\//g, ""),
    () => secretsIn(tree),
  );
}

/** What a chart or an image may take to pull. */
const FETCH_SECONDS = 300;

/** How many seconds a copy of that many bytes may take before it counts as hung. A large one takes a few for each MiB. */
export function timeoutFor(bytes: number): number {
  return 40 + (60 * bytes) / 2 ** 20;
}

class Copy {
  readonly root: string;
  readonly origins: Resource[] = [];
  /** The length of its resources' text. */
  size = 0;
  tookShortcut = false;
  readonly #tree: Tree;
  readonly #options: CopyOptions;
  readonly #snapshots: Snapshots | undefined;
  readonly #keepsBuildMetadata: boolean;
  #mirrors = 0;

  constructor(tree: Tree, root: string, options: CopyOptions) {
    this.root = root;
    this.#tree = tree;
    this.#options = options;
    this.#snapshots = options.tracing && new Snapshots(options.tracing);
    this.#keepsBuildMetadata = BUILD_ANNOTATIONS.test(
      JSON.stringify(partsOf(tree.layers).map(({ config, target }) => [config, target])),
    );
  }

  /** Returns its folder. Layers are written in kustomize's order, since a snapshot depends on those before it. */
  writeLayer(layer: Layer): string {
    const { flags, tracing } = this.#options;
    const plugins = hasFlag(flags, "enable-alpha-plugins") ? configsOf(layer).filter(isPlugin) : [];
    const mirror = new Mirror(
      layer.folder,
      join(this.root, String(this.#mirrors++)),
      this.#tree.files,
      plugins.length > 0,
    );
    const resources = layer.resources.flatMap(withoutPlainLayers);
    const member = (one: Member, index: number): string =>
      one.type === "layer"
        ? relative(mirror.path, this.writeLayer(one.layer))
        : mirror.write(`.portmend-${index}-${basename(one.path).slice(-100)}`, this.#markedText(one.path));
    const loaded = new Set(layer.files.map(({ name }) => name));
    const relocated = (value: JsonMap): JsonMap =>
      mapAt(withPaths(value, (name, type) => (type === "chart home" || loaded.has(name) ? mirror.nameOf(name) : name)));
    const rewritten = (instructions: Instruction[], entryFor: (patch: JsonMap) => JsonMap): JsonMap[] =>
      this.#snapshots?.rewrite(instructions, entryFor) ?? instructions.map(({ whole }) => whole);
    const configFile = (name: string, configs: JsonMap[]): Json => {
      const documents = configs.map((config, i) => asDocument(isBuiltIn(config) ? relocated(config) : config, i));
      return configs.length > 0 ? [mirror.write(`.portmend-${name}.yaml`, documents.join(""))] : null;
    };
    const fields = Object.entries(layer.fields).filter(
      ([field]) => this.#keepsBuildMetadata || !/^buildMetadata$/iu.test(field),
    );
    // Only `patches` can hold the snapshots. A copy without snapshots leaves each patch in the user's own field.
    const strategic = tracing ? [] : layer.patches.slice(0, strategicMergeCount(layer));
    const kustomization: JsonMap = {
      ...relocated(Object.fromEntries(fields)),
      resources: resources.map(member),
      components: layer.components.map((one, i) => member(one, resources.length + i)),
      ...(strategic.length > 0 && {
        patchesStrategicMerge: strategic.map(({ whole }) => relocated(whole).path ?? whole.patch ?? null),
      }),
      patches: rewritten(layer.patches.slice(strategic.length), (patch) => patch).map(relocated),
      patchesJson6902: rewritten(layer.jsonPatches, withTargetName).map(relocated),
      transformers: configFile(
        "transformers",
        rewritten(layer.transformers, (patch) => builtin("PatchTransformer", patch)),
      ),
      generators: configFile("generators", layer.generators),
    };
    if (layer === this.#tree.top && tracing?.shortcuts.smallSchema) {
      kustomization.openapi = { path: mirror.write(".portmend-schema.json", smallSchema()) };
      this.tookShortcut = true;
    }
    const ownName = basename(layer.file?.place.file ?? "");
    mirror.write(hasKustomizationName(ownName) ? ownName : "kustomization.yaml", JSON.stringify(kustomization));
    for (const { name, path } of layer.files) mirror.copy(path, mirror.nameOf(name));
    for (const { homes, folders } of hasFlag(flags, "enable-helm") ? layer.charts : []) {
      for (const home of homes)
        for (const name of folders)
          mirror.copy(resolve(layer.folder, home, `./${name}`), join(mirror.nameOf(home), name));
    }
    for (const path of plugins.flatMap(pluginPaths)) mirror.link(path);
    return mirror.path;
  }

  #markedText(file: string): string {
    const source = this.#tree.files.read(file);
    const { tracing } = this.#options;
    this.size += source.text.length;
    if (!tracing) return source.text;
    const resources = tracing.read(source).filter(({ data }) => !Array.isArray(data.items));
    const marks = resources.flatMap((resource) => marksFor(resource, this.origins.push(resource) - 1, tracing));
    const [marked = ""] = writeSources([source], marks);
    const slim = tracing.shortcuts.noDefinitions ? withoutDefinitionSchemas(marked) : undefined;
    this.tookShortcut ||= slim !== undefined;
    return slim ?? marked;
  }
}

/** A kustomization that only lists resources changes none, so the layer above can list them in its place. */
function withoutPlainLayers(member: Member): Member[] {
  if (member.type === "file") return [member];
  const { file, resources } = member.layer;
  const fields = Object.entries(mapAt(file?.value));
  const isPlain = ([field, value]: [string, Json]): boolean =>
    field === "resources" ||
    (field === "kind" && value === "Kustomization") ||
    (field === "apiVersion" && value === "kustomize.config.k8s.io/v1beta1");
  return file && fields.every(isPlain) ? resources.flatMap(withoutPlainLayers) : [member];
}

/** kustomize wants each config to have a name of its own. */
function asDocument(config: JsonMap, index: number): string {
  const named = isBuiltIn(config) ? { metadata: { name: `portmend-${index}` }, ...config } : config;
  return `---\n${JSON.stringify(named)}\n`;
}

/** An entry of `patchesJson6902` must name its target. */
function withTargetName(patch: JsonMap): JsonMap {
  return { ...patch, target: { name: ".*", ...mapAt(patch, "target") } };
}

/** A plugin may read anything beside its kustomization, and whatever its config points to. */
function pluginPaths(config: JsonMap): string[] {
  return [...(JSON.stringify(config).match(/\.\.\/[\w./@+-]*/g) ?? []), "."];
}

/** Each document or patch that speaks of a Secret, the generators that make one, and the files that those read. */
function secretsIn({ layers, files }: Tree): string {
  const texts = layers.flatMap((layer) => {
    const generators = Object.entries(layer.fields).flatMap(([field, value]) =>
      /^secretGenerator$/iu.test(field) ? [value] : [],
    );
    const configs = [...generators, ...layer.generators.filter(({ kind }) => kind === "SecretGenerator")];
    const inputs = layer.files.filter(({ name }) => namedPaths(configs).includes(name));
    const manifests = layer.resources.flatMap((member) =>
      member.type === "file" ? files.read(member.path).documents : [],
    );
    const patches = partsOf([layer]).map(({ step, target, config }) =>
      JSON.stringify([target, config, step.type === "merge" && step.patch.value]),
    );
    return [
      JSON.stringify(configs),
      ...inputs.map(({ path }) => readFileSync(files.onDisk(path), "utf8")),
      ...[...manifests.map(({ text }) => text), ...patches].filter((text) => /kind\W+Secret\b/.test(text)),
    ];
  });
  // Also as the characters that an escape such as \n stands before.
  return texts.flatMap((text) => [text, text.replace(/\\./g, " ")]).join("\n");
}
