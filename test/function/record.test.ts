import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { holderOf, load, ports, portsOf, resource, UNDER_KUSTOMIZE } from "../support/manifests.ts";
import { docsAfter, file, portmend, ROOT, succeeded, textAfter } from "../support/run.ts";

/** Gives a resource each of `lists` in turn. Runs `record` after each list, but `restore` after the last. */
async function history(kind, annotations, lists, ...flags) {
  let doc = resource(kind, undefined, { annotations });
  for (const [i, list] of lists.entries()) {
    holderOf(doc).ports = ports(list, kind);
    if (i < lists.length - 1) [doc] = await docsAfter(doc, "record");
  }
  const reply = await portmend(doc, ...flags);
  return { ports: portsOf(load(succeeded(reply))[0]), stderr: reply.stderr };
}

test("only inside kustomize is TCP spelt out, and only after a twin", async () => {
  const list = "a=1 b=1/UDP c=2/UDP d=2 e=3";
  expect(portsOf((await docsAfter(resource("Service", list), "record"))[0])).toBe(list);
  expect(portsOf((await docsAfter(resource("Service", list, { annotations: UNDER_KUSTOMIZE }), "record"))[0])).toBe(
    "a=1 b=1/UDP c=2/UDP d=2/TCP e=3",
  );
});

test("after a record inside kustomize, a missing twin stays out whatever lists it", async () => {
  const originals = file(resource("Service", "u=53/UDP t=53"));
  for (const flags of [[], ["--originals", originals]]) {
    const result = await history("Service", UNDER_KUSTOMIZE, ["u=53/UDP t=53", "t=53/TCP"], ...flags);
    expect(result).toEqual({
      ports: "t=53/TCP",
      stderr: expect.stringContaining("53/UDP (u) was removed on purpose after the list was recorded"),
    });
  }
});

// biome-ignore format: a compact table of cases
test.each([
  ["aliases return when the last survives", "Deployment", ["a=80 b=80 c=80", "c=80"], "a=80/TCP b=80/TCP c=80/TCP"],
  ["aliases stay out when an earlier alias survives",
    "Deployment", ["a=80 b=80 c=80", "a=80 c=80"], "a=80/TCP c=80/TCP"],
  ["the last alias stays out when it is gone", "Deployment", ["a=80 b=80", "a=80"], "a=80/TCP"],
  ["a replaced entry is not taken for a lost twin", "Service", ["tls=443/TCP", "quic=443/UDP"], "quic=443/UDP"],
  ["a twin's name on a bare entry reopens no UDP", "Service", ["dns=53/UDP tcp=53/TCP", "dns=53"], "dns=53/TCP"],
  ["restated twins get their protocols back", "Rollout", ["u=53/UDP t=53/TCP", "u=53 t=53"], "u=53/UDP t=53/TCP"],
  ["a second record keeps what the first saw", "Deployment", ["a=80 b=80", "b=80", "b=80"], "a=80/TCP b=80/TCP"],
  ["a second record adds what is new",
    "Deployment", ["a=80 b=80", "b=80 c=81 d=81", "b=80 d=81"], "a=80/TCP b=80/TCP c=81/TCP d=81/TCP"],
  ["a second record keeps an edit",
    "Deployment", ["a=80 b=80", "a=80,hostPort:1 b=80", "b=80"], "a=80/TCP,hostPort:1 b=80/TCP"],
  ["a second record does not hide a renumbering", "Service", ["w=80", "w=81 w=80", "w=81 w=80"], "w=81/TCP"],
])("inside kustomize, %s", async (_, kind, lists, wanted) => {
  expect((await history(kind, UNDER_KUSTOMIZE, lists)).ports).toBe(wanted);
});

test("restore removes the record from an ignored resource, and from a kind that it does not know", async () => {
  const [recorded] = await docsAfter(resource("Service", "t=53"), "record");
  const annotations = { ...recorded.metadata.annotations, "portmend.dev/ignore": "true" };
  const [ignored, unknown] = await docsAfter([
    { ...recorded, metadata: { annotations } },
    { ...recorded, kind: "Widget" },
  ]);
  expect([ignored.metadata, unknown.metadata]).toEqual([
    { annotations: { "portmend.dev/ignore": "true" } },
    { name: "a" },
  ]);
  expect([ignored.spec, unknown.spec]).toEqual([recorded.spec, recorded.spec]);
});

test("a list too long for an annotation is recorded by its shared numbers, or refused", async () => {
  const many = (protocol) =>
    Array.from({ length: 8000 }, (_, i) => `${protocol}-port-${i}=${i + 100}/${protocol}`).join(" ");
  const recorded = await textAfter(resource("Service", `u=53/UDP t=53 ${many("UDP")}`), "record");
  expect(/portmend.dev\/recorded: (.*)/.exec(recorded)[1].match(/"name"/g)).toHaveLength(2);
  expect(await portmend(resource("Service", `${many("TCP")} ${many("UDP")}`), "record")).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("256 KiB"),
  });
});

test("a record in format 1 is still read in full", async () => {
  const [service, deployment] = await docsAfter(readFileSync(`${ROOT}/test/fixtures/record-v1.yaml`));
  expect(portsOf(service)).toBe("dns=53/UDP,targetPort:5353 dns-tcp=53/TCP");
  expect(portsOf(deployment)).toBe("http=8080/TCP metrics=8080/TCP gossip=7946/TCP");
});
