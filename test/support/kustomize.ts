import { cpSync } from "node:fs";
import { config, load, resource } from "./manifests.ts";
import { BIN, exec, succeeded, tree, withPortmend } from "./run.ts";

export const PLUGINS = ["--enable-alpha-plugins", "--enable-exec"];

export function functionConfig(spec, path = BIN) {
  return {
    ...config(spec),
    metadata: {
      name: spec.mode ?? "ports",
      annotations: { "config.kubernetes.io/function": `exec: {path: ${JSON.stringify(path)}}` },
    },
  };
}

/** The configs of the record and restore functions, for a kustomization that has the fields of WITH_PAIR. */
export const pairFiles = (restore = {}) => ({
  "record/kustomization.yaml": {
    apiVersion: "kustomize.config.k8s.io/v1alpha1",
    kind: "Component",
    transformers: ["record.yaml"],
  },
  "record/record.yaml": functionConfig({ mode: "record" }),
  "restore.yaml": functionConfig({ mode: "restore", ...restore }),
});
export const WITH_PAIR = { components: ["record"], transformers: ["restore.yaml"] };

/**
 * An entry of `patches`. The patch is "label", "image", port entries, or a JSON patch operation whose path starts at
 * the port list.
 */
export function patchOf(kind, name, patch) {
  if (patch.op) {
    const list = kind === "Service" ? "/spec/ports" : "/spec/template/spec/containers/0/ports";
    return { target: { kind, name }, patch: JSON.stringify([{ ...patch, path: list + patch.path }]) };
  }
  const { spec, ...labelled } = resource(kind, undefined, { name, labels: { patched: "yes" } });
  if (patch === "image")
    return { patch: JSON.stringify(resource(kind, undefined, { name, container: { image: "b" } })) };
  return { patch: JSON.stringify(patch === "label" ? labelled : resource(kind, patch, { name })) };
}

export const kustomize = (...args) => exec("kustomize", ["build", ...args]);
export const portmendBuild = (...args) => exec(BIN, ["build", ...args]);
export const byName = (reply) => Object.fromEntries(load(succeeded(reply)).map((doc) => [doc.metadata.name, doc]));
export const withoutPorts = (reply) =>
  JSON.stringify(load(succeeded(reply)), (key, value) => (key === "ports" ? undefined : value));

/**
 * A fast imitation of the image, which test/e2e/packaging/image.test.ts runs for real. The imitation starts the bundle
 * in another folder, where no other process is visible. The host has no /repo, so the mount is always at /srv.
 */
const DOCKER = `#!/bin/sh
case "$*" in *"--user nobody"*portmend:latest) ;; *) exit 1;; esac
mount=$(echo "$*" | sed -n 's|.*source=\\([^,]*\\),target=.*|mount --bind \\1 /srv|p')
cd / && sed "s|kustomization: /repo|kustomization: /srv|" |
  unshare -rmpf --mount-proc sh -ec "\${mount:-true}; exec portmend"
`;

export const containerConfig = (spec) => ({
  ...config(spec),
  metadata: { name: "ports", annotations: { "config.kubernetes.io/function": "container: {image: portmend:latest}" } },
});

export function withStandInDocker() {
  const root = tree({ "docker.sh": DOCKER });
  cpSync(`${root}/docker.sh`, `${root}/docker`);
  return withPortmend({ ...process.env, PATH: `${root}:${process.env.PATH}` });
}
