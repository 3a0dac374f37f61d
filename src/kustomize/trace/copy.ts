/** Writes the private copy of a tree, with each layer rewritten and its resources marked, and has kustomize build it. */

import { basename, join, relative, resolve } from "node:path";
import { type Json, type JsonMap, mapAt } from "../../base/data.ts";
import { removeFolder, type Workspace } from "../../base/workspace.ts";
import { groupOf } from "../../kubernetes/resource.ts";
import { writeSources } from "../../yaml/edit/write.ts";
import { blockEntries } from "../../yaml/read/block.ts";
import type { Resource } from "../../yaml/read/resources.ts";
import { type Document, Source } from "../../yaml/read/source.ts";
import { plainKind } from "../../yaml/read/split.ts";
import { applySplices, type Splice } from "../../yaml/text.ts";
import { isBuiltIn, withPaths } from "../load/fields.ts";
import { isPlugin } from "../load/graph.ts";
import { builtin, type Instruction, type Part } from "../load/instructions.ts";
import { configsOf, hasCharts, hasPlugins, type Layer, type Member, partsOf, type Tree } from "../load/tree.ts";
import { BuildFailure, hasFlag, PLUGIN_FLAGS, runKustomize } from "../run.ts";
import { Mirror } from "./mirror.ts";
import type { PortKinds } from "./risk.ts";
import { marksFor, type SnapshotPlan, Snapshots } from "./snapshots.ts";

export interface CopyOptions {
  /** kustomize's own. */
  flags: string[];
  /** Undefined for a copy that is only to be built, and not traced. */
  tracing?: Tracing;
}

export interface Tracing extends SnapshotPlan {
  /** The resources of a file that a finding may be about. */
  read(source: Source): Resource[];
  /** Whether to leave out the bodies of CustomResourceDefinitions, which kustomize spends most of its time on. */
  slim: boolean;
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
  const args = [folder, ...needed, "--load-restrictor=LoadRestrictionsRootOnly"];
  const timeoutSeconds = timeoutFor(copy.size) + (hasPlugins(tree) || hasCharts(tree) ? FETCH_SECONDS : 0);
  const { code, stdout, stderr } = await runKustomize(workspace, args, { env: { [IN_COPY]: "true" }, timeoutSeconds });
  removeFolder(copy.root);
  if (code === 0) return { stdout, origins: copy.origins };
  // A patch or a replacement may need what a slim copy lacks.
  if (tracing && copy.isSlim) return buildCopy(tree, { flags, tracing: { ...tracing, slim: false } }, workspace);
  throw new BuildFailure(stderr.replace(/\.portmend-\d+-/g, ""));
}

/** What a chart or an image may take to pull. */
export const FETCH_SECONDS = 300;

/** How many seconds a copy of that many bytes may take before it counts as hung. A large one takes a few for each MiB. */
export function timeoutFor(bytes: number): number {
  return 40 + (60 * bytes) / 2 ** 20;
}

class Copy {
  readonly root: string;
  readonly origins: Resource[] = [];
  /** The length of its resources' text. */
  size = 0;
  isSlim = false;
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
    const mirror = new Mirror(layer.folder, join(this.root, String(this.#mirrors++)), this.#tree.files);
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
    const kustomization: JsonMap = {
      ...relocated(Object.fromEntries(fields)),
      resources: layer.resources.map(member),
      components: layer.components.map((one, i) => member(one, layer.resources.length + i)),
      patches: rewritten(layer.patches, (patch) => patch).map(relocated),
      patchesJson6902: rewritten(layer.jsonPatches, withTargetName).map(relocated),
      transformers: configFile(
        "transformers",
        rewritten(layer.transformers, (patch) => builtin("PatchTransformer", patch)),
      ),
      generators: configFile("generators", layer.generators),
    };
    if (layer === this.#tree.top && tracing && needsNoSchema(this.#tree, tracing.portKinds)) {
      kustomization.openapi = { path: mirror.write(".portmend-schema.json", JSON.stringify({ definitions: {} })) };
    }
    mirror.write(
      basename(layer.file?.place.file ?? "").match(/^kustomization\.yml$|^Kustomization$/)?.[0] ?? "kustomization.yaml",
      JSON.stringify(kustomization),
    );
    for (const { name, path } of layer.files) mirror.copy(path, mirror.nameOf(name));
    for (const { homes, folders } of hasFlag(flags, "enable-helm") ? layer.charts : []) {
      for (const home of homes)
        for (const name of folders)
          mirror.copy(resolve(layer.folder, home, `./${name}`), join(mirror.nameOf(home), name));
    }
    const plugins = hasFlag(flags, "enable-alpha-plugins") ? configsOf(layer).filter(isPlugin) : [];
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
    const slim = tracing.slim ? slimmed(marked) : undefined;
    this.isSlim ||= slim !== undefined;
    return slim ?? marked;
  }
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
 * kustomize spends nine tenths of a small build loading Kubernetes' schema, which it does at the first merge patch.
 * That schema says nothing of custom kinds. Where only those are merged, an empty one gives the same output.
 */
function needsNoSchema(tree: Tree, { kinds }: PortKinds): boolean {
  const merges = partsOf(tree.layers).filter(({ step }) => step.type === "merge");
  const choosesSchema = tree.layers.some(({ file }) => file?.named("openapi").value !== undefined);
  // A custom kind may have a built-in one's name, as Knative's Service does, and a target may select both.
  function isForCustomKind({ step, target }: Part): boolean {
    const patch = step.type === "merge" ? mapAt(step.patch.value) : {};
    const group = groupOf(patch) ?? "";
    return (
      group.includes(".") && !group.endsWith(".k8s.io") && target.kind === patch.kind && !kinds.has(String(patch.kind))
    );
  }
  return merges.length > 0 && !choosesSchema && !hasPlugins(tree) && merges.every(isForCustomKind);
}

/** The text without the bodies of its definitions, or undefined if it has none. */
function slimmed(text: string): string | undefined {
  const source = new Source("", text, "kustomize");
  const cuts = source.documents.filter(({ text }) => plainKind(text) === "CustomResourceDefinition").flatMap(bodyOf);
  return cuts.length > 0 ? applySplices(source.text, cuts) : undefined;
}

function bodyOf(definition: Document): Splice[] {
  const { text } = definition;
  const spec = blockEntries(text)?.find(({ key }) => key === "spec");
  // What follows may have an alias of an anchor in the body.
  if (!spec || text.includes("*", spec.end)) return [];
  return definition.inSource([{ start: spec.start - spec.column, end: spec.end, text: "" }]);
}
