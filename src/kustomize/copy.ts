/** Writes the private copy of a tree: each layer rewritten, its resources marked with their origin, and links to the rest. */
import { basename, join, relative } from "node:path";
import type { Json, JsonMap } from "../base/data.ts";
import { mapAt } from "../base/data.ts";
import type { Change, Resource } from "../manifests/resources.ts";
import { writeSources } from "../manifests/resources.ts";
import type { Source } from "../manifests/source.ts";
import { portLists } from "../ports/lists.ts";
import { pathOf } from "../ports/port.ts";
import { builtin } from "./instructions.ts";
import { ORIGIN_ANNOTATION, ORIGIN_FIELD } from "./marks.ts";
import { Mirror } from "./mirror.ts";
import type { Survey } from "./risk.ts";
import { slimmed } from "./slim.ts";
import type { Plan } from "./snapshots.ts";
import { Snapshots } from "./snapshots.ts";
import type { Layer, Member, Tree } from "./tree.ts";
import { partsOf, pluginsOf } from "./tree.ts";

export interface CopyOptions extends Plan {
  /** The resources of a file that a finding may be about. */
  read(source: Source): Resource[];
  /** Whether to leave out the bodies of CustomResourceDefinitions. */
  slim: boolean;
}

export interface Copy {
  /** Of the top kustomization. */
  folder: string;
  /** What each origin mark stands for. */
  origins: Resource[];
  isSlim: boolean;
}

const TRANSFORMERS = ".portmend-transformers.yaml";
const GENERATORS = ".portmend-generators.yaml";

/** kustomize's own origin annotations make each patch cost as much as all before it, so they are kept only if used. */
const BUILD_ANNOTATIONS = /config\.kubernetes\.io(?:\/|~1)(?:origin|transformations)/;

export function writeCopy(tree: Tree, root: string, options: CopyOptions): Copy {
  const snapshots = new Snapshots(options);
  const copy: Copy = { folder: "", origins: [], isSlim: false };
  const usesBuildMetadata = BUILD_ANNOTATIONS.test(
    JSON.stringify(partsOf(tree).map(({ config, target }) => [config, target])),
  );
  const markPaths = [
    [ORIGIN_FIELD],
    ...(options.standIns.size > 0 ? [["metadata", "annotations", ORIGIN_ANNOTATION]] : []),
  ];
  let mirrors = 0;

  /** The file's text in the copy, or undefined if the file itself serves. */
  function markedText(file: string): string | undefined {
    const source = tree.files.read(file);
    const resources = options.read(source).filter(({ data }) => !Array.isArray(data.items));
    const marks = resources.flatMap((resource) => {
      const value = String(copy.origins.push(resource) - 1);
      return markPaths.map((path) => ({ resource, path, value }));
    });
    const changes = [...marks, ...resources.flatMap((resource) => blankProtocols(resource, options.survey))];
    const [marked = ""] = writeSources([source], changes);
    const slim = options.slim ? slimmed(marked) : undefined;
    copy.isSlim ||= slim !== undefined;
    return slim ?? (changes.length > 0 || tree.files.drafts.has(file) ? marked : undefined);
  }

  function copyMember(member: Member, index: number, mirror: Mirror): string {
    if (member.type === "unseen") return member.url;
    if (member.type === "layer") return relative(mirror.path, copyLayer(member.layer));
    const text = markedText(member.path);
    return text === undefined ? member.path : mirror.write(`.portmend-${index}-${basename(member.path)}`, text);
  }

  /** In kustomize's order, since a snapshot depends on those before it. */
  function copyLayer(layer: Layer): string {
    const mirror = new Mirror(layer.folder, join(root, String(mirrors++)), tree.files.drafts);
    const configFile = (name: string, configs: JsonMap[]): Json =>
      configs.length > 0 ? [mirror.write(name, configs.map(asDocument).join(""))] : null;
    const rest = Object.entries(layer.rest).filter(
      ([field]) => usesBuildMetadata || field.toLowerCase() !== "buildmetadata",
    );
    const kustomization = {
      ...Object.fromEntries(rest),
      resources: layer.resources.map((member, i) => copyMember(member, i, mirror)),
      components: layer.components.map((member, i) => copyMember(member, layer.resources.length + i, mirror)),
      patches: snapshots.rewrite(layer.patches, (patch) => patch),
      patchesJson6902: snapshots.rewrite(layer.jsonPatches, withTargetName),
      transformers: configFile(
        TRANSFORMERS,
        snapshots.rewrite(layer.transformers, (patch) => builtin("PatchTransformer", patch)),
      ),
      generators: configFile(GENERATORS, layer.generators),
    };
    mirror.write(basename(layer.kustomization?.place.file ?? "kustomization.yaml"), JSON.stringify(kustomization));
    for (const path of [...layer.paths, ...pluginsOf(layer).flatMap(pluginPaths)]) mirror.link(path);
    return mirror.path;
  }

  copy.folder = copyLayer(tree.top);
  return copy;
}

/** kustomize merges a blank protocol as it does `""`, and not as the `null` that a snapshot would make of it. */
function blankProtocols(resource: Resource, { podKinds }: Survey): Change[] {
  if (!/protocol:[ \t]*(?:#|$)/m.test(resource.piece.text)) return [];
  return portLists(resource.data, podKinds).flatMap(({ path, ports }) =>
    ports
      .filter(({ entry }) => entry.protocol === null)
      .map((port) => ({ resource, path: [...path, ...pathOf(port), "protocol"], value: "" })),
  );
}

/** kustomize wants each config to have a name of its own. */
function asDocument(config: JsonMap, index: number): string {
  const named = config.apiVersion === "builtin" ? { metadata: { name: `portmend-${index}` }, ...config } : config;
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

/** kustomize's words about the copy, as if they were about the user's tree. */
export function withUserPaths(text: string, root: string): string {
  const [first = "", ...rest] = text.split(root);
  return [first, ...rest.map((piece) => piece.replace(/^[/\\]\d+/, ""))].join("").replace(/\.portmend-\d+-/g, "");
}
