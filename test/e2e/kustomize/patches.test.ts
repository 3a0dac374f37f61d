// One list and its patches, through real kustomize: with the transformer, with a record and a restore that cannot see
// the patches, and with `portmend build`.
import { describe, expect, test } from "vitest";
import { HISTORIES } from "../../support/histories.ts";
import { byName, kustomize, PLUGINS, pairFiles, patchOf, portmendBuild, WITH_PAIR } from "../../support/kustomize.ts";
import { portsOf, resource, unordered } from "../../support/manifests.ts";
import { tree } from "../../support/run.ts";
import { component } from "../../support/trees.ts";

const remove = (index) => ({ op: "remove", path: `/${index}` });
const append = (value) => ({ op: "add", path: "/-", value });

// name, kind, base, patches, wanted
const BOTH = [
  ["aliases under a label patch", "Deployment", "a=80/TCP b=80/TCP", ["label"], "a=80/TCP b=80/TCP"],
  ["UDP before an unspelled TCP", "Service", "u=53/UDP t=53", ["label"], "u=53/UDP t=53/TCP"],
  [
    "twins and aliases on one number",
    "StatefulSet",
    "u=80/UDP a=80 b=80",
    ["label", "label"],
    "u=80/UDP a=80/TCP b=80/TCP",
  ],
  ["a deleted twin", "Service", "u=53/UDP t=53", ["53/UDP,$patch:delete"], "t=53/TCP"],
  ["a twin removed by index", "Service", "u=53/UDP t=53", [remove(0), "label"], "t=53/TCP"],
  ["the last alias removed by index", "Deployment", "a=80 b=80", [remove(1), "label"], "a=80/TCP"],
  ["deleted aliases", "Deployment", "a=80 b=80 c=81", ["80,$patch:delete"], "c=81/TCP"],
  [
    "an overlay that re-adds the lost twin",
    "Service",
    "u=53/UDP t=53",
    ["label", append({ name: "u", port: 53, protocol: "UDP" })],
    "u=53/UDP t=53/TCP",
  ],
  ["a replaced list", "Service", "t=53/TCP u=53/UDP", ["$patch:replace t=53/TCP"], "t=53/TCP"],
  [
    "a list pinned after the loss",
    "Service",
    "u=53/UDP t=53",
    ["label", { op: "replace", path: "", value: [{ name: "t", port: 53 }] }],
    "t=53/TCP",
  ],
  ["an unspelled patch of an unspelled base", "Service", "web=80", ["80,targetPort:8"], "web=80/TCP,targetPort:8"],
  ["a renumbering", "Service", "web=80,targetPort:8", ["web=81"], "web=81/TCP,targetPort:8"],
  [
    "a delete and a new entry of that name",
    "Service",
    "web=80,targetPort:8",
    ["web=81", "80,$patch:delete"],
    "web=81/TCP",
  ],
  ["a Rollout's restated port", "Rollout", "log=514/UDP", ["514"], "log=514/UDP"],
  ["a Rollout's twin that is not restated", "Rollout", "t=53/TCP u=53/UDP", ["t=53/TCP"], "t=53/TCP"],
];

const SIGHT_ONLY = [
  ["only the base spells TCP", "Service", "web=80/TCP", ["80,targetPort:8"], "web=80/TCP,targetPort:8"],
  ["only the patch spells TCP", "Service", "web=80", ["80/TCP,targetPort:8"], "web=80/TCP,targetPort:8"],
  [
    "an ignored removal of a field",
    "Service",
    "web=80/TCP,targetPort:8",
    [[{ port: 80, targetPort: null }]],
    "web=80/TCP",
  ],
  ["an added twin", "Service", "tls=443", ["quic=443/UDP"], "tls=443/TCP quic=443/UDP"],
  ["an added TCP twin", "Service", "u=53/UDP", ["t=53"], "u=53/UDP t=53/TCP"],
  ["twins added where there was no list", "Deployment", undefined, ["u=53/UDP t=53"], "u=53/UDP t=53/TCP"],
  ["twins in a replacing list", "Service", "web=80", ["$patch:replace u=53/UDP t=53"], "u=53/UDP t=53/TCP"],
  ["an unspelled delete", "Service", "debug=5/TCP web=80/TCP", ["5,$patch:delete"], "web=80/TCP"],
  ["an unspelled delete of a lone UDP entry", "Service", "log=514/UDP web=80", ["514,$patch:delete"], "web=80/TCP"],
  [
    "an unspelled delete that closes the number",
    "Service",
    "u=53/UDP t=53 w=80",
    ["label", "53,$patch:delete"],
    "w=80/TCP",
  ],
  [
    "a delete of a twin that is already lost",
    "Service",
    "u=53/UDP t=53",
    ["label", "53/UDP,$patch:delete"],
    "t=53/TCP",
  ],
  [
    "an edit of a twin that is already lost",
    "Service",
    "u=53/UDP t=53",
    ["label", "53/UDP,targetPort:5"],
    "u=53/UDP,targetPort:5 t=53/TCP",
  ],
  ["an unspelled patch of a lone UDP entry", "DaemonSet", "log=514/UDP", ["514,hostPort:5"], "log=514/UDP,hostPort:5"],
  [
    "an unspelled patch that names the UDP twin",
    "Service",
    "t=53/TCP u=53/UDP",
    ["u=53,targetPort:5"],
    "t=53/TCP u=53/UDP,targetPort:5",
  ],
  [
    "one entry edited twice in a patch",
    "Deployment",
    "a=80/TCP",
    ["b=80/TCP 80/TCP,hostPort:1"],
    "b=80/TCP,hostPort:1",
  ],
  [
    "an edit of the first alias by name",
    "Deployment",
    "a=80 b=80",
    ["a=80,hostPort:1"],
    "a=80/TCP,hostPort:1 b=80/TCP",
  ],
  ["the first alias removed by index", "Deployment", "a=80 b=80", [remove(0), "label"], "b=80/TCP"],
  [
    "an index written against kustomize's order",
    "Service",
    "web=80 debug=5",
    ["5,targetPort:6", remove(0)],
    "web=80/TCP",
  ],
  ["one of two twins renumbered", "Service", "t=53/TCP u=53/UDP", ["u=54/UDP"], "t=53/TCP u=54/UDP"],
  ["a renumbering in two patches", "Service", "web=80,targetPort:8", ["web=81", "web=82"], "web=82/TCP,targetPort:8"],
  [
    "an entry appended after the loss",
    "Service",
    "u=53/UDP t=53",
    ["label", append({ name: "w", port: 80 })],
    "u=53/UDP t=53/TCP w=80/TCP",
  ],
];

const ALL = [...BOTH, ...SIGHT_ONLY];

/** Listed in a Component, the function cannot see the patches. */
const BLIND_PAIR = { components: ["record", "patches", "restore"] };
const LINE = { transformers: ["restore.yaml"] };

function treeOf(cases, more = {}) {
  const patches = cases.flatMap(([, kind, , own], i) => own.map((patch) => patchOf(kind, `r${i}`, patch)));
  return tree({
    "base.yaml": cases.map(([, kind, base], i) => resource(kind, base, { name: `r${i}` })),
    "kustomization.yaml": { resources: ["base.yaml"], ...(more !== BLIND_PAIR && { patches }), ...more },
    "patches/kustomization.yaml": component({ patches }),
    "restore/kustomization.yaml": component({ transformers: ["restore.yaml"] }),
    "restore/restore.yaml": pairFiles()["restore.yaml"],
    ...pairFiles(),
  });
}

describe.each([
  ["the pair, blind", BOTH, () => kustomize(...PLUGINS, treeOf(BOTH, BLIND_PAIR))],
  ["the pair", ALL, () => kustomize(...PLUGINS, treeOf(ALL, WITH_PAIR))],
  ["the line", ALL, () => kustomize(...PLUGINS, treeOf(ALL, LINE))],
  ["build", ALL, () => portmendBuild(treeOf(ALL))],
  ["build, on a tree that has the pair", ALL, () => portmendBuild(...PLUGINS, treeOf(ALL, WITH_PAIR))],
])("%s", (_, cases, build) => {
  const reply = build();

  test.each(cases.map(([name, , , , wanted], i) => [name, wanted, i]))("%s", (_, wanted, i) => {
    expect(unordered(portsOf(byName(reply)[`r${i}`]))).toBe(unordered(wanted));
  });

  test("leaves no mark and no doubt", () => {
    expect(reply.stdout).not.toContain("portmend");
    expect(reply.stderr).not.toContain("[unsure-list]");
  });
});

test("build also rescues what a record and a restore that cannot see the patches miss", () => {
  const cases = SIGHT_ONLY.filter(([name]) => !name.includes("renumber"));
  const built = byName(portmendBuild(...PLUGINS, treeOf(cases, BLIND_PAIR)));
  expect(cases.map((_, i) => unordered(portsOf(built[`r${i}`])))).toEqual(cases.map((row) => unordered(row[4])));
});

test("kustomize does to each list what the replay's own tests say", () => {
  const stages = HISTORIES.flatMap(([name, kind, base, steps]) =>
    steps.map(([, result], i) => [name, kind, base, steps.slice(0, i + 1).map(([patch]) => patch), result]),
  );
  const built = byName(kustomize(treeOf(stages)));
  expect(stages.map(([name], i) => [name, portsOf(built[`r${i}`])])).toEqual(stages.map((row) => [row[0], row[4]]));
});

test.each([
  ["a position after a merge that went wrong", "Service", "w=80 u=53/UDP t=53", ["label", remove(1)], "w=80/TCP"],
  ["a twin that would leave a Service's port unnamed", "Service", "443", ["quic=443/UDP"], "443/TCP"],
  [
    "aliases that would bind one host port",
    "Deployment",
    "a=80,hostPort:1 b=80,hostPort:1",
    ["label"],
    "b=80/TCP,hostPort:1",
  ],
  ["a patch entry with no number", "Service", "web=80", [[{ name: "web", targetPort: 8 }]], "web=80/TCP"],
])("kustomize's list is left unrepaired, with a warning, for %s", (...row) => {
  const reply = portmendBuild(treeOf([row]));
  expect(portsOf(byName(reply).r0)).toBe(row[4]);
  expect(reply.stderr).toMatch(/^portmend: warning: .*\[unsure-list\]\n$/);
});
