// Builds manifests from a short notation for ports: `dns=53/UDP,targetPort:5353 web=80`.
import { parseAllDocuments, stringify } from "yaml";

const API_VERSIONS = {
  Service: "v1",
  Pod: "v1",
  Job: "batch/v1",
  CronJob: "batch/v1",
  Rollout: "argoproj.io/v1alpha1",
};
const POD_SPECS = { Pod: ["spec"], CronJob: ["spec", "jobTemplate", "spec", "template", "spec"] };
const podSpecPath = (kind) => POD_SPECS[kind] ?? ["spec", "template", "spec"];
const typed = (text) => (/^\d+$/.test(text) ? Number(text) : text);

export function ports(notation, kind = "Service") {
  if (typeof notation !== "string") return notation;
  const fields = (pairs) =>
    Object.fromEntries(pairs.map((pair) => pair.split(":")).map(([key, value]) => [key, typed(value)]));
  return (notation.match(/\S+/g) ?? []).map((token) => {
    const [head, ...rest] = token.split(",");
    if (head.startsWith("$patch")) return fields([head]);
    const [, name, number, protocol] = /^(?:(.*)=)?([^/]*)(?:\/(.*))?$/.exec(head);
    return {
      ...(name && { name }),
      [kind === "Service" ? "port" : "containerPort"]: typed(number),
      ...(protocol && { protocol }),
      ...fields(rest),
    };
  });
}

export function notation(entries) {
  const spell = ({ name, port, containerPort, protocol, ...rest }) =>
    [
      `${name ? `${name}=` : ""}${port ?? containerPort}${protocol ? `/${protocol}` : ""}`,
      ...Object.entries(rest)
        .map((pair) => pair.join(":"))
        .sort(),
    ].join();
  return entries.map(spell).join(" ");
}

export const unordered = (text) => text.split(" ").sort().join(" ");

export function resource(kind, list, { name = "a", container = {}, spec = {}, ...metadata } = {}) {
  const held = list === undefined ? {} : { ports: ports(list, kind) };
  const body =
    kind === "Service"
      ? { spec: { ...held, ...spec } }
      : podSpecPath(kind).reduceRight((inner, step) => ({ [step]: inner }), {
          containers: [{ name: "app", ...container, ...held }],
          ...spec,
        });
  return { apiVersion: API_VERSIONS[kind] ?? "apps/v1", kind, metadata: { name, ...metadata }, ...body };
}

/** A workload that a server accepts, whose pods have the label `app: name`. */
export function workload(
  list,
  { kind = "Deployment", name = "web", labels = { app: name }, container = {}, ...rest } = {},
) {
  const doc = resource(kind, list, { name, container: { image: "app", ...container }, ...rest });
  if (kind === "Pod") return { ...doc, metadata: { ...doc.metadata, labels } };
  const { spec } = kind === "CronJob" ? doc.spec.jobTemplate : doc;
  spec.template.metadata = { labels };
  if (kind.endsWith("Job")) spec.template.spec.restartPolicy = "Never";
  else spec.selector = { matchLabels: labels };
  if (kind === "CronJob") doc.spec.schedule = "0 0 * * *";
  return doc;
}

export function holderOf(doc) {
  return doc.kind === "Service"
    ? doc.spec
    : podSpecPath(doc.kind).reduce((value, step) => value[step], doc).containers[0];
}

export const portsOf = (doc) => notation(holderOf(doc).ports ?? []);

export const dump = (...docs) =>
  docs.map((doc) => stringify(doc, { aliasDuplicateObjects: false, compat: "yaml-1.1" })).join("---\n");

export function load(text) {
  const documents = parseAllDocuments(text.replace(/^\uFEFF/, ""), { merge: true, uniqueKeys: false });
  const [error] = documents.flatMap((document) => document.errors);
  if (error) throw error;
  return documents.map((document) => document.toJS({ maxAliasCount: -1 })).filter((doc) => doc !== null);
}

export const resourceList = (items, functionConfig) => ({
  apiVersion: "config.kubernetes.io/v1",
  kind: "ResourceList",
  items,
  functionConfig,
});

export const config = (spec) => ({
  apiVersion: "portmend.dev/v1alpha1",
  kind: "PortMend",
  metadata: { name: "ports" },
  spec,
});

export const UNDER_KUSTOMIZE = { "kustomize.config.k8s.io/id": "name: a\n" };
