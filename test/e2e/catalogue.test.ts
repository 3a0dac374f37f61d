// Each rule of the catalogue is really given, by some input.
import { expect, test } from "vitest";
import { RULE_IDS } from "../../src/rules/catalogue.ts";
import { patchOf } from "../support/kustomize.ts";
import { config, dump, resource, resourceList, UNDER_KUSTOMIZE, workload } from "../support/manifests.ts";
import { BIN, exec, file, portmend, resultsOf, tree } from "../support/run.ts";
import { VERDICTS } from "../support/verdicts.ts";

const service = (list, options) => resource("Service", list, options);
const restored = (given) => portmend(workload(given), "--originals", file(workload("u=53/UDP t=53/TCP")));
const checked = (input, ...flags) => portmend(input, "check", "--verbose", ...flags);
const sent = (item, spec) => portmend(resourceList([item], config(spec)));
const probing = (list) => workload(list, { container: { livenessProbe: { tcpSocket: { port: "b" } } } });

function built(base, patches, fields = {}, command = ["build"]) {
  const entries = patches.map((patch) => patchOf(base.kind, "a", patch));
  return exec(BIN, [
    ...command,
    tree({ "a.yaml": base, "kustomization.yaml": { resources: ["a.yaml"], patches: entries, ...fields } }),
  ]);
}

const COPY_NAME = {
  source: { kind: "Service", fieldPath: "spec.ports.0.name" },
  targets: [{ select: { kind: "Service" }, fieldPaths: ["metadata.labels.x"], options: { create: true } }],
};
const KPTFILE = { apiVersion: "kpt.dev/v1", kind: "Kptfile", metadata: { name: "p" }, upstream: { type: "git" } };

// biome-ignore format: one case a line
const INPUTS = {
  "lost-port": () => restored("t=53/TCP"),
  "lost-field": () => restored("53/UDP t=53/TCP"),
  "overwritten-port": () => restored("t=53/TCP t=53/TCP"),
  "repeated-entry": () => restored("u=53/UDP t=53/TCP t=53/TCP"),
  "renumbered-port": () => restored("u=54/UDP t=54/TCP u=53/UDP t=53/TCP"),
  "renumbered-twin": () => restored("u=54/UDP u=53/UDP t=53/TCP"),
  "ignored-patch": () => built(service("80/TCP"), ["80,targetPort:8"]),
  "replaced-container": () => built(resource("Rollout", "80"), ["image"]),
  "unsure-list": () => built(service("u=53/UDP t=53 w=80"), ["label", { op: "remove", path: "/0" }]),
  "copied-damage": () => built(service("u=53/UDP t=53"), ["label"], { replacements: [COPY_NAME] }),
  "removed-port": () => built(service("u=53/UDP t=53 w=80"), ["label", "53,$patch:delete"]),
  "fragile-twin": () => checked(service("u=53/UDP t=53")),
  "apply-damage": () => checked(service("t=53/TCP"), "--against", file(service("t=53/TCP u=53/UDP"))),
  "not-checked": () => built(service("80"), [], { components: ["gone"] }, ["check"]),
  "unproved-edit": () => checked({ ...service("u=53/UDP t=53"), sops: {} }, "--fix"),
  "repeated-field": () => portmend(dump(service("80")).replace("spec:", "spec: {}\nspec:")),
  "unmatched-originals": () => portmend(service("80"), "--originals", file(service("80", { name: "b" }))),
  "unmatched-pod-spec": () => sent(workload("80"), { podSpecs: [{ group: "apps", kind: "Deployment", path: "spec.pod" }] }),
  "no-originals": () => sent(service("80", { annotations: UNDER_KUSTOMIZE }), {}),
  "normalized-port": () => portmend(service("53/udp")),
  "spelled-twin": () => sent(service("u=53/UDP t=53", { annotations: UNDER_KUSTOMIZE }), { mode: "record" }),
  "upstream-package": () => portmend([KPTFILE, service("80")]),
  "merged-alias": () => portmend(workload("a=80 b=80"), "--aliases", "merge"),
  "renamed-reference": () => portmend(probing("a=80 b=80"), "--aliases", "merge"),
  "unmergeable-alias": () => portmend(workload("a=80,hostPort:1 b=80,hostPort:2"), "--aliases", "merge"),
  "unresolved-name": () => checked(probing("a=80")),
  "too-many-ports": () => checked({ ...workload("1 2"), apiVersion: "serving.knative.dev/v1", kind: "Service" }),
  "implicit-protocol": () => checked(service("80")),
  "shared-number": () => checked(service("t=53/TCP u=53/UDP")),
};

test.each(RULE_IDS)("%s", async (rule) => {
  if (rule in INPUTS) {
    const { stdout, stderr } = await INPUTS[rule]();
    expect(stdout + stderr).toContain(`[${rule}]`);
  } else {
    const [, manifest] =
      VERDICTS.find(([, , rules]) => rules.includes(rule)) ?? expect.fail("no input gives this rule");
    expect((await resultsOf(manifest)).map(({ tags }) => tags.rule)).toContain(rule);
  }
});
