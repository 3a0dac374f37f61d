// The steps that apply-damage gives, followed with Helm 3 and 4 over random changes and hand edits.
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { startApiServer } from "../../support/apiserver.ts";
import { forHistories } from "../../support/changes.ts";
import { deployer, foreseen, nameOf, spelt, speltPorts } from "../../support/deployers.ts";
import { holderOf, resource, workload } from "../../support/manifests.ts";
import { count, file, succeeded, textAfter } from "../../support/run.ts";

let cluster = null;
beforeAll(async () => {
  cluster = await startApiServer();
});
afterAll(() => cluster?.stop());

const service = (list, spec) => resource("Service", list, { spec });
const named = (doc, name) => ({ ...doc, metadata: { name } });

const WORDS = {
  "server-side, unchanged": /--server-side=true|ServerSideApply=true/,
  "heal first": /heal --reopen --originals/,
  replace: /--force-replace|Replace=true/,
};

const STEPS = {
  "server-side, unchanged": (team, earlier, docs) => {
    if (team.tool === "helm3") return team.deploy(docs, "replace");
    team.deploy(earlier, "server");
    team.deploy(docs, "server");
  },
  "heal first": async (team, _, docs) => {
    succeeded(team.shell(await textAfter(team.live(docs), "heal", "--reopen", "--originals", file(docs))));
    team.deploy(docs);
  },
  replace: (team, _, docs) => team.deploy(docs, "replace"),
};

const set = (path, value) => ({ op: "add", path: `/spec/ports/${path}`, value });

/** Changes by the steps that they need. A row is a name, the earlier manifest, the next manifest and any hand edit. */
const CHANGES = {
  "server-side, unchanged": [
    ["repaired-service", service("t=53"), service("u=53/UDP t=53/TCP")],
    ["repaired-workload", workload("t=53"), workload("u=53/UDP t=53/TCP")],
    [
      "twin-out-beside-foreign-entry",
      service("t=53/TCP u=53/UDP"),
      service("t=53/TCP"),
      set("-", { name: "x", port: 9 }),
    ],
  ],
  "heal first": [
    ["repaired-alias", workload("b=80"), workload("a=80/TCP b=80/TCP")],
    ["number-changed-by-hand", service("web=80"), service("web=80"), set("0/port", 81)],
    [
      "twin-edited-by-hand",
      service("t=53 u=53/UDP,targetPort:1"),
      service("t=53 u=53/UDP,targetPort:2"),
      set("1/targetPort", 3),
    ],
  ],
  replace: [["alias-out", workload("a=80 b=80"), workload("b=80")]],
};

describe.each(["helm", "helm3"])("%s", (tool) => {
  test("the steps of each finding get a random change through, also to an object that is damaged already", async () => {
    const followed = new Set();
    await forHistories(count(30), async (versions) => {
      const sampler = deployer(cluster, "argo");
      sampler.deploy(versions[0]);
      const rejected = sampler.rejected(versions[1]);
      const next = versions[2].filter((doc) => !rejected.includes(nameOf(doc)));
      if (next.length === 0) return;
      const findings = await foreseen(next, sampler.live(next, "--show-managed-fields"));

      for (const [words, follow] of Object.entries(STEPS)) {
        const isTold = (doc) => WORDS[words].test(findings.get(nameOf(doc)) ?? "");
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
    for (const name of docs.map(nameOf)) expect(findings.get(name), name).toMatch(WORDS[words]);

    await STEPS[words](team, earlier, docs);
    const own = () => team.live(docs).map((doc) => spelt(holderOf(doc).ports.filter(({ name }) => name !== "x")));
    expect(own()).toEqual(docs.map(speltPorts));
    team.deploy(docs);
    expect(own(), "a later client-side apply keeps them").toEqual(docs.map(speltPorts));
  });
});
