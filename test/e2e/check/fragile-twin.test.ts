// check warns of exactly the lists from which kustomize's next patch drops a twin.
import { expect, test } from "vitest";
import { byName, kustomize } from "../../support/kustomize.ts";
import { holderOf, resource } from "../../support/manifests.ts";
import { check } from "../../support/repository.ts";
import { resultsOf, tree } from "../../support/run.ts";

const KINDS = [
  ["v1", "Service"],
  ["v1", "Pod"],
  ["apps/v1", "StatefulSet"],
  ["batch/v1", "Job"],
  ["batch/v1beta1", "CronJob"],
  ["extensions/v1beta1", "Deployment"],
  ["argoproj.io/v1alpha1", "Rollout"],
  ["apps.kruise.io/v1beta1", "StatefulSet"],
];

/** Each way to write TCP, in each place among its twins. */
const ORDERS = [undefined, "", null, "TCP"].flatMap((tcp) => [
  [tcp, "UDP"],
  ["UDP", tcp],
  ["UDP", tcp, "SCTP"],
  ["SCTP", "UDP", tcp],
]);

test("fragile-twin agrees with kustomize", async () => {
  const docs = KINDS.flatMap(([apiVersion, kind], k) =>
    ORDERS.map((protocols, i) => {
      const number = kind === "Service" ? { port: 53 } : { containerPort: 53 };
      const entries = protocols.map((protocol, at) => ({ name: `p${at}`, ...number, protocol }));
      return { ...resource(kind, entries, { name: `r${k}-${i}` }), apiVersion };
    }),
  );
  const patch = JSON.stringify({ kind: "Any", metadata: { name: "any", labels: { patched: "yes" } } });
  const patches = [{ target: { name: ".*" }, patch }];
  const built = byName(
    kustomize(tree({ "all.yaml": docs, "kustomization.yaml": { resources: ["all.yaml"], patches } })),
  );
  const damaged = docs.filter((doc) => holderOf(built[doc.metadata.name]).ports.length < holderOf(doc).ports.length);
  const warned = (await resultsOf(docs)).filter(({ tags }) => tags.rule === "fragile-twin");

  expect(damaged).toHaveLength(30);
  expect(warned.map(({ resourceRef }) => resourceRef.name)).toEqual(damaged.map(({ metadata }) => metadata.name));
});

test.each([
  [[], true],
  [["--exclude", "vendor"], false],
])("with %j, the remedy is --fix only if that may edit the base: %s", (flags, isAdvised) => {
  const root = tree({
    "vendor/dns.yaml": resource("Service", "u=53/UDP t=53"),
    "vendor/kustomization.yaml": { resources: ["dns.yaml"] },
    "prod/kustomization.yaml": { resources: ["../vendor"] },
  });
  const { stdout } = check(root, [...flags, "."]);
  expect(stdout).toContain("[fragile-twin]");
  expect(stdout.includes("fix: portmend check --fix")).toBe(isAdvised);
});
