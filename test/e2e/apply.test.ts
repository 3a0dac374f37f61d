// The model of client-side apply, and the steps that its findings give, against kubectl, Helm and a real API server.
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { mergeThreeWay } from "../../src/merges/three-way.ts";
import { startApiServer } from "../support/apiserver.ts";
import { sampleHistories } from "../support/changes.ts";
import { deployer, nameOf, spelt, speltPorts, TOOLS } from "../support/deployers.ts";
import { dump, holderOf, notation, resource, workload } from "../support/manifests.ts";
import { count, file, resultsOf, succeeded, textAfter } from "../support/run.ts";

let cluster = null;
beforeAll(async () => {
  cluster = await startApiServer();
});
afterAll(() => cluster?.stop());

const version = (histories, n) => histories.map((versions) => versions[n]);
const service = (list, spec) => resource("Service", list, { spec });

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
    const team = deployer(cluster, tool);
    const histories = sampleHistories(count(60), "change");
    team.deploy(version(histories, 0));
    let applied = version(histories, 0);
    const verdicts = new Set();
    for (const n of [1, 2]) {
      const [docs, before] = [version(histories, n), team.live(applied, "--show-managed-fields")];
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
    expect(verdicts.size).toBe(3);
  });

  test("the steps of each finding get a random change through, also to an object that is damaged already", async () => {
    const sampler = deployer(cluster, "kubectl");
    const all = sampleHistories(count(60), "steps");
    sampler.deploy(version(all, 0));
    const rejected = sampler.rejected(version(all, 1));
    const histories = all.filter(([doc]) => !rejected.includes(nameOf(doc)));
    const findings = await foreseen(
      version(histories, 2),
      sampler.live(version(histories, 2), "--show-managed-fields"),
    );

    for (const [words, follow] of Object.entries(STEPS)) {
      const told = histories.filter(([doc]) => findings.get(nameOf(doc))?.includes(words));
      const [first, earlier, docs] = [0, 1, 2].map((n) => version(told, n));
      if (told.length === 0) continue;
      const team = deployer(cluster, tool);
      team.deploy(first);
      team.deploy(earlier);
      await follow(team, earlier, docs);
      expect(team.live(docs).map(speltPorts), words).toEqual(docs.map(speltPorts));
    }
    expect(findings.size).toBeGreaterThan(0);
  });

  const replace = (path, value) => ({ op: "add", path: `/spec/ports/${path}`, value });

  // biome-ignore format: one case a line
  test.each([
    ["the first rollout of a repaired Service", "server-side, unchanged", service("t=53"), service("u=53/UDP t=53/TCP")],
    ["the first rollout of a repaired workload", "server-side, unchanged", workload("t=53"), workload("u=53/UDP t=53/TCP")],
    ["a twin taken out beside another manager's entry", "server-side, unchanged", service("t=53/TCP u=53/UDP"), service("t=53/TCP"), replace("-", { name: "x", port: 9 })],
    ["the first rollout of a repaired alias", "heal --reopen --originals", workload("b=80"), workload("a=80/TCP b=80/TCP")],
    ["a number that was changed by hand", "heal --reopen --originals", service("web=80"), service("web=80"), replace("0/port", 81)],
    ["a twin that was edited by hand", "heal --reopen --originals", service("t=53 u=53/UDP,targetPort:1"), service("t=53 u=53/UDP,targetPort:2"), replace("1/targetPort", 3)],
    ["an alias taken out", "Replace the object", workload("a=80 b=80"), workload("b=80")],
  ])("%s", async (_, words, earlier, doc, handEdit) => {
    const team = deployer(cluster, tool);
    team.deploy([earlier]);
    if (handEdit) team.patch(doc, handEdit);
    const findings = await foreseen([doc], team.live([doc], "--show-managed-fields"), [earlier]);
    expect(findings.get(nameOf(doc))).toContain(words);

    await STEPS[words](team, [earlier], [doc]);
    const own = () => spelt(holderOf(team.live([doc])[0]).ports.filter(({ name }) => name !== "x"));
    expect(own()).toBe(speltPorts(doc));
    team.deploy([doc]);
    expect(own(), "a later client-side apply keeps it").toBe(speltPorts(doc));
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

  test.each(["Pod", "Job"])("a %s has to be made again", async (kind) => {
    const team = deployer(cluster, tool);
    const [earlier, docs] = ["a=80", "a=80 b=81"].map((list) => [workload(list, { kind })]);
    team.deploy(earlier);
    expect((await foreseen(earlier, team.live(earlier))).size).toBe(0);
    expect((await foreseen(docs, earlier)).get("web")).toContain("Delete the object");
    expect(team.rejected(docs)).toEqual(["web"]);
    succeeded(team.kubectl(`delete ${kind} web`));
    team.deploy(docs);
    expect(team.live(docs).map(speltPorts)).toEqual(docs.map(speltPorts));
  });
});
