import { execFileSync } from "node:child_process";
import { appendFileSync } from "node:fs";
import { service } from "../input.mjs";
import { compare, PORTMEND, peakMiB, tree } from "../measure.mjs";

const release = (interval) =>
  JSON.stringify({
    apiVersion: "helm.toolkit.fluxcd.io/v2",
    kind: "HelmRelease",
    metadata: { name: "app" },
    spec: { interval },
  });

/** One app: a base and two overlays. As in public repositories, a third of apps have no ports, and few patch ports. */
function app(i) {
  const spec = i % 10 === 1 ? "ports: [{name: stats, port: 9090}]" : "sessionAffinity: ClientIP";
  const edit = service(i).replace(/^spec:.*/ms, `spec: {${spec}}`);
  const [base, patch] = i % 3 === 0 ? [release("1m"), release("5m")] : [service(i), edit];
  const overlay = (namespace) => [
    `app-${i}/${namespace}/kustomization.yaml`,
    { resources: ["../base"], namespace, patches: [{ patch }] },
  ];
  return [
    [`app-${i}/base/all.yaml`, base],
    [`app-${i}/base/kustomization.yaml`, { resources: ["all.yaml"] }],
    overlay("stage"),
    overlay("prod"),
  ];
}

const repository = (apps) => tree(Object.fromEntries(Array.from({ length: apps }, (_, i) => app(i)).flat()));
const [small, large] = [repository(60), repository(600)];
const checkOf = (root) => [[...PORTMEND, "check", root]];
const loop = [["sh", "-ec", 'for folder in "$0"/*/*/; do kustomize build "$folder"; done', small]];

compare("check of 180 kustomizations, against building each", checkOf(small), loop, 3);
compare(`check of 1,800 in ${peakMiB(["check", large])} MiB, against check of 180`, checkOf(large), checkOf(small), 1);

for (const [root, count] of [
  [small, "180"],
  [large, "1,800"],
]) {
  for (const args of ["init -q", "add .", "-c user.name=bench -c user.email=bench@example.com commit -qm all"]) {
    execFileSync("git", args.split(" "), { cwd: root });
  }
  appendFileSync(`${root}/app-1/base/all.yaml`, "# changed\n");
  const since = [[...PORTMEND, "check", "--since", "HEAD", root]];
  compare(
    `check --since with one changed file, against check of ${count}`,
    since,
    checkOf(root),
    root === small ? 3 : 1,
  );
}
