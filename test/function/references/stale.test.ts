import { describe, expect, test } from "vitest";
import { dump, load, portsOf, resourceList, workload } from "../../support/manifests.ts";
import {
  allowing,
  egress,
  ingress,
  policy,
  probed,
  service,
  TO_POD_NUMBER,
  TO_SERVICE,
  webhook,
} from "../../support/references.ts";
import { file, portmend, resultsOf } from "../../support/run.ts";
import { withSecond } from "../../support/verdicts.ts";

const PODS = workload("web=7000");
const RENUMBERED = "web=7100 web=7000";

const restore = (originals, ...docs) => portmend(docs, "--originals", file(originals));
const severitiesIn = ({ stderr }) =>
  Array.from(stderr.matchAll(/^portmend: (\w+):.*\[stale-reference\]$/gm), ([, severity]) => severity);
const stale = async (...args) => severitiesIn(await restore(...args));

describe.each([
  ...Object.entries(TO_SERVICE).map(([name, referring]) => [name, service, (port) => [referring(port)]]),
  ...Object.entries(TO_POD_NUMBER).map(([name, referring]) => [name, workload, referring]),
])("%s", (_, owner, referring) => {
  test("stops a renumbering, unless the reference moved too", async () => {
    const refused = await restore(owner("web=7000"), owner(RENUMBERED), ...referring(7000));
    expect([refused.code, refused.stdout, refused.stderr.split("\n").length, severitiesIn(refused)]).toEqual([
      1,
      "",
      2,
      ["error"],
    ]);
    const moved = await restore(owner("web=7000"), owner(RENUMBERED), ...referring(7100));
    expect(portsOf(load(moved.stdout)[0])).toBe("web=7100/TCP");
  });

  test.each(["web=7100", "web=7100 other=1"])("gets a warning where a patch itself left %s", async (list) => {
    const docs = [owner(list), ...referring(7000)];
    const reply = await restore(owner("web=7000"), ...docs);
    expect([reply.code, severitiesIn(reply)]).toEqual([0, ["warning"]]);
    const results = await resultsOf(docs, "--originals", file(owner("web=7000")));
    expect(results.filter(({ severity }) => severity !== "info")).toMatchObject([
      { severity: "warning", tags: { rule: "stale-reference" } },
    ]);
  });
});

const second = (list) => workload(list, { name: "b", labels: { app: "web" } });
const everyPod = policy({ podSelector: {}, ingress: [{ ports: [{ port: 7000 }] }] });

// biome-ignore format: a compact table of cases
test.each([
  ["a probe", [probed(RENUMBERED, 7000)], ["error"]],
  ["a probe of a port that was removed", [probed(undefined, 7000)], ["warning"]],
  ["a probe by name", [probed(RENUMBERED, "web")], []],
  ["a number that another container has taken", [withSecond(RENUMBERED, "proxy=7000"), service("7000")], []],
  ["a number that became a placeholder", [probed("web=${PORT}", 7000)], []],
  ["a Service, though its other pods keep the number",
    [workload(RENUMBERED), second("7000"), service("7000")], ["error"]],
  ["a Service for other pods", [workload(RENUMBERED), service("7000", { spec: { selector: { app: "b" } } })], []],
  ["a Service on another protocol", [workload(RENUMBERED), service("7000/UDP")], []],
  ["a policy for every pod", [workload(RENUMBERED), everyPod], ["error"]],
  ["a policy for every pod, where the port was only removed", [workload(), everyPod], []],
  ["a policy that other pods still need", [workload(), second("7000"), allowing({ port: 7000 })], []],
  ["a policy with both numbers", [workload(RENUMBERED), allowing({ port: 7000 }, { port: 7100 })], []],
  ["a range that the port leaves", [workload(RENUMBERED), allowing({ port: 6900, endPort: 7050 })], ["error"]],
  ["a range that the port stays in", [workload(RENUMBERED), allowing({ port: 7000, endPort: 7100 })], []],
  ["an egress to anywhere",
    [workload(RENUMBERED), egress(undefined, 7000), egress([{ ipBlock: { cidr: "0.0.0.0/0" } }], 7000)], []],
])("%s", async (_, docs, wanted) => {
  expect(await stale(PODS, ...docs)).toEqual(wanted);
});

test("a webhook's default counts", async () => {
  expect(await stale(service("web=443"), service("web=8443 web=443"), webhook())).toEqual(["error"]);
});

test("a Service may be renumbered along with its pods", async () => {
  const { stdout, stderr } = await restore([PODS, service("web=7000")], workload(RENUMBERED), service(RENUMBERED));
  expect([load(stdout).map(portsOf), severitiesIn({ stderr })]).toEqual([["web=7100/TCP", "web=7100/TCP"], []]);
});

test("each reference is named at its own line, and the list's other repairs are kept", async () => {
  const originals = [PODS, service("u=53/UDP t=53/TCP web=80,targetPort:7000")];
  const items = [probed(RENUMBERED, 7000), service("t=53/TCP web=80,targetPort:7000")];
  const { code, stdout } = await portmend(resourceList(items), "--originals", file(originals));
  const [{ items: after, results }] = load(stdout);
  expect([code, ...after.map(portsOf)]).toEqual([
    1,
    "web=7100/TCP web=7000/TCP",
    "u=53/UDP t=53/TCP web=80/TCP,targetPort:7000",
  ]);
  expect(results.filter(({ severity }) => severity === "error").map(({ field }) => field.path)).toEqual([
    "spec.template.spec.containers[0].readinessProbe.tcpSocket.port",
    "spec.ports[1].targetPort",
  ]);
});

test.each([
  ["JSON", (docs) => JSON.stringify({ apiVersion: "v1", kind: "List", items: docs })],
  ["a List with CRLF", (docs) => dump({ apiVersion: "v1", kind: "List", items: docs }).replaceAll("\n", "\r\n")],
  ["quoted numbers", (docs) => dump(...docs).replace(/7\d00/g, '"$&"')],
])("each reference is found once in %s", async (_, form) => {
  const docs = [probed(RENUMBERED, 7000), service("web=81 web=80,targetPort:7000"), ingress({ number: 80 })];
  const originals = file([PODS, service("web=80,targetPort:7000")]);
  expect(severitiesIn(await portmend(form(docs), "--originals", originals))).toEqual(["error", "error", "error"]);
});

test("a twin that a merge lost is not blamed on the reference to it", async () => {
  const results = await resultsOf(
    [workload("t=53/TCP"), service("53/UDP")],
    "--originals",
    file(workload("u=53/UDP t=53/TCP")),
  );
  expect(results.map(({ tags }) => tags.rule)).toEqual(["lost-port"]);
});
