// The replay of kustomize's steps, on histories that are written out.
import { expect, test } from "vitest";
import { portLists } from "../../src/function/ports/lists.ts";
import { matchLists } from "../../src/function/ports/match.ts";
import { POD_KINDS } from "../../src/kubernetes/kinds.ts";
import { mergeByKey } from "../../src/kustomize/replay/by-key.ts";
import { repairFromReplay } from "../../src/kustomize/replay/repair.ts";
import { replayHistory } from "../../src/kustomize/replay/replay.ts";
import { Field } from "../../src/yaml/read/resources.ts";
import { Source } from "../../src/yaml/read/source.ts";
import { HISTORIES } from "../support/histories.ts";
import { patchOf } from "../support/kustomize.ts";
import { holderOf, notation, ports, resource } from "../support/manifests.ts";

function snapshot(kind, list) {
  const doc = resource(kind, list);
  return { ...portLists(doc, POD_KINDS)[0], parent: holderOf(doc) };
}

function historyOf(kind, base, steps) {
  return steps.map(([patch, result], i) => {
    const field = new Field(new Source(`patch-${i + 1}.yaml`, patchOf(kind, "a", patch).patch).documents[0]);
    const lists = { before: snapshot(kind, steps[i - 1]?.[1] ?? base), after: snapshot(kind, result) };
    const step = { id: i + 1, place: field.place };
    if (patch.op) {
      const operations = [
        { op: patch.op, address: field.value[0].path.split("/").slice(1), value: field.at(0, "value") },
      ];
      return { ...lists, step: { ...step, type: "json", operations }, patches: [] };
    }
    const patches = portLists(field.value, POD_KINDS).map((list) => ({ step: step.id, patch: field, list }));
    return { ...lists, step: { ...step, type: "merge", patch: field }, patches };
  });
}

function repaired(kind, history, removed = []) {
  return repairFromReplay(history.at(-1).after, replayHistory(history, kind !== "Rollout"), new Set(removed));
}

const listIn = (repair) => notation(repair.ports.map(({ entry }) => entry));

test.each(HISTORIES)("%s", (_, kind, base, steps, intended, rules) => {
  const repair = repaired(kind, historyOf(kind, base, steps));
  expect([listIn(repair), repair.findings.map(({ rule }) => rule.id)]).toEqual([intended, rules]);
});

test("a run of merges under one snapshot gives what one snapshot each does", () => {
  const history = historyOf("Service", "u=53/UDP t=53", [
    ["label", "t=53"],
    ["w=80", "w=80 t=53"],
    ["53/UDP,targetPort:5", "t=53 w=80"],
  ]);
  const run = { ...history[0], after: history.at(-1).after, patches: history.flatMap(({ patches }) => patches) };
  expect([listIn(repaired("Service", [run])), listIn(repaired("Service", history))]).toEqual(
    Array(2).fill("u=53/UDP,targetPort:5 t=53 w=80"),
  );
});

test("each entry knows the original or the patch that it came from", () => {
  const history = historyOf("Service", "u=53/UDP t=53", [
    ["label", "t=53"],
    ["w=80", "w=80 t=53"],
  ]);
  expect(repaired("Service", history).ports.map(({ origin }) => origin)).toEqual([
    { type: "patch", step: 2, place: expect.objectContaining({ file: "patch-2.yaml", line: 1 }) },
    { type: "original", index: 0 },
    { type: "original", index: 1 },
  ]);
});

test("an entry that is listed as removed stays out", () => {
  expect(listIn(repaired("Service", historyOf("Service", "u=53/UDP t=53", [["label", "t=53"]]), ["u"]))).toBe("t=53");
});

// biome-ignore format: one case a line
test.each([
  ["a name picks its alias", "a=80 b=80", "a=80,hostPort:1", "a=80,hostPort:1 b=80"],
  ["no name means the last alias", "a=80 b=80", "80,hostPort:1", "a=80 b=80,hostPort:1"],
  ["one new name replaces every alias", "a=80 b=80", "c=80", "c=80"],
  ["a repeat with no other name is the same entry", "a=80", "b=81 81,hostPort:1", "a=80 b=81,hostPort:1"],
  ["a repeat with another name is an alias", "a=80", "b=81 c=81 b=81,hostPort:1", "a=80 b=81,hostPort:1 c=81"],
  ["no protocol means the number's only entry", "log=514/UDP", "514,hostPort:1", "log=514/UDP,hostPort:1"],
  ["no protocol and a new name mean a TCP twin", "log=514/UDP", "tcp=514", "log=514/UDP tcp=514"],
])("in a merge by key, %s", (_, list, patch, intended) => {
  expect(listIn(mergeByKey(snapshot("Deployment", list).ports, snapshot("Deployment", patch).ports))).toBe(intended);
});

test.each([
  ["[port=53]", "u=53/UDP,targetPort:8 t=53,targetPort:8", ["lost-port"]],
  ["0", "t=53,targetPort:8", ["unsure-list"]],
])("a replacement into entry %s of a list that has lost a twin", (selector, intended, rules) => {
  const [merge] = historyOf("Service", "u=53/UDP t=53", [["label", "t=53"]]);
  const step = { id: 2, type: "replace", addresses: [["spec", "ports", selector, "targetPort"]], place: { file: "r" } };
  const after = snapshot("Service", "t=53,targetPort:8");
  const repair = repaired("Service", [merge, { step, before: merge.after, after, patches: [] }]);
  expect([listIn(repair), repair.findings.map(({ rule }) => rule.id)]).toEqual([intended, rules]);
});

test("two lists are matched by index", () => {
  expect(matchLists(ports("u=53/UDP t=53 w=80"), ports("x=81 dns=53/TCP w=80"))).toEqual({
    pairs: [
      { before: 1, after: 1 },
      { before: 2, after: 2 },
    ],
    added: [0],
    missing: [0],
  });
});
