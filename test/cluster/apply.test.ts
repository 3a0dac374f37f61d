// The code of `portmend apply` that writes to a cluster, against a scripted API server and a fake kubectl.
import { readFileSync, symlinkSync } from "node:fs";
import { describe, expect, test, vi } from "vitest";
import { pathOfObject } from "../../src/cluster/apply/api.ts";
import { correctingClientSide } from "../../src/cluster/apply/client-side.ts";
import { readCommandLine } from "../../src/cluster/apply/command-line.ts";
import { clientSideCorrection, mergesByKey } from "../../src/cluster/apply/correction.ts";
import { correctingServerSide } from "../../src/cluster/apply/server-side.ts";
import { notation, resource, unordered } from "../support/manifests.ts";
import { BIN, exec, tree } from "../support/run.ts";

vi.mock("../../src/cluster/kubectl.ts", async (real) => ({ ...(await real()), tellUser: () => {} }));

const LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration";
const manifestOf = (list, kind = "Deployment") => resource(kind, list, { namespace: "n" });

function liveOf(earlier, list, kind = "Deployment", more = {}) {
  const annotations = earlier && { [LAST_APPLIED]: JSON.stringify(manifestOf(earlier, kind)) };
  return resource(kind, list, { namespace: "n", uid: "1", resourceVersion: "7", annotations, ...more });
}

// biome-ignore format: one case a line
test.each([
  ["an ordinary change", "w=80", "w=80/TCP", "w=81", undefined],
  ["a port and a field that no manifest had", "w=80", "w=80/TCP,hostPort:8 x=9/TCP", "w=80 a=1", undefined],
  ["a flip of the one entry on a number", "w=80/TCP", "w=80/TCP,hostIP:a", "w=80/UDP", undefined],
  ["a manifest with no ports", "t=53 u=53/UDP", "t=53/TCP u=53/UDP", undefined, undefined],
  ["a twin that is added", "t=53", "t=53/TCP", "t=53 u=53/UDP", "t=53 u=53/UDP"],
  ["a twin that is removed", "t=53 u=53/UDP", "t=53/TCP u=53/UDP", "u=53/UDP", "u=53/UDP"],
  ["a twin that an earlier apply closed", "t=53 u=53/UDP", "u=53/UDP", "t=53 u=53/UDP", "t=53 u=53/UDP"],
  ["another's twin of a port that is removed", "t=53 w=80", "t=53/TCP x=53/UDP w=80/TCP", "w=80", "w=80 x=53/UDP"],
  ["a partial manifest beside a twin", undefined, "53/TCP a=9/TCP", "53/UDP", "53/TCP 53/UDP a=9/TCP"],
  ["a port that was moved by hand", "w=80", "w=81/TCP,hostPort:8", "w=80", "w=80"],
  ["the second of two aliases", "a=80 b=80,hostPort:8", "a=80/TCP b=80/TCP,hostPort:8", "a=80 b=80", "a=80 b=80"],
])("client-side, %s", (_, earlier, list, next, wanted) => {
  const [manifest, live] = [manifestOf(next), liveOf(earlier, list)];
  const merged = clientSideCorrection(manifest, live) && mergesByKey(manifest, live)[0].entries;
  expect(merged && unordered(notation(merged))).toBe(wanted);
});

/** Answers each request with the next of `answers`, which are `[status, body]`. */
function scriptedServer(...answers) {
  const requests = [];
  async function send({ method, url, body }) {
    requests.push({ method, url, text: String(body), data: body.length > 0 ? JSON.parse(body) : undefined });
    const [status, data = {}] = answers.shift();
    return { status, headers: {}, body: Buffer.from(JSON.stringify(data)) };
  }
  return { send, requests, methods: () => requests.map(({ method }) => method).join(" ") };
}

const requestOf = (method, url, type, text = "") => ({
  method,
  url,
  headers: { "content-type": [`application/${type}`] },
  body: Buffer.from(text),
});

describe("the relay, client-side", () => {
  const manifest = manifestOf("t=53 u=53/UDP", "Service");
  const live = liveOf("t=53", "t=53/TCP,targetPort:53", "Service");
  const path = pathOfObject(manifest);

  async function applied(server, metadata = {}) {
    const relay = correctingClientSide(server.send, new Map([[path, [manifest]]]));
    const shown = JSON.parse((await relay(requestOf("GET", path, "json"))).body);
    const patch = {
      metadata: { annotations: { [LAST_APPLIED]: JSON.stringify(manifest) }, ...metadata },
      spec: manifest.spec,
    };
    const text = JSON.stringify(patch).replace('"spec":{"ports', '"spec":{"big":9223372036854775807,"ports');
    return { shown, response: await relay(requestOf("PATCH", path, "strategic-merge-patch+json", text)) };
  }

  test("hides the list from kubectl, and replaces it whole in a guarded patch that is otherwise exact", async () => {
    const server = scriptedServer([200, live], [200]);
    const { shown } = await applied(server);
    expect([shown.spec, JSON.parse(shown.metadata.annotations[LAST_APPLIED]).spec]).toEqual([{}, {}]);
    const { data, text } = server.requests[1];
    expect([data.metadata.resourceVersion, data.spec.ports[0]]).toEqual(["7", { $patch: "replace" }]);
    expect([notation(data.spec.ports.slice(1)), text]).toEqual([
      "t=53,targetPort:53 u=53/UDP",
      expect.stringContaining("9223372036854775807"),
    ]);
  });

  test("after a conflict, reads again and keeps the concurrent change", async () => {
    const changed = liveOf("t=53", "t=53/TCP,targetPort:53 x=9/TCP,targetPort:9", "Service", { resourceVersion: "8" });
    const server = scriptedServer([200, live], [409], [200, changed], [200]);
    expect((await applied(server)).response.status).toBe(200);
    const { data } = server.requests[3];
    expect([data.metadata.resourceVersion, data.spec.ports.at(-1).name]).toEqual(["8", "x"]);
  });

  test("gives up with an error that --force does not answer by deleting the object", async () => {
    const server = scriptedServer(
      [200, live],
      ...Array(5)
        .fill([[409], [200, live]])
        .flat(),
    );
    const { response } = await applied(server);
    expect([response.status, String(response.body)]).toEqual([400, expect.stringContaining("each of 5 attempts")]);
  });

  test("a conflict with the manifest's own version is kubectl's to settle", async () => {
    const server = scriptedServer([200, live], [409]);
    expect((await applied(server, { resourceVersion: "3" })).response.status).toBe(409);
    expect(server.requests[1].data.metadata.resourceVersion).toBe("3");
  });
});

describe("the relay, server-side", () => {
  const manifest = manifestOf("w=80", "Service");
  const owning = { "f:spec": { "f:ports": { 'k:{"port":81,"protocol":"TCP"}': { "f:port": {} } } } };
  const managedFields = [{ manager: "hand", operation: "Update", fieldsV1: owning }];
  const live = liveOf(undefined, "w=81/TCP,targetPort:80", "Service", { managedFields });
  const prepared = { metadata: { resourceVersion: "8" } };
  const path = pathOfObject(manifest);

  test.each([
    ["passes an apply that works", "force=true", [[200]], 200, "PATCH"],
    ["leaves another manager's port without --force-conflicts", "force=false", [[422], [200, live]], 422, "PATCH GET"],
    [
      "hands a clashing port over, and applies again",
      "force=true",
      [[422], [200, live], [200, prepared], [200]],
      200,
      "PATCH GET PATCH PATCH",
    ],
    [
      "undoes the hand-over if the apply fails",
      "force=true",
      [[422], [200, live], [200, prepared], [403], [200]],
      403,
      "PATCH GET PATCH PATCH PATCH",
    ],
    ["prepares nothing in a dry run", "force=true&dryRun=All", [[422], [200, live], [200]], 200, "PATCH GET PATCH"],
  ])("%s", async (_, query, answers, status, methods) => {
    const server = scriptedServer(...answers);
    const request = requestOf(
      "PATCH",
      `${path}?fieldManager=ci&${query}`,
      "apply-patch+yaml",
      JSON.stringify(manifest),
    );
    const response = await correctingServerSide(server.send, new Set([path]))(request);
    expect([response.status, server.methods()]).toEqual([status, methods]);
    const owners = server.requests
      .filter(({ data }) => Array.isArray(data))
      .map(({ data }) => data[0].value[0].manager);
    expect(owners).toEqual(["ci", "hand"].slice(0, Math.max(answers.length - 3, 0)));
    if (query.includes("dryRun")) expect(server.requests.at(-1).url).toContain("dryRun=All");
  });
});

test.each([
  ["-Rf dir -n=x --dry-run=server", "-Rf dir -n=x --dry-run=server"],
  ["-f a.yaml --newer value", "-f a.yaml --newer value"],
  ["-f a.yaml --dry-run server", "-f a.yaml --dry-run server"],
  ["view-last-applied service/a", "view-last-applied service/a"],
  ["a,b.yaml -n x", '--filename="a,b.yaml" --namespace=x'],
  ["--prune --all", "--prune --all --filename=-"],
  ["-f a.yaml,/dev/fd/63", "--filename=a.yaml --filename=/dev/fd/63"],
])("kubectl gets `%s` as `%s`", (typed, args) => {
  expect(readCommandLine(typed.split(" "), true).args.join(" ")).toBe(args);
});

/** A kubectl whose cluster holds the object in live.json. With --kubeconfig, its apply queries that config's server. */
const FAKE_KUBECTL = `#!${process.execPath}
const { appendFileSync, readFileSync } = require("node:fs");
const [verb, ...args] = process.argv.slice(2);
const flag = (name) => args.find((arg) => arg.startsWith("--" + name + "="))?.split("=")[1];
const read = (path) => JSON.parse(readFileSync(path, "utf8"));
const print = (data) => console.log(JSON.stringify(data, null, 4));
appendFileSync("log", [verb, ...args].join(" ") + "\\n");
if (verb === "create") print(read(flag("filename")));
if (verb === "get") print({ kind: "List", items: [read("live.json")] });
if (verb === "config") print({});
const serve = (_, response) => response.end(readFileSync("live.json"));
if (verb === "proxy") require("node:http").createServer(serve).listen(flag("unix-socket"));
if (verb === "apply" && !flag("kubeconfig")) process.exitCode = 7;
if (verb === "apply" && flag("kubeconfig")) {
  const { clusters, users } = read(flag("kubeconfig"));
  const ask = (headers) => fetch(clusters[0].cluster.server + "/api/v1/namespaces/n/services/a", { headers });
  Promise.all([ask({}), ask({ "impersonate-user": users[0].user.as })]).then(async ([stranger, own]) =>
    print([stranger.status, (await own.json()).spec]));
}
`;

describe("with a fake kubectl", () => {
  function applying(list) {
    const live = liveOf("t=53", "t=53/TCP,targetPort:53", "Service");
    const cwd = tree({
      "k.sh": FAKE_KUBECTL,
      "a.json": JSON.stringify(manifestOf(list, "Service")),
      "live.json": JSON.stringify(live),
    });
    symlinkSync("k.sh", `${cwd}/kubectl`);
    const env = { PATH: `${cwd}:${process.env.PATH}`, HOME: cwd };
    const reply = exec(BIN, ["--", "apply", "--context", "prod", "-f", "a.json"], { cwd, env });
    return { ...reply, runs: readFileSync(`${cwd}/log`, "utf8").trim().split("\n") };
  }

  test("with nothing at risk, the command runs as it was typed, and gives its exit code", () => {
    const { code, stderr, runs } = applying("t=53 w=80");
    expect([code, stderr, runs.length, runs.at(-1)]).toEqual([7, "", 3, "apply --context prod -f a.json"]);
  });

  test("with a list at risk, only the proxy gets the user's context, and the relay answers only to its secret", () => {
    const { code, stdout, runs } = applying("t=53 u=53/UDP");
    expect([code, JSON.parse(stdout)]).toEqual([0, [401, {}]]);
    expect(runs.slice(-2).map((run) => [run.split(" ")[0], run.includes("--context=prod")])).toEqual([
      ["proxy", true],
      ["apply", false],
    ]);
  });
});
