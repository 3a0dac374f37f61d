// A port that a kustomization moves, under each command.
import { describe, expect, test } from "vitest";
import { functionConfig, kustomize, PLUGINS, patchOf, portmendBuild } from "../../support/kustomize.ts";
import { load, portsOf } from "../../support/manifests.ts";
import { ingress, probed, service, webhook } from "../../support/references.ts";
import { BIN, exec, succeeded, tree } from "../../support/run.ts";
import { contents } from "../../support/trees.ts";

const BASE = {
  "base/kustomization.yaml": { resources: ["pods.yaml", "service.yaml", "ingress.yaml"] },
  "base/pods.yaml": probed("web=7000/TCP", 7000),
  "base/service.yaml": service("web=80/TCP,targetPort:7000"),
  "base/ingress.yaml": ingress({ number: 80 }),
};
const overlay = (patches, fields = {}) => ({ resources: ["../base"], namePrefix: "p-", patches, ...fields });
const prod = (...args) =>
  `${tree({ ...BASE, "prod/kustomization.yaml": overlay(...args), "prod/f.yaml": functionConfig({}) })}/prod`;
const replace = (kind, path, value) => ({ target: { kind }, patch: JSON.stringify([{ op: "replace", path, value }]) });

const RENUMBER_SERVICE = patchOf("Service", "web", "web=81/TCP");
const RENUMBER = [patchOf("Deployment", "web", "web=7100/TCP"), RENUMBER_SERVICE];
const MOVE_INGRESS = replace("Ingress", "/spec/defaultBackend/service/port/number", 81);
const EACH = ["ingress.yaml", "pods.yaml", "service.yaml"];

const logged = ({ stderr }, severity) =>
  Array.from(
    stderr.matchAll(new RegExp(`${severity}: \\S*base/(\\S+):\\d+: .*\\[stale-reference\\]`, "g")),
    ([, name]) => name,
  ).sort();
function checked(folder, severity) {
  const results = JSON.parse(exec(BIN, ["check", "--format", "json", folder]).stdout);
  const stale = results.filter((result) => result.tags.rule === "stale-reference" && result.severity === severity);
  return stale.map(({ file }) => file.path.split("/").at(-1)).sort();
}

describe("a renumbering that leaves references behind", () => {
  test("stops build", () => {
    const reply = portmendBuild(prod(RENUMBER));
    expect([reply.code, reply.stdout, logged(reply, "error")]).toEqual([1, "", EACH]);
  });

  test("stops the transformer, and check foresees that", () => {
    const folder = prod(RENUMBER, { transformers: ["f.yaml"] });
    const reply = kustomize(...PLUGINS, folder);
    expect([reply.code, logged(reply, "error"), checked(folder, "error")]).toEqual([1, EACH, EACH]);
  });

  test("is left alone by --fix", () => {
    const root = `${prod(RENUMBER)}/..`;
    const before = contents(root);
    const { code } = exec(BIN, ["check", "--fix", "."], { cwd: root });
    expect([code, checked(root, "error"), contents(root)]).toEqual([1, EACH, before]);
  });

  test("stops where kustomize ignores the delete beside it", () => {
    const reply = portmendBuild(prod([patchOf("Service", "web", "80,$patch:delete"), RENUMBER_SERVICE]));
    expect([reply.code, logged(reply, "error")]).toEqual([1, ["ingress.yaml"]]);
  });
});

test("once the references have moved too, build and --fix renumber", () => {
  const folder = prod([RENUMBER_SERVICE, MOVE_INGRESS]);
  const servicePorts = (reply) => portsOf(load(succeeded(reply)).find(({ kind }) => kind === "Service"));
  expect(servicePorts(portmendBuild(folder))).toBe("web=81/TCP,targetPort:7000");
  succeeded(exec(BIN, ["check", "--fix", "."], { cwd: `${folder}/..` }));
  expect(servicePorts(kustomize(folder))).toBe("web=81/TCP,targetPort:7000");
});

test("a move that kustomize makes itself is a warning", () => {
  const folder = prod([patchOf("Deployment", "web", { op: "replace", path: "/0/containerPort", value: 7100 })]);
  const reply = portmendBuild(folder);
  const wanted = ["pods.yaml", "service.yaml"];
  expect([reply.code, logged(reply, "warning"), checked(folder, "warning")]).toEqual([0, wanted, wanted]);
});

test("the transformer tells the copies of one base apart, before kustomize has rewritten their references", () => {
  const root = (patches) =>
    tree({
      ...BASE,
      "moved/kustomization.yaml": overlay(patches, { namePrefix: "" }),
      "kept/kustomization.yaml": overlay([]),
      "kustomization.yaml": { resources: ["moved", "kept"], transformers: ["f.yaml"] },
      "f.yaml": functionConfig({}),
    });
  succeeded(kustomize(...PLUGINS, root([RENUMBER_SERVICE, MOVE_INGRESS])));
  expect(logged(kustomize(...PLUGINS, root([RENUMBER_SERVICE])), "error")).toEqual(["ingress.yaml"]);
});

test("the transformer follows a webhook to a Service that got a new name and namespace", () => {
  const root = tree({
    "base/kustomization.yaml": { resources: ["all.yaml"] },
    "base/all.yaml": [service("web=443/TCP", { namespace: "default" }), webhook()],
    "prod/kustomization.yaml": overlay([patchOf("Service", "web", "web=8443/TCP")], {
      namespace: "ops",
      transformers: ["f.yaml"],
    }),
    "prod/f.yaml": functionConfig({}),
  });
  expect(logged(kustomize(...PLUGINS, `${root}/prod`), "error")).toEqual(["all.yaml"]);
});
