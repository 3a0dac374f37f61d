/**
 * Writes the *private copy*: a temporary copy of the user's kustomizations and their files, which portmend may edit and
 * has kustomize build. To *trace* a build is to add patches to the copy that save each port list before every step.
 */

import { readFileSync } from "node:fs";
import { basename, join, relative, resolve } from "node:path";
import { type Json, type JsonMap, mapAt } from "../../base/data.ts";
import { removeFolder, type Workspace } from "../../base/workspace.ts";
import { writeSources } from "../../yaml/edit/write.ts";
import type { Resource } from "../../yaml/read/resources.ts";
import { Source } from "../../yaml/read/source.ts";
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
  /** The flags for `kustomize build`. */
  flags: string[];
  /** How to record the port lists before each step of the build. Undefined if only the build's output is wanted. */
  tracing?: Tracing;
}

export interface Tracing extends SnapshotPlan {
  /** Reads those resources of a file that a finding may be about. */
  read(source: Source): Resource[];
  shortcuts: Shortcuts;
}

/**
 * An environment variable for the kustomize that builds the temporary copy of a tree. If portmend runs with the
 * variable set, portmend must make no further copy.
 */
export const IN_COPY = "PORTMEND_IN_COPY";

/**
 * With kustomize's origin annotations, each patch costs as much as all earlier patches together. So the temporary copy
 * of the tree keeps `buildMetadata` only if a step refers to those annotations.
 */
const BUILD_ANNOTATIONS = /config\.kubernetes\.io(?:\/|~1)(?:origin|transformations)/;

/**
 * In the output, a resource's origin mark is an index into `origins`, the resources as they were read from the files.
 */
export async function buildCopy(
  tree: Tree,
  options: CopyOptions,
  workspace: Workspace,
): Promise<{ stdout: Buffer; origins: Resource[] }> {
  const { flags, tracing } = options;
  const copy = new Copy(tree, workspace.folder(), options);
  const folder = copy.writeLayer(tree.top);
  // `kubectl kustomize` does not know --enable-exec, so each flag is passed on only if the tree needs it.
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

/** The extra time allowed for pulling a chart or an image. */
const FETCH_SECONDS = 300;

/**
 * The seconds that kustomize may take for a tree of this size before the build counts as hung. A large tree needs a few
 * seconds for each MiB.
 */
export function timeoutFor(bytes: number): number {
  return 40 + (60 * bytes) / 2 ** 20;
}

class Copy {
  readonly root: string;
  readonly origins: Resource[] = [];
  /** The total length of the resource files' text. */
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

  /**
   * Writes one kustomization into the temporary copy, and returns its folder there. Call this in kustomize's order,
   * since the JSON patches that portmend adds to save each resource's state depend on the earlier ones.
   */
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
    const member = (entry: Member, index: number): string =>
      entry.type === "layer"
        ? relative(mirror.path, this.writeLayer(entry.layer))
        : mirror.write(`.portmend-${index}-${basename(entry.path).slice(-100)}`, this.#markedText(entry.path));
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
    // The patches that take snapshots can only go into `patches`. If there are none, `patchesStrategicMerge` stays as
    // the user wrote it.
    const strategic = tracing ? [] : layer.patches.slice(0, strategicMergeCount(layer));
    const kustomization: JsonMap = {
      ...relocated(Object.fromEntries(fields)),
      resources: resources.map(member),
      components: layer.components.map((component, i) => member(component, resources.length + i)),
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
    const marked = marks.length > 0 ? new Source("", writeSources([source], marks).join(""), "kustomize") : source;
    const slim = tracing.shortcuts.noDefinitions ? withoutDefinitionSchemas(marked) : undefined;
    this.tookShortcut ||= slim !== undefined;
    return slim ?? marked.text;
  }
}

/**
 * A kustomization that only lists resources changes nothing, so its parent kustomization can list those resources
 * directly.
 */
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

/**
 * All text that may hold a Secret's data: documents and patches of kind Secret, Secret generators, and the generators'
 * files.
 */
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
  // Each text is also given without escapes such as \n, whose letter would otherwise join the next word.
  return texts.flatMap((text) => [text, text.replace(/\\./g, " ")]).join("\n");
}
