/** Reads from a live object, as `kubectl get` prints it, which tool deploys the object and who owns each field. */

import { get, groupBy, isMap, type Json, type JsonMap, listAt, mapAt, type Path, textAt } from "../base/data.ts";
import { annotationText, resourceName } from "./resource.ts";

export const LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration";
const KUBECTL = "kubectl-client-side-apply";
const KUBECTL_SERVER_SIDE = "kubectl";
const KUBECTL_CREATE = "kubectl-create";
const FLUX = "kustomize-controller";
const ARGO_CD = "argocd-controller";

/**
 * Each deployer's field manager, with the label or annotation that marks the deployer's objects. Flux's helm-controller
 * sets Helm's annotation too, so helm-controller is tested first.
 */
const MARKS: { manager: string; path: Path }[] = [
  { manager: "helm-controller", path: ["metadata", "labels", "helm.toolkit.fluxcd.io/name"] },
  { manager: "helm", path: ["metadata", "annotations", "meta.helm.sh/release-name"] },
  { manager: FLUX, path: ["metadata", "labels", "kustomize.toolkit.fluxcd.io/name"] },
  { manager: ARGO_CD, path: ["metadata", "annotations", "argocd.argoproj.io/tracking-id"] },
];

export interface Deployer {
  manager: string;
  /** `manager`, and the managers of earlier deploys. Any other manager is a hand edit or a controller. */
  managers: string[];
  isServerSide: boolean;
  /** The manifest in the last-applied annotation, unless another deployer has taken the object over since. */
  lastApplied: JsonMap | undefined;
}

/** The `metadata` fields that the API server sets to identify one version of one object. */
export const LIVE_FIELDS = ["uid", "resourceVersion"];

export function isLive(data: JsonMap): boolean {
  return LIVE_FIELDS.some((field) => get(data, "metadata", field));
}

export function isHelm({ manager }: Deployer): boolean {
  return manager.includes("helm");
}

export function isFlux({ manager }: Deployer): boolean {
  return manager === FLUX;
}

export function isArgoCd({ manager }: Deployer): boolean {
  return manager === ARGO_CD;
}

/**
 * The deployer for a `kubectl apply` that is about to run, whichever tool deployed the object before. Fields that Helm
 * or a controller set do not count as this deployer's. `chosen` is the user's `--field-manager`. With a custom manager,
 * fields that other kubectl commands set do not count either.
 */
export function kubectlAsDeployer(data: JsonMap, chosen: string | undefined, isServerSide: boolean): Deployer {
  const usual = [KUBECTL, KUBECTL_SERVER_SIDE, KUBECTL_CREATE];
  const manager = chosen ?? (isServerSide ? KUBECTL_SERVER_SIDE : KUBECTL);
  const annotator = textAt(managedFields(data).find(ownsAnnotation), "manager") ?? manager;
  const managers = [manager, annotator, ...(usual.includes(manager) ? usual : [])];
  return { manager, managers, isServerSide, lastApplied: lastAppliedIn(data) };
}

export function deployerOf(data: JsonMap): Deployer {
  const records = managedFields(data);
  const annotator = records.find(ownsAnnotation);
  const others = records.filter((record) => record !== annotator && isDeployer(record));
  // Times are in whole seconds. In a tie, the manager that wrote the last-applied annotation counts as the earlier.
  const known = annotator ? [annotator, ...others] : others;
  // A Service may have no selector, and then only the manager's name reveals a server-side apply by kubectl.
  const byKubectl = records.filter(isRecordOf(KUBECTL_SERVER_SIDE, "Apply")).filter((record) => owns(record, "spec"));
  const deployers = known.length > 0 ? known : byKubectl;
  const latest = deployers.toSorted((a, b) => timeOf(a) - timeOf(b)).at(-1);
  if (!latest) return deployerByMark(data);

  const manager = textAt(latest, "manager") ?? KUBECTL;
  const recent = deployers.filter((record) => timeOf(record) === timeOf(latest));
  // kubectl keeps the last-applied annotation up to date in a server-side apply too.
  const keepsAnnotation = latest === annotator || manager === KUBECTL_SERVER_SIDE;
  return {
    manager,
    managers: [manager, textAt(annotator, "manager") ?? KUBECTL, KUBECTL_CREATE],
    isServerSide: recent.every(({ operation }) => operation === "Apply"),
    lastApplied: keepsAnnotation ? annotatedManifest(data) : undefined,
  };
}

/**
 * The deployer, with the field manager that its next server-side apply will use. If a deployer other than Helm has no
 * server-side apply on record, the manager that has applied the most fields is assumed.
 */
export function serverSideDeployerOf(data: JsonMap): Deployer {
  const deployer = deployerOf(data);
  const applies = managedFields(data).filter((record) => record.operation === "Apply" && owns(record, "spec"));
  if (isHelm(deployer) || applies.some(({ manager }) => manager === deployer.manager)) return deployer;
  const sizeOf = ({ fieldsV1 }: JsonMap): number => JSON.stringify(fieldsV1).length;
  const [largest] = applies.toSorted((a, b) => sizeOf(b) - sizeOf(a));
  return { ...deployer, manager: textAt(largest, "manager") ?? deployer.manager };
}

/**
 * Finds the deployer from labels and annotations, for an object whose managedFields are missing or show no deployer.
 */
function deployerByMark(data: JsonMap): Deployer {
  const mark = MARKS.find(({ path }) => get(data, ...path));
  const manager = mark?.manager ?? KUBECTL;
  const annotated = annotatedManifest(data);
  // Argo CD writes the last-applied annotation as kubectl does, and that manifest then holds Argo CD's tracking id.
  const keepsAnnotation = !mark || (manager === ARGO_CD && get(annotated, ...mark.path));
  return {
    manager,
    managers: [manager, KUBECTL, KUBECTL_CREATE],
    isServerSide: manager === FLUX,
    lastApplied: keepsAnnotation ? annotated : undefined,
  };
}

/**
 * The last-applied manifest, if it describes this object. Operators copy annotations from a custom resource to the
 * objects that they create, so the annotation may describe another object.
 */
function annotatedManifest(data: JsonMap): JsonMap | undefined {
  const applied = lastAppliedIn(data);
  return applied && applied.kind === data.kind && resourceName(applied) === resourceName(data) ? applied : undefined;
}

export function lastAppliedIn(data: JsonMap): JsonMap | undefined {
  const text = annotationText(data, LAST_APPLIED);
  if (!text) return undefined;
  try {
    const applied: Json = JSON.parse(text);
    return isMap(applied) ? applied : undefined;
  } catch {
    return undefined;
  }
}

export function managedFields(data: JsonMap): JsonMap[] {
  return listAt(data, "metadata", "managedFields").filter(isMap);
}

const timeOf = (record: JsonMap): number => Date.parse(textAt(record, "time") ?? "") || 0;

function owns(record: JsonMap, ...fields: string[]): boolean {
  return get(record, "fieldsV1", ...fields.map((field) => `f:${field}`)) !== undefined;
}

function ownsAnnotation(record: JsonMap): boolean {
  return owns(record, "metadata", "annotations", LAST_APPLIED);
}

/**
 * Whether a managedFields record belongs to a deployer. A controller or a hand edit sets only a few fields, so a
 * manager that applies the selector is taken to apply the whole object.
 */
function isDeployer(record: JsonMap): boolean {
  if (record.operation === "Apply" && owns(record, "spec", "selector")) return true;
  // Users set Helm's annotations with `kubectl annotate` so that Helm adopts an object. That is not a deploy.
  if (textAt(record, "manager")?.startsWith("kubectl")) return false;
  return MARKS.some(({ manager, path }) => manager === record.manager || owns(record, ...path.map(String)));
}

/** An owner of a field. Kubernetes counts a manager's Apply and its Update operations as two separate owners. */
export interface Owner {
  manager: string;
  isApply: boolean;
}

/**
 * The owners of the value at `path`. Empty if the object was read without `--show-managed-fields`. Also empty for a
 * field of an alias, since managedFields cannot tell apart two entries with the same number and protocol.
 */
export function ownersOf(data: JsonMap, path: Path): Owner[] {
  const records = managedFields(data);
  const names = records.length > 0 ? fieldNames(data, path) : [];
  return records
    .filter((record) => get(record, "fieldsV1", ...names) !== undefined)
    .map(({ manager, operation }) => ({ manager: String(manager), isApply: operation === "Apply" }));
}

/** The path as keys of `fieldsV1`: `f:name` for a mapping's field, and `k:` plus the key fields for a list's item. */
function fieldNames(data: JsonMap, path: Path): string[] {
  return path.map((step, i) =>
    typeof step === "string" ? `f:${step}` : `k:${JSON.stringify(listKey(mapAt(data, ...path.slice(0, i + 1))))}`,
  );
}

function listKey({ name, port, containerPort, protocol }: JsonMap): object {
  return protocol ? { containerPort, port, protocol } : { name };
}

/**
 * The object's managedFields, changed so that `manager` is the only owner of the values at `paths`. The manager's next
 * server-side apply then removes any of those values that its manifest lacks.
 */
export function handedOver(data: JsonMap, paths: Path[], manager: string): JsonMap[] {
  const records = structuredClone(managedFields(data));
  const isApplier = isRecordOf(manager, "Apply");
  if (!records.some(isApplier))
    records.push({ manager, operation: "Apply", apiVersion: data.apiVersion ?? null, fieldsType: "FieldsV1" });
  const named = paths.map((path) => ["fieldsV1", ...fieldNames(data, path)]);
  for (const record of records) {
    if (isApplier(record)) for (const names of named) addField(record, names);
    else removeFields(record, named);
  }
  return records.filter(({ fieldsV1 }) => fieldsV1);
}

export function isRecordOf(manager: string, operation: "Apply" | "Update"): (record: JsonMap) => boolean {
  return (record) => record.manager === manager && record.operation === operation && !record.subresource;
}

/**
 * Adds a path to a `fieldsV1` set. There, `{}` marks ownership of a value. If fields inside the value are owned too, a
 * `.` key marks ownership of the value itself.
 */
function addField(fields: JsonMap, [name, ...rest]: string[]): void {
  if (name === undefined) return;
  const below = mapAt(fields, name);
  const isEmpty = Object.keys(below).length === 0;
  if (rest.length > 0 ? isEmpty && name in fields : !isEmpty) below["."] = {};
  fields[name] = below;
  addField(below, rest);
}

/** Removes paths from a `fieldsV1` set. A mapping that becomes empty is removed too, since `{}` marks ownership. */
function removeFields(fields: JsonMap, paths: string[][]): void {
  for (const [name, group] of groupBy(paths, ([first]) => first)) {
    const below = name === undefined ? undefined : fields[name];
    if (name === undefined || !isMap(below)) continue;
    const rests = group.map((names) => names.slice(1));
    const hadFields = Object.keys(below).length > 0;
    removeFields(below, rests);
    const isEmptied = hadFields && Object.keys(below).length === 0;
    if (isEmptied || rests.some((rest) => rest.length === 0)) delete fields[name];
  }
}
