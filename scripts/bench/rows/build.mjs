import { readFileSync } from "node:fs";
import { resolve } from "node:path";
import { asStream, bundles, service } from "../input.mjs";
import { compare, PORTMEND, tree } from "../measure.mjs";

const range = (count) => [...Array(count).keys()];
const deployment = (name, container) => ({
  apiVersion: "apps/v1",
  kind: "Deployment",
  metadata: { name },
  spec: { template: { spec: { containers: [{ name: "app", ...container }] } } },
});
const transformer = (path) => ({
  apiVersion: "portmend.dev/v1alpha1",
  kind: "PortMend",
  metadata: { name: "ports", annotations: { "config.kubernetes.io/function": JSON.stringify({ exec: { path } }) } },
});

const SHIPPED = readFileSync("fn-config/exec/restore-ports.yaml", "utf8").replace(
  "path: portmend",
  `path: ${JSON.stringify(resolve(PORTMEND[1]))}`,
);

const site = {
  resources: ["../base"],
  patches: [{ patch: service(0).replace("targetPort: http", "targetPort: 8080") }],
};
const TWINS = [
  { name: "u", containerPort: 53, protocol: "UDP" },
  { name: "t", containerPort: 53 },
];
const MEDIA = { apiVersion: "v1", kind: "Service", metadata: { name: "media" } };
const twinsOn = (i) => [
  { name: `u${i}`, port: 10000 + i, protocol: "UDP" },
  { name: `t${i}`, port: 10000 + i },
];
const root = tree({
  "base/all.yaml": asStream(bundles(20)),
  "base/kustomization.yaml": { resources: ["all.yaml"] },
  "site/kustomization.yaml": site,
  "line/kustomization.yaml": { ...site, transformers: ["fn.yaml"] },
  "line/fn.yaml": SHIPPED,
  "cat/kustomization.yaml": { ...site, transformers: ["fn.yaml"] },
  "cat/fn.yaml": transformer("cat"),
  "broad/all.yaml": asStream(range(20).map((i) => `${JSON.stringify(deployment(`d${i}`, { ports: TWINS }))}\n`)),
  "broad/kustomization.yaml": {
    resources: ["all.yaml"],
    patches: range(30).map((i) => ({
      target: { kind: "Deployment" },
      patch: JSON.stringify(deployment("any", { ports: [{ name: `p${i}`, containerPort: 100 + i }] })),
    })),
  },
  "long/all.yaml": { ...MEDIA, spec: { ports: range(500).flatMap(twinsOn) } },
  "long/kustomization.yaml": {
    resources: ["all.yaml"],
    patches: [{ patch: JSON.stringify({ ...MEDIA, metadata: { name: "media", labels: { site: "a" } } }) }],
  },
  "small/all.yaml": asStream([service(0)]),
  "small/kustomization.yaml": { ...site, resources: ["all.yaml"] },
  "one/all.yaml": asStream([service(0)]),
  "one/kustomization.yaml": { resources: ["all.yaml"] },
  "small-line/kustomization.yaml": { ...site, resources: ["../one"], transformers: ["fn.yaml"] },
  "small-line/fn.yaml": SHIPPED,
  "small-cat/kustomization.yaml": { ...site, resources: ["../one"], transformers: ["fn.yaml"] },
  "small-cat/fn.yaml": transformer("cat"),
});

const build = (folder) => [[...PORTMEND, "build", `${root}/${folder}`]];
const kustomize = (folder, ...flags) => [["kustomize", "build", ...flags, `${root}/${folder}`]];
const PLUGINS = ["--enable-alpha-plugins", "--enable-exec"];

compare(
  "the transformer on a patched bundle, against cat in its place",
  kustomize("line", ...PLUGINS),
  kustomize("cat", ...PLUGINS),
);
compare(
  "the transformer on one patched Service, against cat in its place",
  kustomize("small-line", ...PLUGINS),
  kustomize("small-cat", ...PLUGINS),
  21,
);
compare("build of a patched bundle, against kustomize", build("site"), kustomize("site"));
compare("build of 30 patches on 20 Deployments, against kustomize", build("broad"), kustomize("broad"));
compare("build of a list of 1,000 entries, half lost, against kustomize", build("long"), kustomize("long"), 3);
compare("build of one patched Service, against kustomize", build("small"), kustomize("small"));
