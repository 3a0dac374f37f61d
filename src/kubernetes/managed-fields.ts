/** What an object from `kubectl get` says of who deploys it, and of who set each of its fields. */

import { get, isMap, type Json, type JsonMap, listAt, mapAt, type Path, textAt } from "../base/data.ts";
import { annotationText, resourceName } from "./resource.ts";

const LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration";
const KUBECTL = "kubectl-client-side-apply";
const KUBECTL_CREATE = "kubectl-create";
const FLUX = "kustomize-controller";
const ARGO_CD = "argocd-controller";

/** Each deployer's field manager, by the mark that it leaves. Flux's Helm leaves Helm's too, so it comes first. */
const MARKS: { manager: string; path: Path }[] = [
  { manager: "helm-controller", path: ["metadata", "labels", "helm.toolkit.fluxcd.io/name"] },
  { manager: "helm", path: ["metadata", "annotations", "meta.helm.sh/release-name"] },
  { manager: FLUX, path: ["metadata", "labels", "kustomize.toolkit.fluxcd.io/name"] },
  { manager: ARGO_CD, path: ["metadata", "annotations", "argocd.argoproj.io/tracking-id"] },
];

export interface Deployer {
  manager: string;
  /** With those that deployed the object before it. Any other manager is a hand edit or a controller. */
  managers: string[];
  isServerSide: boolean;
  /** The manifest in the last-applied annotation, unless another deployer has taken the object over since. */
  lastApplied: JsonMap | undefined;
}

/** What a server puts in `metadata`, to tell one version of one object from any other. */
export const LIVE_FIELDS = ["uid", "resourceVersion"];

export function isLive(data: JsonMap): boolean {
  return LIVE_FIELDS.some((field) => get(data, "metadata", field));
}

export function isHelm({ manager }: Deployer): boolean {
  return manager.includes("helm");
}

export function deployerOf(data: JsonMap): Deployer {
  const records = managedFields(data);
  const annotator = records.find((record) => owns(record, "metadata", "annotations", LAST_APPLIED));
  const others = records.filter((record) => record !== annotator && isDeployer(record));
  // Times are in whole seconds, and in a tie the annotation's writer counts as the earlier.
  const deployers = annotator ? [annotator, ...others] : others;
  const latest = deployers.toSorted((a, b) => timeOf(a) - timeOf(b)).at(-1);
  if (!latest) return deployerByMark(data);

  const manager = textAt(latest, "manager") ?? KUBECTL;
  const recent = deployers.filter((record) => timeOf(record) === timeOf(latest));
  // kubectl keeps the annotation up to date server-side too.
  const keepsAnnotation = latest === annotator || manager === "kubectl";
  return {
    manager,
    managers: [manager, textAt(annotator, "manager") ?? KUBECTL, KUBECTL_CREATE],
    isServerSide: recent.every(({ operation }) => operation === "Apply"),
    lastApplied: keepsAnnotation ? annotatedManifest(data) : undefined,
  };
}

/** Where managedFields are left out, or show no deployer. */
function deployerByMark(data: JsonMap): Deployer {
  const mark = MARKS.find(({ path }) => get(data, ...path));
  const manager = mark?.manager ?? KUBECTL;
  const annotated = annotatedManifest(data);
  // Argo CD writes the annotation as kubectl does, and its mark is then in there.
  const keepsAnnotation = !mark || (manager === ARGO_CD && get(annotated, ...mark.path));
  return {
    manager,
    managers: [manager, KUBECTL, KUBECTL_CREATE],
    isServerSide: manager === FLUX,
    lastApplied: keepsAnnotation ? annotated : undefined,
  };
}

function annotatedManifest(data: JsonMap): JsonMap | undefined {
  const text = annotationText(data, LAST_APPLIED);
  if (!text) return undefined;
  try {
    const applied: Json = JSON.parse(text);
    // Operators copy their own resource's annotations onto what they make.
    const isOwn = isMap(applied) && applied.kind === data.kind && resourceName(applied) === resourceName(data);
    return isOwn ? applied : undefined;
  } catch {
    return undefined;
  }
}

function managedFields(data: JsonMap): JsonMap[] {
  return listAt(data, "metadata", "managedFields").filter(isMap);
}

const timeOf = (record: JsonMap): number => Date.parse(textAt(record, "time") ?? "") || 0;

function owns(record: JsonMap, ...fields: string[]): boolean {
  return get(record, "fieldsV1", ...fields.map((field) => `f:${field}`)) !== undefined;
}

/** A controller or a hand edit sets a few fields. What applies the selector too applies the whole object. */
function isDeployer(record: JsonMap): boolean {
  if (record.operation === "Apply" && owns(record, "spec", "selector")) return true;
  // `kubectl annotate` is how an object is marked for Helm to adopt.
  if (textAt(record, "manager")?.startsWith("kubectl")) return false;
  return MARKS.some(({ manager, path }) => manager === record.manager || owns(record, ...path.map(String)));
}

/** The managers of the value at `path`. There are none without `--show-managed-fields`, or for an alias's field. */
export function managersOf(data: JsonMap, path: Path): string[] {
  return managedFields(data)
    .filter((record) => isIn(mapAt(record, "fieldsV1"), data, path))
    .map((record) => String(record.manager));
}

/** A field set names a mapping's field `f:name`, and a list's item `k:` with its key fields as JSON. */
function isIn(fields: Json | undefined, value: Json | undefined, [step, ...rest]: Path): boolean {
  if (step === undefined || fields === undefined) return fields !== undefined;
  const below = get(value, step);
  const name = typeof step === "string" ? `f:${step}` : `k:${JSON.stringify(listKey(mapAt(below)))}`;
  return isIn(get(fields, name), below, rest);
}

function listKey({ name, port, containerPort, protocol }: JsonMap): object {
  return protocol ? { containerPort, port, protocol } : { name };
}
