/** What an object from `kubectl get` says of who deploys it, and of who set each of its fields. */
import { get, isMap, type Json, type JsonMap, listAt, mapAt, type Path, textAt } from "../base/data.ts";
import { annotationText, resourceName } from "../base/metadata.ts";

const LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration";
const KUBECTL = "kubectl-client-side-apply";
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

export function isLive(data: JsonMap): boolean {
  return ["uid", "resourceVersion"].some((field) => get(data, "metadata", field));
}

export function isHelm({ manager }: Deployer): boolean {
  return manager.includes("helm");
}

export function deployerOf(data: JsonMap): Deployer {
  const annotated = annotatedManifest(data);
  const records = managedFields(data);
  const annotator = records.find((record) => owns(record, "metadata", "annotations", LAST_APPLIED));
  // Times are in whole seconds, and in a tie the annotation's writer counts as the earlier.
  const deployers = [
    ...(annotator ? [annotator] : []),
    ...records.filter((record) => record !== annotator && isDeployer(record)),
  ];
  const latest = deployers.toSorted((a, b) => timeOf(a) - timeOf(b)).at(-1);
  const mark = MARKS.find(({ path }) => get(data, ...path));
  const manager = textAt(latest, "manager") ?? mark?.manager ?? KUBECTL;

  // kubectl keeps the annotation up to date server-side too. So does Argo CD, if its mark is in there.
  const isAnnotator = latest ? latest === annotator || manager === "kubectl" : manager === KUBECTL;
  const isArgos = !latest && manager === ARGO_CD && mark && get(annotated, ...mark.path);
  const recent = deployers.filter((record) => latest && timeOf(record) === timeOf(latest));
  return {
    manager,
    managers: [manager, textAt(annotator, "manager") ?? KUBECTL, "kubectl-create"],
    isServerSide: latest ? recent.every(({ operation }) => operation === "Apply") : manager === FLUX,
    lastApplied: isAnnotator || isArgos ? annotated : undefined,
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
