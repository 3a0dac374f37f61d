import { expect, test } from "vitest";
import { mergeLists } from "../../src/kpt/merge.ts";
import { notation, ports } from "../support/manifests.ts";

function merged(kind, base, upstream, local) {
  const list = (text) => ports(text, kind).map((entry) => ({ entry, comments: {} }));
  const lists = { base: list(base), upstream: list(upstream), local: list(local) };
  const { entries, findings } = mergeLists(lists, kind === "Service");
  return [notation(entries.map(({ entry }) => entry)), findings.map(({ message }) => message).join("\n")];
}

test.each([
  [
    "each side edits a twin",
    "u=53/UDP t=53",
    "u=53/UDP t=53,targetPort:1",
    "u=53/UDP,nodePort:2 t=53",
    "u=53/UDP,nodePort:2 t=53,targetPort:1",
  ],
  [
    "an explicit TCP is no change",
    "a=80 b=81/TCP",
    "a=80,targetPort:1 b=81",
    "a=80/TCP b=81/TCP",
    "a=80/TCP,targetPort:1 b=81/TCP",
  ],
  ["an explicit TCP does not keep a removed entry", "a=80 b=81", "b=81", "a=80/TCP b=81", "b=81"],
  [
    "a renumbered entry is followed by its name",
    "a=80 b=81",
    "a=81 b=80",
    "a=80,nodePort:2 b=81",
    "a=81,nodePort:2 b=80",
  ],
  ["a locally renumbered entry is followed too", "a=80", "a=80,targetPort:1", "a=8080", "a=8080,targetPort:1"],
  ["a Service's only entry needs no name", "80", "8080", "80,nodePort:2", "8080,nodePort:2"],
  [
    "twins that pass a name on keep their keys",
    "dns=53/UDP t=53",
    "u=53/UDP dns=53",
    "dns=53/UDP,nodePort:2 t=53",
    "u=53/UDP,nodePort:2 dns=53",
  ],
  ["a new protocol", "a=443", "a=443/UDP", "a=443/TCP,nodePort:2", "a=443/UDP,nodePort:2"],
  ["a field that upstream removes", "a=80,targetPort:1", "a=80", "a=80,nodePort:2,targetPort:1", "a=80,nodePort:2"],
  ["new entries keep their neighbours", "a=1 c=3", "z=9 a=1 b=2 c=3", "c=3 a=1 mine=7", "z=9 c=3 a=1 b=2 mine=7"],
  ["both add the same entry", "a=1", "a=1 b=2", "a=1 b=2/TCP,nodePort:2", "a=1 b=2/TCP,nodePort:2"],
  [
    "a split TCP/UDP gets the change on both halves",
    "d=53/TCP/UDP",
    "d=54/TCP/UDP",
    "d=53/TCP d-udp=53/UDP",
    "d=54/TCP d-udp=54/UDP",
  ],
])("%s", (_, base, upstream, local, intended) => {
  expect(merged("Service", base, upstream, local)).toEqual([intended, ""]);
});

test.each([
  [
    "a=80,targetPort:1",
    "a=80,targetPort:2",
    "a=80,targetPort:3",
    "a=80,targetPort:2",
    /targetPort .* upstream's 2 wins over 3/,
  ],
  ["a=1", "a=1 theirs=2", "a=1 ours=2", "a=1 theirs=2", /name .* upstream's theirs wins over ours/],
  ["a=1 b=2", "a=1", "a=1 b=2,nodePort:9", "a=1", /upstream removed 2\/TCP \(b\)/],
  ["a=1 b=2", "a=1 b=3", "a=1", "a=1", /removed locally and stays out/],
  ["a=1", "a=2", "a=1 ours=2", "a=2", /number and protocol, of the local ours=2\/TCP/],
  ["a=1", "b=1", "a=1 b=2", "b=1", /number and protocol, of the local b=2\/TCP/],
])("from %s, upstream's %s and the local %s give %s, with a finding", (base, upstream, local, intended, line) => {
  expect(merged("Service", base, upstream, local)).toEqual([intended, expect.stringMatching(line)]);
});

test("aliases are told apart, and one that was merged away locally stays out", () => {
  expect(merged("Pod", "a=80 b=80", "a=80,hostPort:1 b=80", "a=80 b=80")).toEqual(["a=80,hostPort:1 b=80", ""]);
  expect(merged("Pod", "a=80 b=80", "a=81 b=80", "a=80")).toEqual(["a=81", ""]);
});
