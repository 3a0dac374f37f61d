// Random changes through `portmend apply`, over older damage and hand edits, on a real API server.
import fc from "fast-check";
import { afterAll, beforeAll, expect, test } from "vitest";
import { startApiServer } from "../../support/apiserver.ts";
import { forHistories } from "../../support/changes.ts";
import { deployer, nameOf } from "../../support/deployers.ts";
import { dump, holderOf, notation } from "../../support/manifests.ts";
import { count, SEED, succeeded } from "../../support/run.ts";

let cluster = null;
beforeAll(async () => {
  cluster = await startApiServer();
});
afterAll(() => cluster?.stop());

const keyOf = ({ port, containerPort, protocol = "TCP" }) => `${port ?? containerPort}/${protocol}`;
const entriesOf = (doc) => holderOf(doc).ports ?? [];
const storyOf = (...docs) => docs.map((doc) => `${doc.kind} ${notation(entriesOf(doc))}`).join("\n");
const LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration";

/** What someone else does to a list, given its path, the field of its numbers and its first entry. */
const EDITS = {
  none: () => [],
  "another entry": (path, field) => [{ op: "add", path: `${path}/0`, value: { name: "mesh", [field]: 15_000 } }],
  "another twin": (path, field, first) => [
    { op: "add", path: `${path}/-`, value: { name: "mesh", [field]: first[field], protocol: "SCTP" } },
  ],
  moved: (path, field) => [{ op: "replace", path: `${path}/0/${field}`, value: 15_001 }],
  flipped: (path, _, first) => [
    { op: "replace", path: `${path}/0/protocol`, value: first.protocol === "UDP" ? "TCP" : "UDP" },
  ],
  closed: (path) => [{ op: "remove", path: `${path}/0` }],
};

/** Edits only an entry that the next manifest names, since any other entry would rightly stay as a hand edit. */
async function editByHand(team, docs) {
  const edits = fc.sample(fc.constantFrom(...Object.values(EDITS)), { seed: SEED, numRuns: 997 });
  for (const [i, live] of team.live(docs).entries()) {
    const [first] = entriesOf(live);
    if (!entriesOf(docs[i]).some(({ name }) => name === first?.name)) continue;
    const [path, field] =
      live.kind === "Service" ? ["/spec/ports", "port"] : ["/spec/template/spec/containers/0/ports", "containerPort"];
    // The server rejects some edits, such as the removal of a Service's only port.
    await team.edit(live, edits[Number(nameOf(live).match(/\d+/)) % edits.length](path, field, first));
  }
}

/** The three-way merge by key: an entry or a field stays unless `earlier` had it, or its name is now another's. */
function expectApplied(doc, before, after, earlier) {
  const story = storyOf(earlier, before, doc, after);
  const byName = (list) => new Map(entriesOf(list).map((entry) => [entry.name, entry]));
  const [stated, live] = [byName(doc), byName(after)];
  for (const [name, entry] of stated) expect(live.get(name), story).toMatchObject({ protocol: "TCP", ...entry });
  const keysIn = (list) => new Set(entriesOf(list).map(keyOf));
  const isUnknown = (entry) => !keysIn(earlier).has(keyOf(entry)) && !keysIn(doc).has(keyOf(entry));
  const isSame = (a, b) => a.name === b.name && keyOf(a) === keyOf(b);
  for (const entry of entriesOf(after).filter(({ name }) => !stated.has(name))) {
    const wasLive = entriesOf(before).some((was) => isSame(was, entry));
    expect([wasLive, entriesOf(earlier).some((was) => isSame(was, entry))], story).toEqual([true, false]);
  }
  const hostPorts = new Set(entriesOf(doc).map(({ hostPort }) => hostPort ?? 0));
  for (const was of entriesOf(before).filter(isUnknown)) {
    if (!stated.has(was.name) && !hostPorts.has(was.hostPort)) expect(live.get(was.name), story).toEqual(was);
  }
  for (const was of entriesOf(earlier).filter(({ name }) => stated.has(name))) {
    const dropped = ["hostPort", "targetPort"].filter((field) => was[field] && !stated.get(was.name)[field]);
    for (const field of dropped) expect(live.get(was.name)[field], story).not.toBe(was[field]);
  }
  expect(holderOf(after).image, story).toBe(holderOf(doc).image);
  expect(after.metadata.uid).toBe(before.metadata.uid);
  expect(after.metadata.generation ?? 0, story).toBeLessThanOrEqual((before.metadata.generation ?? 0) + 1);
  for (const was of entriesOf(before)) {
    const now = entriesOf(after).find((entry) => keyOf(entry) === keyOf(was));
    if (now) expect(now.nodePort, story).toBe(was.nodePort);
  }
}

function withPorts(doc, ports) {
  const copy = structuredClone(doc);
  holderOf(copy).ports = ports;
  return copy;
}

function withImage(doc, image) {
  const copy = structuredClone(doc);
  if (doc.kind !== "Service") holderOf(copy).image = image;
  return copy;
}

const specsOf = (objects) => objects.map(({ spec, metadata }) => [metadata.name, metadata.generation, spec]);

test("client-side, each list is merged by key, and a plain apply then changes nothing", async () => {
  let written = 0;
  await forHistories(count(40), async (versions) => {
    const team = deployer(cluster, "kubectl");
    // Empty values are sent with every apply, and apply.test.ts has that case.
    const [first, second, third] = JSON.parse(JSON.stringify(versions, (_, value) => value ?? undefined));
    const [created, applied] = [0, 1].map((half) => first.filter((_, i) => (i % 4 === 0) === (half === 0)));
    succeeded(team.kubectl("create -f -", dump(...created)));
    if (applied.length > 0) team.deploy(applied);
    team.attempt(second);
    const docs = third.map((doc) => withImage(doc, "app:2"));
    await editByHand(team, docs);

    const before = team.live(docs, "--show-managed-fields");
    const reply = team.portmend("apply --openapi-patch=false", docs);
    succeeded(reply);
    written += reply.stderr.split("so portmend put its ports right").length - 1;
    const after = team.live(docs);
    for (const [i, doc] of docs.entries()) {
      const annotation = before[i].metadata.annotations?.[LAST_APPLIED];
      expectApplied(doc, before[i], after[i], annotation ? JSON.parse(annotation) : withPorts(doc, []));
    }
    team.deploy(docs);
    expect(specsOf(team.live(docs))).toEqual(specsOf(after));
  });
  expect(written).toBeGreaterThan(0);
});

test("server-side, check --live foresees each rejection, and apply gets the change through", async () => {
  let rejections = 0;
  await forHistories(count(40), async (versions) => {
    const team = deployer(cluster, "kubectl");
    const hasNoAliases = (doc) => new Set(entriesOf(doc).map(keyOf)).size === entriesOf(doc).length;
    const plain = JSON.parse(JSON.stringify(versions, (_, value) => value ?? undefined));
    const [first, second] = plain.map((batch) => batch.filter((_, i) => hasNoAliases(plain[1][i])));
    if (first.length === 0) return;
    // Some objects are switched to server-side apply together with the change.
    const isSwitched = (doc, i) => i % 3 === 0 || !hasNoAliases(doc);
    const [switched, others] = [true, false].map((way) => first.filter((doc, i) => isSwitched(doc, i) === way));
    team.deploy(switched);
    if (others.length > 0) team.deploy(others, "server");
    const docs = second.map((doc) => withImage(doc, "app:2"));
    await editByHand(team, docs);

    const before = team.live(docs, "--show-managed-fields");
    const results = JSON.parse(team.portmend("check --live --apply-with server --format json", docs).stdout);
    const foreseen = results.filter(({ tags }) => tags.rule === "apply-damage").map((one) => one.resourceRef.name);
    const { stdout } = team.kubectl("apply --server-side --force-conflicts --dry-run=server -f -", dump(...docs));
    const rejected = docs.map(nameOf).filter((name) => !stdout.includes(`/${name} `));
    for (const [i, doc] of docs.entries()) {
      expect(foreseen.includes(nameOf(doc)), storyOf(before[i], doc)).toBe(rejected.includes(nameOf(doc)));
    }
    rejections += rejected.length;

    succeeded(team.portmend("apply --server-side --force-conflicts", docs));
    const after = team.live(docs);
    for (const [i, doc] of docs.entries()) {
      // kubectl itself changes an object twice when it switches it to server-side apply.
      const generation = isSwitched(first[i], i) ? after[i].metadata.generation : before[i].metadata.generation;
      expectApplied(doc, { ...before[i], metadata: { ...before[i].metadata, generation } }, after[i], first[i]);
    }
    team.deploy(docs, "server");
    expect(specsOf(team.live(docs))).toEqual(specsOf(after));
  });
  expect(rejections).toBeGreaterThan(0);
});
