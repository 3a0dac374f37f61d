// A merge patch replaces the rules of a policy or a route. Real kustomize decides what each patch reaches.
import { readFileSync, writeFileSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { parse } from "yaml";
import { check, findingsIn, fluxKustomization } from "../../support/repository.ts";
import { BIN, exec, succeeded, tree } from "../../support/run.ts";

const object = (apiVersion, kind) => (spec) => ({ apiVersion, kind, metadata: { name: "app" }, spec });
const policy = object("networking.k8s.io/v1", "NetworkPolicy");
const ingress = object("networking.k8s.io/v1", "Ingress");
const route = object("gateway.networking.k8s.io/v1", "HTTPRoute");
const cilium = object("cilium.io/v2", "CiliumNetworkPolicy");
const traefik = object("traefik.io/v1alpha1", "IngressRoute");

const from = (team, port) => ({
  from: [{ namespaceSelector: { matchLabels: { team } } }],
  ...(port && { ports: [{ port, protocol: "TCP" }] }),
});
const allowing = (...rules) => policy({ ingress: rules });
const to = (...backendRefs) => route({ rules: [{ backendRefs }] });
const host = (name, service) => ({
  host: name,
  ...(service && { http: { paths: [{ path: "/", pathType: "Prefix", backend: { service } }] } }),
});
const WEB = { name: "web", port: { number: 80 } };

const patched = (base, patch, more = {}) =>
  tree({
    "base.yaml": base,
    "patch.yaml": patch,
    "kustomization.yaml": { resources: ["base.yaml"], patches: [{ path: "patch.yaml" }], ...more },
  });

const dropped = (root) =>
  JSON.parse(check(root, ["--format", "json", "."]).stdout).filter(({ tags }) => tags.rule === "dropped-port");
const linesToAdd = (root) => dropped(root).map(({ message }) => /Add `(.*?)`/.exec(message)[1]);
const portsLine = (port) => `ports: [{port: ${port}, protocol: TCP}]`;

test.each([
  ["narrower peers", allowing(from("a", 80)), allowing(from("b")), [portsLine(80)]],
  [
    "an egress rule",
    policy({ egress: [{ ports: [{ port: 53 }] }] }),
    policy({ egress: [{}] }),
    ["ports: [{port: 53}]"],
  ],
  ["one of two rules", allowing(from("a", 80), from("b", 81)), allowing(from("c"), from("a", 80)), [portsLine(81)]],
  [
    "rules in another order",
    allowing(from("a", 80), from("b", 81)),
    allowing(from("b"), from("a")),
    [portsLine(81), portsLine(80)],
  ],
  ["ports that go to a new rule", allowing(from("a", 80)), allowing(from("a"), from("b", 80)), [portsLine(80)]],
  ["an empty list", allowing(from("a", 80)), allowing({ ...from("b"), ports: [] }), []],
  ["a new rule", allowing(from("a", 80)), allowing(from("b"), from("a", 80)), []],
  ["a new rule and a new number", allowing(from("a", 80)), allowing(from("b"), from("a", 81)), []],
  ["new peers in each rule", allowing(from("a", 80), from("b")), allowing(from("c", 80), from("d")), []],
  ["a deleted rule", allowing(from("a", 80), from("b")), allowing(from("b")), []],
  ["a base that allows every port", allowing({ ...from("a"), ports: [] }), allowing(from("b")), []],
  ["a backend's weight", to({ name: "a", port: 80 }), to({ name: "a", weight: 2 }), ["port: 80"]],
  ["a backend of another kind", to({ name: "a", port: 80 }), to({ name: "a", kind: "Bucket" }), []],
  [
    "a route's matches",
    to({ name: "a", port: 80 }),
    route({ rules: [{ matches: [{ method: "GET" }] }] }),
    ["backendRefs: [{name: a, port: 80}]"],
  ],
  ["a redirect", to({ name: "a", port: 80 }), route({ rules: [{ filters: [{ type: "RequestRedirect" }] }] }), []],
  [
    "an Ingress's host alone",
    ingress({ rules: [host("a", WEB)] }),
    ingress({ rules: [host("b")] }),
    ["http: {paths: [{backend: {service: {name: web, port: {number: 80}}}, path: /, pathType: Prefix}]}"],
  ],
  [
    "a Cilium policy",
    cilium({ ingress: [{ fromEntities: ["all"], toPorts: [{ ports: [{ port: "80" }] }] }] }),
    cilium({ ingress: [{ fromEntities: ["cluster"] }] }),
    ['toPorts: [{ports: [{port: "80"}]}]'],
  ],
  [
    "a route of Traefik",
    traefik({ routes: [{ kind: "Rule", services: [{ name: "a", port: 80 }] }] }),
    traefik({ routes: [{ kind: "Rule", services: [{ name: "b" }] }] }),
    ["port: 80"],
  ],
])("%s", (_, base, patch, lines) => {
  expect(linesToAdd(patched(base, patch))).toEqual(lines);
});

describe("the patch at fault", () => {
  const BASE = {
    "base/policy.yaml": allowing(from("a", 80)),
    "base/kustomization.yaml": { resources: ["policy.yaml"] },
  };
  const overlay = (folder, below, patch) => ({
    [`${folder}/patch.yaml`]: patch,
    [`${folder}/kustomization.yaml`]: {
      resources: [`../${below}`],
      namePrefix: "x-",
      patches: [{ path: "patch.yaml" }],
    },
  });

  test("is named once, however many overlays use it", () => {
    const users = ["a", "b"].map((name) => [`${name}/kustomization.yaml`, { resources: ["../mid"], namespace: name }]);
    const root = tree({ ...BASE, ...overlay("mid", "base", allowing(from("b"))), ...Object.fromEntries(users) });
    expect(findingsIn(root)).toEqual(["dropped-port mid/patch.yaml"]);
  });

  test("is the last that restates the rule", () => {
    const mid = overlay("mid", "base", allowing(from("b")));
    const root = tree({ ...BASE, ...mid, ...overlay("top", "mid", allowing(from("c"))) });
    expect(findingsIn(root, ["top"])).toEqual(["dropped-port top/patch.yaml"]);
  });

  test("is none where a later patch gives the ports back", () => {
    const mid = overlay("mid", "base", allowing(from("b")));
    expect(findingsIn(tree({ ...BASE, ...mid, ...overlay("top", "mid", allowing(from("c", 80))) }))).toEqual([]);
  });

  test("is found in a part of a tree that cannot be built whole", () => {
    const root = tree({
      ...BASE,
      ...overlay("db", "base", allowing(from("b"))),
      "edge/kustomization.yaml": { helmCharts: [{ name: "edge" }] },
      "all/kustomization.yaml": { resources: ["../db", "../edge"] },
    });
    for (const path of [".", "all"]) expect(findingsIn(root, [path])).toContain("dropped-port db/patch.yaml");
  });

  test("may select by label, and then leaves the other policies alone", () => {
    const labelled = { ...allowing(from("a", 80)), metadata: { name: "other", labels: { tier: "db" } } };
    const patches = [{ path: "patch.yaml", target: { labelSelector: "tier=db" } }];
    const root = patched([allowing(from("a", 81)), labelled], allowing(from("b")), { patches });
    expect(dropped(root).map(({ resourceRef }) => resourceRef.name)).toEqual(["other"]);
  });

  test("may be a Flux Kustomization's", () => {
    const patches = [{ target: { kind: "NetworkPolicy" }, patch: JSON.stringify(allowing(from("b"))) }];
    expect(findingsIn(tree({ ...BASE, "flux.yaml": fluxKustomization({ path: "base", patches }) }))).toEqual([
      "dropped-port flux.yaml",
    ]);
  });

  test("also gets the API server's error of an Ingress, since the base has the port", () => {
    const root = patched(ingress({ rules: [host("a", WEB)] }), ingress({ rules: [host("b", { name: "web" })] }));
    expect(findingsIn(root)).toEqual(["dropped-port patch.yaml", "port-number patch.yaml"]);
  });
});

test("build and --fix restore nothing, and the remedy gives the ports back", () => {
  const root = patched(allowing(from("a", 80)), allowing(from("b")));
  const kustomize = () => succeeded(exec("kustomize", ["build"], { cwd: root }));
  const before = kustomize();
  expect(exec(BIN, ["build"], { cwd: root })).toMatchObject({ stdout: before, stderr: "" });
  check(root, ["--fix", "."]);
  expect(kustomize()).toBe(before);

  const [lines] = linesToAdd(root);
  const text = readFileSync(`${root}/patch.yaml`, "utf8");
  writeFileSync(`${root}/patch.yaml`, text.replace(/^( *)- from:/m, `$1- ${lines}\n$1  from:`));
  expect(parse(kustomize()).spec.ingress).toEqual([from("b", 80)]);
  expect(findingsIn(root)).toEqual([]);
});
