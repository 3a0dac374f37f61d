// Builds repositories for `check`, and abbreviates the findings of `check`.
import { readFileSync } from "node:fs";
import { ports, resource } from "./manifests.ts";
import { BIN, exec, succeeded, tree } from "./run.ts";

export const check = (cwd, args = ["."], env = process.env) => exec(BIN, ["check", ...args], { cwd, env });

/** The errors and warnings, each as `rule file`. */
export function findingsIn(cwd, args = ["."], env = process.env) {
  const { stdout, stderr } = check(cwd, ["--format", "json", ...args], env);
  if (!stdout) throw new Error(stderr);
  const listed = JSON.parse(stdout).filter(({ severity }) => severity !== "info");
  return listed.map(({ tags, file }) => `${tags.rule} ${file?.path}`).sort();
}

/** An environment whose kustomize logs each run, and a way to read that log. */
export function counting() {
  const real = succeeded(exec("which", ["kustomize"])).trim();
  const bin = tree({ "kustomize.sh": `#!/bin/sh\necho "$1" >> $ROOT/runs\nexec ${real} "$@"\n`, runs: "" });
  exec("mv", ["kustomize.sh", "kustomize"], { cwd: bin });
  const runs = () => readFileSync(`${bin}/runs`, "utf8").split("\n").filter(Boolean);
  return { env: { ...process.env, PATH: `${bin}:${process.env.PATH}` }, runs };
}

/** A Service that the API server rejects, so that each build of it gives one `port-number`. */
export const invalid = (name = "a") => resource("Service", "70000/TCP", { name });

export const fluxKustomization = (spec, name = "apps") => ({
  apiVersion: "kustomize.toolkit.fluxcd.io/v1",
  kind: "Kustomization",
  metadata: { name, namespace: "flux-system" },
  spec: { interval: "1m", prune: true, sourceRef: { kind: "GitRepository", name: "flux-system" }, ...spec },
});

export const source = (path, rest = {}) => ({ repoURL: "https://example.com/team/repo.git", path, ...rest });

export const application = (spec) => ({
  apiVersion: "argoproj.io/v1alpha1",
  kind: "Application",
  metadata: { name: "apps" },
  spec,
});

export const SERVER_SIDE = { syncPolicy: { syncOptions: ["ServerSideApply=true"] } };

const fluxObject = (group, kind, name, spec, metadata = {}) => ({
  apiVersion: `${group}.toolkit.fluxcd.io/v${group === "helm" ? 2 : 1}`,
  kind,
  metadata: { name, ...metadata },
  spec,
});

export const fluxSource = (kind, name, spec, metadata) => fluxObject("source", kind, name, spec, metadata);

/** A HelmRelease. `chart` is its `chart.spec`, which defaults to the folder chart/ of the repository. */
export function helmRelease({ chart = {}, ...spec } = {}, name = "dns", metadata = {}) {
  const ours = { chart: "./chart", sourceRef: { kind: "GitRepository", name: "flux-system" }, ...chart };
  return fluxObject(
    "helm",
    "HelmRelease",
    name,
    { ...(!spec.chartRef && { chart: { spec: ours } }), ...spec },
    metadata,
  );
}

export const configMap = (name, data, metadata = {}) => ({
  apiVersion: "v1",
  kind: "ConfigMap",
  metadata: { name, ...metadata },
  data,
});

/** A chart with one Service, named after the release, whose ports are its value `ports`. */
export const chartFiles = (folder, list = "web=80/TCP", fields = {}) => ({
  [`${folder}/Chart.yaml`]: { apiVersion: "v2", name: "dns", version: "1.0.0", ...fields },
  [`${folder}/values.yaml`]: { ports: ports(list) },
  [`${folder}/templates/service.yaml`]:
    "apiVersion: v1\nkind: Service\nmetadata:\n  name: {{ .Release.Name }}\n" +
    "spec:\n  ports: {{ toJson .Values.ports }}\n",
});
