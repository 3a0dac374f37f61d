/** Builds the private copy, and reads each list's history from its output. */
import { type JsonMap, mapAt, withField } from "../base/data.ts";
import { InputError } from "../base/errors.ts";
import { resourceName, statedNamespace } from "../base/metadata.ts";
import { decode } from "../manifests/files.ts";
import type { Resource } from "../manifests/resources.ts";
import type { Source } from "../manifests/source.ts";
import type { CopyOptions } from "./copy.ts";
import { withUserPaths, writeCopy } from "./copy.ts";
import { LOAD_ANYWHERE } from "./flags.ts";
import { IN_COPY, MARKED_FIELD, ORIGIN_ANNOTATION, ORIGIN_FIELD, RUN } from "./marks.ts";
import type { Tree } from "./tree.ts";
import { removeFolder, type Workspace } from "./workspace.ts";

/** kustomize refused the copy. Its message may quote a Secret, so that is kept apart. */
export class CopyFailure extends InputError {
  readonly stderr: string;

  constructor(stderr: string) {
    super("kustomize failed on the private copy");
    this.stderr = stderr;
  }
}

/** A resource of the copy's output. */
export interface Traced {
  /** Without the marks. */
  resource: Resource;
  /** The document that it was read from, unless a chart or a plugin made it. */
  origin: Resource | undefined;
  /** The value of its origin mark. */
  mark: string | undefined;
  /** By step, in order. */
  snapshots: Map<number, JsonMap>;
  hits: number[];
}

/** By `resourceId`. */
export type Output = Map<string, Traced>;

export function resourceId(data: JsonMap): string {
  return [data.apiVersion, data.kind, statedNamespace(data), resourceName(data)].join(" ");
}

export async function buildCopy(
  tree: Tree,
  flags: string[],
  options: CopyOptions,
  workspace: Workspace,
): Promise<{ source: Source; output: Output }> {
  const root = workspace.folder();
  const { folder, origins, isSlim } = writeCopy(tree, root, options);
  const args = [folder, ...flags, ...LOAD_ANYWHERE];
  const { code, stdout, stderr } = await workspace.build(args, { env: IN_COPY });
  removeFolder(root);
  // A patch or a replacement may need what a slim copy lacks.
  if (code !== 0 && isSlim) return buildCopy(tree, flags, { ...options, slim: false }, workspace);
  if (code !== 0) throw new CopyFailure(withUserPaths(stderr, root));
  const source = decode(stdout, "kustomize's output");
  const traced = options.read(source).map((resource) => readMarks(resource, origins));
  return { source, output: new Map(traced.map((one) => [resourceId(one.resource.data), one])) };
}

function readMarks(resource: Resource, origins: Resource[]): Traced {
  const { [ORIGIN_FIELD]: mark, ...fields } = resource.data;
  const { [ORIGIN_ANNOTATION]: _origin, [RUN]: _run, ...annotations } = mapAt(resource.data, "metadata", "annotations");
  const metadata = withField(
    mapAt(resource.data, "metadata"),
    "annotations",
    Object.keys(annotations).length > 0 ? annotations : undefined,
  );
  const data: JsonMap = { ...fields, metadata };
  const snapshots: [number, JsonMap][] = [];
  const hits: number[] = [];
  for (const field of Object.keys(data)) {
    const [, step, isHit] = MARKED_FIELD.exec(field) ?? [];
    if (step === undefined) continue;
    if (isHit) hits.push(Number(step));
    else snapshots.push([Number(step), mapAt(data, field)]);
    delete data[field];
  }
  return {
    resource: { ...resource, data },
    origin: typeof mark === "string" ? origins[Number(mark)] : undefined,
    mark: typeof mark === "string" ? mark : undefined,
    snapshots: new Map(snapshots.sort(([a], [b]) => a - b)),
    hits: hits.sort((a, b) => a - b),
  };
}

/** The resource as it was just before a step, or at the end. */
export function dataBefore({ resource, snapshots }: Traced, step: number): JsonMap {
  return { ...resource.data, ...snapshots.get(step) };
}
