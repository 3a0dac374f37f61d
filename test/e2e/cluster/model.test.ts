// The model of client-side apply against kubectl, Helm and a real API server.
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { mergeThreeWay } from "../../../src/cluster/model/three-way.ts";
import { startApiServer } from "../../support/apiserver.ts";
import { forHistories } from "../../support/changes.ts";
import { deployer, foreseen, nameOf, spelt, speltPorts, TOOLS } from "../../support/deployers.ts";
import { dump, holderOf, notation, resource } from "../../support/manifests.ts";
import { count, succeeded } from "../../support/run.ts";

let cluster = null;
beforeAll(async () => {
  cluster = await startApiServer();
});
afterAll(() => cluster?.stop());

const service = (list, spec) => resource("Service", list, { spec });

test("kubectl removes nothing from an object that it created", async () => {
  const team = deployer(cluster, "kubectl");
  const [earlier, docs] = ["a=80 b=81", "a=80"].map((list) => [service(list)]);
  succeeded(team.kubectl("create -f -", dump(...earlier)));
  const findings = await foreseen(docs, team.live(docs), earlier);
  expect(findings.get("a")).toMatch(/would leave 81\/TCP \(b\) in the list.*Remove or correct them/);
  team.deploy(docs);
  expect(team.live(docs).map(speltPorts)).toEqual(earlier.map(speltPorts));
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
          const verdict = rejected.includes(nameOf(after)) ? "be rejected" : isRight ? "right" : "wrong";
          verdicts.add(verdict);
          const message = findings.get(nameOf(after));
          expect(message?.match(/be rejected/)?.[0] ?? (message ? "wrong" : "right"), story).toBe(verdict);
          if (message) expect(message, story).toMatch(/apply would \w/);
          if (verdict !== "be rejected")
            expect(spelt(mergeThreeWay({ earlier, live, manifest })), story).toBe(speltPorts(after));
        }
        // kubectl starts from each object's last accepted manifest, and Helm from the last release that succeeded.
        const isRefused = (doc) => (tool === "helm" ? rejected.length > 0 : rejected.includes(nameOf(doc)));
        applied = docs.map((doc, i) => (isRefused(doc) ? applied[i] : doc));
      }
    });
    expect(verdicts.size).toBe(3);
  });
});
