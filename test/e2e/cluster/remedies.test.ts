// Walks the table of remedies. Each cell is followed on the real tool. Then another port is closed, one is renumbered,
// and the release is rolled back. Argo CD's cells are followed in test/argocd.
import { writeFileSync } from "node:fs";
import { afterAll, beforeAll, expect, test } from "vitest";
import { REMEDIES } from "../../../src/cluster/model/remedies.ts";
import { startApiServer } from "../../support/apiserver.ts";
import { deployer, speltPorts } from "../../support/deployers.ts";
import { dump, holderOf, resource, workload } from "../../support/manifests.ts";
import { exec, file, resultsOf, succeeded, tree } from "../../support/run.ts";

let cluster = null;
beforeAll(async () => {
  cluster = await startApiServer();
  succeeded(exec("kpt", ["live", "install-resource-group"], { env: cluster.env }));
});
afterAll(() => cluster?.stop());

const service = (list, spec) => resource("Service", list, { spec });
const set = (path, value) => ({ op: "add", path: `/spec/ports/${path}`, value });

/** No controller runs here, and `kpt live apply` would wait for the pods of a workload that has any. */
function replicaSet(list) {
  const doc = workload(list, { kind: "ReplicaSet" });
  return { ...doc, spec: { ...doc.spec, replicas: 0 } };
}

/** For each situation: what makes the object, its ports before and after, and what else happened to it. */
const CASES = {
  twins: { make: service, before: "t=53", after: "u=53/UDP t=53/TCP" },
  "moved name": { make: service, before: "t=53/TCP u=53/UDP", after: "t=53/TCP u=54/UDP" },
  aliases: { make: replicaSet, before: "a=80 b=80", after: "b=80" },
  "older damage": { make: service, before: "web=80", after: "web=80", edit: set("0/port", 81) },
  "hand edit": { make: service, before: "t=53 old=70", after: "t=53", isCreated: true },
  "blocked server-side": {
    make: service,
    before: "shop=7000",
    after: "shop=7000",
    edit: set("0/port", 7003),
    way: "server",
  },
  "shared nodePort": {
    make: (list) => service(list, { type: "NodePort" }),
    before: "a=53 b=53/UDP",
    after: "a=54 b=55",
  },
  immutable: { make: (list) => workload(list, { kind: "Pod" }), before: "a=80", after: "a=80 b=81" },
};
/** `portmend apply` gets a moved entry through, so kubectl's users heal only what no apply has recorded. */
const UNRECORDED = {
  make: service,
  before: "t=53/TCP u=53/UDP,targetPort:1",
  after: "t=53/TCP u=53/UDP",
  isCreated: true,
};

/** `way` is how the team deploys, until a remedy changes it. */
function teamOf(name, way) {
  const base = deployer(cluster, name === "Helm" || name === "Flux" ? "helm" : "kubectl");
  const run = (command, cwd) => succeeded(exec("sh", ["-ec", command], { env: cluster.env, cwd }));
  const team = { ...base, way, run, deploy: (doc) => base.deploy([doc], team.way) };
  if (name === "portmend") team.deploy = (doc) => succeeded(base.portmend("apply", [doc]));
  if (name !== "kpt") return team;
  const folder = tree({ Kptfile: { apiVersion: "kpt.dev/v1", kind: "Kptfile", metadata: { name: "app" } } });
  run(`kpt live init -n ${base.namespace}`, folder);
  team.deploy = (doc) => {
    writeFileSync(`${folder}/app.yaml`, dump(doc));
    const flags = team.way === "server" ? "--server-side --force-conflicts" : "";
    // A Pod never becomes ready here, so kpt ends with an error after it has applied the Pod.
    const ending = doc.kind === "Pod" ? "--reconcile-timeout=1s || true" : "";
    run(`kpt live apply -n ${base.namespace} ${flags} ${ending}`, folder);
  };
  return team;
}

function runOn(doc, team, command) {
  const object = `${doc.kind} ${doc.metadata.name} -n ${team.namespace}`;
  succeeded(team.shell(command.replace("KIND NAME", object).replace("FILE", file([doc]))));
}

let nodePort = 30010;

const HELM_SERVER_SIDE =
  /^Run `helm upgrade --server-side=true --force-conflicts` with|^First commit `serverSideApply: enabled`/;

/** For the first words of each remedy, what a user does to change the object from `from` to `to`. */
// biome-ignore format: each pattern stands beside its steps
const FOLLOW = [
  [/^Deploy with `portmend (apply[^`]*)`/, (team, _, to, [, command]) => {
    team.deploy = (doc) => succeeded(team.portmend(command, [doc]));
    team.deploy(to);
  }],
  [/^An apply keeps/, (team, _, to) => {
    team.patch(to, { op: "remove", path: "/spec/ports/1" });
    team.deploy(to);
  }],
  [/^Run `kpt live apply --server-side --force-conflicts` on the deployed/, (team, from, to) => {
    team.way = "server";
    for (const doc of [from, to]) team.deploy(doc);
    team.way = "client";
  }],
  [/^Run `kpt live apply`, and at once `([^`]*)`/, (team, _, to, [, command]) => {
    team.deploy(to);
    runOn(to, team, command);
  }],
  // helm-controller hands `serverSideApply` and `force` to Helm's upgrade and rollback, as these flags do.
  [HELM_SERVER_SIDE, (team, from, to) => {
    Object.assign(team, { way: "server", rollbackFlags: "--server-side=true --force-conflicts" });
    for (const doc of [from, to]) team.deploy(doc);
  }],
  [/^Upgrade with `--force-replace`|^Commit `force: true`/, (team, _, to) => {
    Object.assign(team, { way: "replace", rollbackFlags: "--force-replace" });
    team.deploy(to);
  }],
  [/^First run `([^`]*)`/, (team, _, to, [, command]) => {
    runOn(to, team, command);
    team.deploy(to);
  }],
  [/^State a new nodePort/, (team, _, to) => {
    holderOf(to).ports[1].nodePort = nodePort++;
    team.deploy(to);
  }],
  [/^Delete the object/, (team, _, to) => {
    succeeded(team.kubectl(`delete ${to.kind} ${to.metadata.name}`));
    team.deploy(to);
  }],
];

async function findingsOf(name, team, from, to) {
  const live = JSON.stringify(team.live([to], "--show-managed-fields")[0]);
  const asDeployed = name === "Flux" ? live.replaceAll('"manager":"helm"', '"manager":"helm-controller"') : live;
  const applyWith = team.way === "server" ? "server" : name === "portmend" ? "portmend" : "client";
  const results = await resultsOf(
    [to],
    "--against",
    file([from]),
    "--against",
    file(asDeployed),
    `--apply-with=${applyWith}`,
  );
  return results.filter(({ tags }) => tags.rule === "apply-damage").map(({ message }) => message);
}

const CELLS = REMEDIES.flatMap(({ deployers, situations, steps }) =>
  deployers.flatMap((name) => (name === "Argo CD" ? [] : situations.map((situation) => [name, situation, steps]))),
);

test.each(CELLS)("%s, %s: the change arrives, and so do the next ones", async (name, situation, steps) => {
  const usesKubectl = name === "kubectl" || name === "portmend";
  const story = usesKubectl && situation === "older damage" ? UNRECORDED : CASES[situation];
  const [from, to] = [story.before, story.after].map((list) => story.make(`${list} admin=9000 log=514`));
  const team = teamOf(story.way === "server" && usesKubectl ? "kubectl" : name, story.way ?? "client");
  // The history is from before the team took up `portmend apply`.
  const deployEarlier = usesKubectl ? (doc) => succeeded(team.attempt([doc], team.way)) : team.deploy;
  if (story.isCreated) succeeded(team.kubectl("create -f -", dump(from)));
  else deployEarlier(from);
  if (story.edit) team.patch(from, story.edit);

  const findings = await findingsOf(name, team, from, to);
  const isNothingToDo = name === "portmend" && ["twins", "moved name", "aliases"].includes(situation);
  expect(findings).toEqual(isNothingToDo ? [] : [expect.stringContaining(steps)]);

  const [pattern, follow] = FOLLOW.find(([start]) => start.test(steps));
  const expectLive = (doc, when) => expect(speltPorts(team.live([doc])[0]), when).toBe(speltPorts(doc));
  const change = (a, b) => follow(team, a, b, steps.match(pattern));
  change(from, to);
  expectLive(to, "after the steps");

  const closed = structuredClone(to);
  holderOf(closed).ports = holderOf(to).ports.filter((port) => port.name !== "admin");
  const renumbered = JSON.parse(JSON.stringify(closed).replace(":514", ":515"));
  let last = to;
  for (const [when, next] of Object.entries({ closed, renumbered })) {
    if (situation === "immutable") change(last, next);
    else team.deploy(next);
    expectLive(next, when);
    last = next;
  }

  if (team.rollbackFlags) team.run(`helm rollback app 1 -n ${team.namespace} ${team.rollbackFlags}`);
  else if (["twins", "moved name", "aliases", "immutable"].includes(situation)) change(last, from);
  else if (team.tool === "helm") team.run(`helm rollback app 2 -n ${team.namespace}`);
  else team.deploy(to);
  const isBackAtFirst = ["twins", "moved name", "aliases", "immutable"].includes(situation);
  expectLive(isBackAtFirst ? from : to, "rolled back");
});
