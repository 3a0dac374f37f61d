// The model of client-side apply, and the steps that its findings give, against kubectl, Helm and a real API server.
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { mergeThreeWay } from "../../src/apply/three-way.ts";
import { startApiServer } from "../support/apiserver.ts";
import { forHistories } from "../support/changes.ts";
import { deployer, nameOf, spelt, speltPorts, TOOLS } from "../support/deployers.ts";
import { dump, holderOf, notation, resource, workload } from "../support/manifests.ts";
import { count, file, resultsOf, succeeded, textAfter } from "../support/run.ts";

let cluster = null;
beforeAll(async () => {
  cluster = await startApiServer();
});
afterAll(() => cluster?.stop());

const service = (list, spec) => resource("Service", list, { spec });
const named = (doc, name) => ({ ...doc, metadata: { name } });

/** The message of each object's finding, by name. */
async function foreseen(docs, ...deployed) {
  const results = await resultsOf(docs, ...deployed.flatMap((one) => ["--against", file(one)]));
  const damage = results.filter(({ tags }) => tags.rule === "apply-damage");
  return new Map(damage.map(({ resourceRef, message }) => [resourceRef.name, message]));
}

const STEPS = {
  "server-side, unchanged": (team, earlier, docs) => {
    team.deploy(earlier, "server");
    team.deploy(docs, "server");
  },
  "heal --reopen --originals": async (team, _, docs) => {
    succeeded(team.shell(await textAfter(team.live(docs), "heal", "--reopen", "--originals", file(docs))));
    team.deploy(docs);
  },
  "Replace the object": (team, _, docs) => team.deploy(docs, "replace"),
};

const set = (path, value) => ({ op: "add", path: `/spec/ports/${path}`, value });

/** By the steps that they need: a name, the earlier manifest, the next, and any hand edit between them. */
// biome-ignore format: one case a line
const CHANGES = {
  "server-side, unchanged": [
    ["repaired-service", service("t=53"), service("u=53/UDP t=53/TCP")],
    ["repaired-workload", workload("t=53"), workload("u=53/UDP t=53/TCP")],
    ["twin-out-beside-foreign-entry", service("t=53/TCP u=53/UDP"), service("t=53/TCP"), set("-", { name: "x", port: 9 })],
  ],
  "heal --reopen --originals": [
    ["repaired-alias", workload("b=80"), workload("a=80/TCP b=80/TCP")],
    ["number-changed-by-hand", service("web=80"), service("web=80"), set("0/port", 81)],
    ["twin-edited-by-hand", service("t=53 u=53/UDP,targetPort:1"), service("t=53 u=53/UDP,targetPort:2"), set("1/targetPort", 3)],
  ],
  "Replace the object": [["alias-out", workload("a=80 b=80"), workload("b=80")]],
};

test("kubectl removes nothing from an object that it created", async () => {
  const team = deployer(cluster, "kubectl");
  const [earlier, docs] = ["a=80 b=81", "a=80"].map((list) => [service(list)]);
  succeeded(team.kubectl("create -f -", dump(...earlier)));
  const findings = await foreseen(docs, team.live(docs), earlier);
  expect(findings.get("a")).toMatch(/would leave a=80\/TCP b=81\/TCP,.*Replace the object/);
  team.deploy(docs);
  expect(team.live(docs).map(speltPorts)).toEqual(earlier.map(speltPorts));
  team.deploy(docs, "replace");
  expect(team.live(docs).map(speltPorts)).toEqual(docs.map(speltPorts));
});

describe.each(TOOLS)("%s", (tool) => {
  test("random changes are foreseen from manifests, and then from the live objects", async () => {
    const verdicts = new Set();
    await forHistories(count(60), async (versions) => {
      const team = deployer(cluster, tool);
      let [applied] = versions;
      team.deploy(applied);
      for (const n of [1, 2]) {
        const [docs, before] = [versions[n], team.live(applied, "--show-managed-fields")];
        const deployed = n === 1 ? [applied] : [before, ...(tool === "helm" ? [applied] : [])];
        const findings = await foreseen(docs, ...deployed);
        const rejected = team.rejected(docs);
        for (const [i, after] of team.live(docs).entries()) {
          const [earlier, live, manifest] = [applied[i], before[i], docs[i]].map((doc) => holderOf(doc).ports);
          const story = [earlier, live, manifest, holderOf(after).ports].map(notation).join("\n");
          const isRight = speltPorts(after) === spelt(manifest);
          const verdict = rejected.includes(nameOf(after)) ? "be rejected" : isRight ? "right" : "leave";
          verdicts.add(verdict);
          expect(findings.get(nameOf(after))?.match(/would (be rejected|leave)/)[1] ?? "right", story).toBe(verdict);
          if (verdict !== "be rejected")
            expect(spelt(mergeThreeWay({ earlier, live, manifest })), story).toBe(speltPorts(after));
        }
        // kubectl goes by what each object last took, and Helm by the last release that went through whole.
        const isRefused = (doc) => (tool === "helm" ? rejected.length > 0 : rejected.includes(nameOf(doc)));
        applied = docs.map((doc, i) => (isRefused(doc) ? applied[i] : doc));
      }
    });
    expect(verdicts.size).toBe(3);
  });

  test("the steps of each finding get a random change through, also to an object that is damaged already", async () => {
    const followed = new Set();
    await forHistories(count(60), async (versions) => {
      const sampler = deployer(cluster, "kubectl");
      sampler.deploy(versions[0]);
      const rejected = sampler.rejected(versions[1]);
      const next = versions[2].filter((doc) => !rejected.includes(nameOf(doc)));
      if (next.length === 0) return;
      const findings = await foreseen(next, sampler.live(next, "--show-managed-fields"));

      for (const [words, follow] of Object.entries(STEPS)) {
        const isTold = (doc) => findings.get(nameOf(doc))?.includes(words);
        const [first, earlier, docs] = versions.map((batch) => batch.filter(isTold));
        if (docs.length === 0) continue;
        const team = deployer(cluster, tool);
        team.deploy(first);
        team.deploy(earlier);
        await follow(team, earlier, docs);
        expect(team.live(docs).map(speltPorts), words).toEqual(docs.map(speltPorts));
        followed.add(words);
      }
    });
    expect(followed.size).toBeGreaterThan(0);
  });

  test.each(Object.entries(CHANGES))("the steps '%s' get these changes through", async (words, changes) => {
    const team = deployer(cluster, tool);
    const [earlier, docs] = [1, 2].map((n) => changes.map((change) => named(change[n], change[0])));
    team.deploy(earlier);
    for (const [i, [, , , handEdit]] of changes.entries()) if (handEdit) team.patch(docs[i], handEdit);
    const findings = await foreseen(docs, team.live(docs, "--show-managed-fields"), earlier);
    for (const name of docs.map(nameOf)) expect(findings.get(name), name).toContain(words);

    await STEPS[words](team, earlier, docs);
    const own = () => team.live(docs).map((doc) => spelt(holderOf(doc).ports.filter(({ name }) => name !== "x")));
    expect(own()).toEqual(docs.map(speltPorts));
    team.deploy(docs);
    expect(own(), "a later client-side apply keeps them").toEqual(docs.map(speltPorts));
  });

  test("twins that move apart need a nodePort stated", async () => {
    const team = deployer(cluster, tool);
    const nodePort = tool === "helm" ? 30001 : 30002;
    const [earlier, apart, stated] = ["a=53 b=53/UDP", "a=54 b=55", `a=54 b=55,nodePort:${nodePort}`].map((list) => [
      service(list, { type: "NodePort" }),
    ]);
    team.deploy(earlier);
    expect((await foreseen(apart, earlier)).get("a")).toContain("State a new nodePort");
    expect(team.attempt(apart).stderr).toContain("duplicate nodePort");
    expect((await foreseen(stated, earlier)).size).toBe(0);
    team.deploy(stated);
  });

  test("a Pod and a Job have to be made again", async () => {
    const team = deployer(cluster, tool);
    const both = (list) => ["Pod", "Job"].map((kind) => workload(list, { kind, name: kind.toLowerCase() }));
    const [earlier, docs] = [both("a=80"), both("a=80 b=81")];
    team.deploy(earlier);
    expect((await foreseen(earlier, team.live(earlier))).size).toBe(0);
    const toDelete = expect.stringContaining("Delete the object");
    expect(Object.fromEntries(await foreseen(docs, earlier))).toEqual({ pod: toDelete, job: toDelete });
    expect(team.rejected(docs)).toEqual(["pod", "job"]);
    succeeded(team.kubectl("delete pod/pod job/job"));
    team.deploy(docs);
    expect(team.live(docs).map(speltPorts)).toEqual(docs.map(speltPorts));
  });
});
