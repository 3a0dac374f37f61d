import { readFileSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { notation, resource } from "../support/manifests.ts";
import { exec, file, textAfter, tree } from "../support/run.ts";

const LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration";
const NODE_PORT = { spec: { type: "NodePort" } };

function live(kind, applied, now, { annotations, name = "a", spec, ...metadata } = {}) {
  const last = applied && { [LAST_APPLIED]: JSON.stringify(resource(kind, applied, { name })) };
  return resource(kind, now, {
    name,
    spec,
    namespace: "n",
    uid: "u",
    resourceVersion: "7",
    annotations: { ...last, ...annotations },
    ...metadata,
  });
}

/** The arguments of each kubectl command that a shell runs for the script. */
function commandsIn(script) {
  const bin = tree({ "kubectl.sh": "#!/bin/sh\nprintf '%s\\0' \"$@\" >>$ROOT/log; echo >>$ROOT/log", log: "" });
  const reply = exec("sh", ["-e"], { input: `kubectl() { ${bin}/kubectl.sh "$@"; }\n${script}`, cwd: bin });
  expect(reply).toEqual({ code: 0, stdout: "", stderr: "" });
  return readFileSync(`${bin}/log`, "utf8")
    .split("\0\n")
    .slice(0, -1)
    .map((line) => line.split("\0"));
}

const healed = async (doc, ...flags) =>
  commandsIn(await textAfter(doc, "heal", ...flags)).map((args) => notation(JSON.parse(args.at(-1)).at(-1).value));

test("a damaged object gets a comment and one guarded patch", async () => {
  const script = await textAfter(live("Deployment", "t=53 u=53/UDP", "u=53/TCP 53/UDP"), "heal");
  expect(script).toContain(
    "# Deployment n/a\n#   container app\n#   live:     u=53/TCP 53/UDP\n" +
      "#   intended: t=53/TCP u=53/UDP\n#   Assumed: ",
  );
  const [args] = commandsIn(script);
  expect(args.slice(0, -1)).toEqual([
    "patch",
    "deployment.apps",
    "a",
    "-n",
    "n",
    "--field-manager=kubectl-client-side-apply",
    "--type=json",
    "-p",
  ]);
  expect(JSON.parse(args.at(-1))).toMatchObject([
    { op: "test", path: "/metadata/uid", value: "u" },
    { op: "test", path: "/metadata/resourceVersion", value: "7" },
    { op: "replace", path: "/spec/template/spec/containers/0/ports" },
  ]);
});

test.each([
  [
    "a flipped port and its nodePort",
    "Service",
    "tls=443 quic=443/UDP",
    "tls=443/UDP,targetPort:443,nodePort:9",
    "tls=443/TCP,nodePort:9,targetPort:443 quic=443/UDP,nodePort:9,targetPort:443",
  ],
  [
    "each twin keeps its nodePort",
    "Service",
    "t=1,targetPort:2 u=1/UDP",
    "t=1/TCP,targetPort:1,nodePort:8 u=1/UDP,targetPort:2,nodePort:9",
    "t=1/TCP,nodePort:8,targetPort:2 u=1/UDP,nodePort:9,targetPort:1",
  ],
  [
    "a nodePort that a moved twin still has is not shared",
    "Service",
    "t=1 u=1/UDP",
    "x=2/TCP,nodePort:9 u=1/UDP,targetPort:1,nodePort:9",
    "t=1/TCP,targetPort:1 u=1/UDP,nodePort:9,targetPort:1 x=2/TCP,nodePort:9",
  ],
  ["a lone flipped protocol", "CronJob", "log=514/UDP", "log=514/TCP", "log=514/UDP"],
  [
    "others' entries, and edits on other numbers, stay",
    "DaemonSet",
    "t=1 u=1/UDP w=2",
    "x=3/TCP t=1/TCP s=1/SCTP w=2/TCP,hostPort:2",
    "t=1/TCP u=1/UDP w=2/TCP,hostPort:2 x=3/TCP s=1/SCTP",
  ],
  ["a lost alias", "StatefulSet", "a=1 b=1", "b=1/TCP", "a=1/TCP b=1/TCP"],
])("%s", async (_, kind, applied, now, wanted) => {
  expect(await healed(live(kind, applied, now))).toEqual([wanted]);
});

test.each([
  [
    "server defaults",
    live("Service", "t=53 u=53/UDP", "u=53/UDP,targetPort:53,nodePort:1 t=53/TCP,targetPort:53,nodePort:1"),
  ],
  [
    "the hostPort of the host's network",
    live("Pod", "t=1 u=1/UDP", "t=1/TCP,hostPort:1 u=1/UDP,hostPort:1", { spec: { hostNetwork: true } }),
  ],
  ["a twin that someone added", live("Deployment", "t=1", "t=1/TCP u=1/UDP")],
  [
    "a twin marked as removed",
    live("Deployment", "t=1 u=1/UDP", "t=1/TCP", { annotations: { "portmend.dev/removed": "u" } }),
  ],
  ["an edit to an entry that is alone on its number", live("Deployment", "t=1,hostPort:1", "t=1/TCP,hostPort:2")],
  [
    "an ignored object",
    live("Deployment", "t=1 u=1/UDP", "t=1/TCP", { annotations: { "portmend.dev/ignore": "true" } }),
  ],
  ["a controller's own object", live("Pod", undefined, "t=1/TCP", { ownerReferences: [{ controller: true }] })],
  ["an empty list", { apiVersion: "v1", kind: "List", items: [] }],
])("nothing is printed for %s", async (_, doc) => {
  expect(await textAfter(doc, "heal")).toBe("");
});

test("a twin that is gone from a custom kind was closed by hand, since an apply merges nothing there", async () => {
  const doc = live("Rollout", "t=1 u=1/UDP", "t=1/TCP");
  expect([await healed(doc), await healed(doc, "--reopen")]).toEqual([[], ["t=1/TCP u=1/UDP"]]);
});

test("a missing number is only reported, unless --reopen is given", async () => {
  const doc = live("Deployment", "w=80 t=53 u=53/UDP", "w=80/TCP");
  expect(await textAfter(doc, "heal")).toMatch(/missing: +t=53\/TCP u=53\/UDP\n.*--reopen.*\n$/);
  expect(await healed(doc, "--reopen")).toEqual(["w=80/TCP t=53/TCP u=53/UDP"]);
});

// biome-ignore format: one case a line
test.each([
  ["moved: +u=2/UDP", "t=1 u=1/UDP", "t=1/TCP u=2/UDP", "t=1/TCP u=1/UDP"],
  ["moved: +a=2/TCP", "a=1", "x=1/TCP a=2/TCP", "a=1/TCP"],
  ["edited: +t=1/TCP,hostPort:9", "t=1 u=1/UDP", "t=1/TCP,hostPort:9 u=1/UDP", "t=1/TCP u=1/UDP"],
  ["missing: +t=1/TCP", "t=1", "x=1/UDP", "t=1/TCP x=1/UDP"],
])("what may be a hand edit waits for --reopen: %s", async (row, applied, now, wanted) => {
  const doc = live("Deployment", applied, now);
  expect(await textAfter(doc, "heal")).toMatch(new RegExp(row));
  expect(await healed(doc)).toEqual([]);
  expect(await healed(doc, "--reopen")).toEqual([wanted]);
});

test("the second twin's targetPort counts as stale only if the manifest states a targetPort", async () => {
  const now = "t=1/TCP,targetPort:1 u=1/UDP,targetPort:9";
  expect(await healed(live("Service", "t=1 u=1/UDP", now))).toEqual([]);
  expect(await healed(live("Service", "t=1 u=1/UDP,targetPort:1", now))).toEqual([now.replace("9", "1")]);
});

// biome-ignore format: one case a line
test.each([
  ["a twin closed with its removed twin", "w=80 t=1/TCP u=1/UDP", "w=80 t=1/TCP", "w=80/TCP", ["w=80/TCP t=1/TCP"]],
  ["a twin that stayed open", "t=1/TCP u=1/UDP", "t=1/TCP s=1/SCTP", "s=1/SCTP u=1/UDP", ["t=1/TCP s=1/SCTP"]],
  ["a twin that was closed by hand", "t=1 u=1/UDP", "t=1 u=1/UDP w=80", "t=1/TCP w=80/TCP", []],
  ["a new number that was closed by hand", "t=1", "t=1 w=80", "t=1/TCP", []],
  ["a protocol that was changed by hand", "t=1", "t=1", "t=1/UDP", []],
  ["a twin that was healed, and then closed by hand", "t=1", "t=1 u=1/UDP s=1/SCTP", "t=1/TCP u=1/UDP", []],
])("--against, and %s", async (_, earlier, applied, now, wanted) => {
  const against = file(resource("Deployment", earlier));
  expect(await healed(live("Deployment", applied, now), "--against", against)).toEqual(wanted);
});

describe("an explanation instead of a command", () => {
  const damaged = (kind, more) => live(kind, "t=1 u=1/UDP", "t=1/TCP", more);

  test.each([
    [/Pod cannot be patched/, damaged("Pod")],
    [/Job cannot be patched/, damaged("Job")],
    [/a controller owns this object/, damaged("Deployment", { ownerReferences: [{ controller: true }] })],
    [/uid and resourceVersion/, damaged("Deployment", { uid: undefined })],
    [/uid and resourceVersion/, damaged("Deployment", { name: "--server=x" })],
    [/would reject/, live("Deployment", "t=1 u=1/UDP,hostPort:5", "t=1/TCP x=2/UDP,hostPort:5")],
    [/would reject/, live("Service", "t=1,nodePort:9 u=1/UDP", "x=2,nodePort:9 u=1/UDP,nodePort:9", NODE_PORT)],
    [/would reject/, live("Deployment", "t=1 Not_a_name=1/UDP", "t=1/TCP")],
    [/would reject/, live("Deployment", "t=1 u=1/UDP,hostPort:${PORT}", "t=1/TCP")],
    [/would reject/, live("Deployment", "t=1 u=1/UDP,hostPort:5", "t=1/TCP", { spec: { hostNetwork: true } })],
    [/--originals/, damaged("Service", { annotations: { "meta.helm.sh/release-name": "web" } })],
    [/--originals/, damaged("Service", { labels: { "kustomize.toolkit.fluxcd.io/name": "web" } })],
    [/--originals/, damaged("Service", { annotations: { "argocd.argoproj.io/tracking-id": "web" } })],
    [/--originals/, live("Service", undefined, "1/TCP")],
    [/--originals/, damaged("Service", { annotations: { [LAST_APPLIED]: "{" } })],
  ])("%s", async (explanation, doc) => {
    const script = await textAfter(doc, "heal");
    expect(script).toMatch(explanation);
    expect(commandsIn(script)).toEqual([]);
  });
});

test("--originals serves a Helm release, but not namesakes in several namespaces", async () => {
  const flags = ["--originals", file(resource("Deployment", "t=1 u=1/UDP"))];
  const release = (namespace) => live("Deployment", undefined, "t=1/TCP", { namespace });
  expect(await healed(release("a"), ...flags)).toEqual(["t=1/TCP u=1/UDP"]);
  expect(await healed([release("a"), release("b")], ...flags)).toEqual([]);
});

test("values stay text in the shell, in comments too", async () => {
  const odd = "a'; echo $(echo x) `echo y` \"\\";
  const others = { containerPort: 2, hostIP: `${odd}\necho z` };
  const managedFields = [{ manager: odd, operation: "Apply", fieldsV1: { "f:spec": { "f:selector": {} } } }];
  const doc = live("Deployment", undefined, [{ containerPort: 1 }, others], {
    name: odd,
    namespace: odd,
    managedFields,
  });
  const originals = file(resource("Deployment", "1 1/UDP", { name: odd }));
  const script = await textAfter(doc, "heal", "--reopen", "--originals", originals);
  const [args] = commandsIn(script);
  expect([args[2], args[4], args[5]]).toEqual([odd, odd, `--field-manager=${odd}`]);
  expect(JSON.parse(args.at(-1))[2].value.at(-1)).toEqual(others);
  expect(commandsIn(script.replace(/^#/gm, ":"))).toEqual(commandsIn(script));
});
