// `check --against`. test/e2e/cluster/model.test.ts compares the model of an apply with the real tools.
import { expect, test } from "vitest";
import { sortAsGo } from "../../src/cluster/model/go-sort.ts";
import { dump, resource, workload } from "../support/manifests.ts";
import { file, portmend, resultsOf } from "../support/run.ts";

const BOTH = "web=80/TCP tls=443/TCP quic=443/UDP";
const ONE = "web=80/TCP tls=443/TCP";
const service = (list, more) => resource("Service", list, more);

function live(applied, now, { annotations, ...more } = {}) {
  const last = applied && { "kubectl.kubernetes.io/last-applied-configuration": JSON.stringify(service(applied)) };
  const doc = service(now, { uid: "u", namespace: "n", annotations: { ...last, ...annotations }, ...more });
  doc.spec.ports = doc.spec.ports.map((entry) => ({ protocol: "TCP", targetPort: entry.port, ...entry }));
  return doc;
}

async function damage(doc, deployed, ...flags) {
  const results = await resultsOf(doc, "--against", file(deployed), ...flags);
  return results.filter(({ tags }) => tags.rule === "apply-damage");
}

const HELM = { annotations: { "meta.helm.sh/release-name": "a" } };

test.each([
  [
    "a twin taken out",
    service(BOTH),
    ONE,
    1,
    "would close 443/TCP (tls). Intended: 443/TCP (tls). Applied: none. Deploy with `portmend apply`",
  ],
  [
    "a twin added",
    service("tls=443"),
    "tls=443 quic=443/UDP",
    1,
    "would close 443/TCP (tls), and give 443/UDP (quic) the wrong name",
  ],
  [
    "an edit of the second twin",
    service("t=53 u=53/UDP"),
    "t=53 u=53/UDP,targetPort:1",
    1,
    "would give 53/TCP (t), 53/UDP (u) the wrong targetPort",
  ],
  [
    "a nodePort of the second twin",
    service("t=53 u=53/UDP", { spec: { type: "NodePort" } }),
    service("t=53 u=53/UDP,nodePort:30001", { spec: { type: "NodePort" } }),
    1,
    "would give 53/UDP (u) the wrong nodePort",
  ],
  [
    "one of the only two ports, which are twins, taken out",
    service("u=53/UDP t=53/TCP"),
    "u=53/UDP",
    0,
    "be rejected, since no port would be left",
  ],
  [
    "twins that are apart",
    service("t=53 w=80 u=53/UDP"),
    "a=53 b=80 c=53/UDP",
    0,
    "on one number that have another port between them",
  ],
  [
    "a number changed by hand",
    live("web=80", "web=81"),
    "web=80",
    0,
    "in namespace n, client-side apply would be rejected, " +
      "since 80/TCP (web), 81/TCP (web) would have the same name",
  ],
  ["a release with no earlier manifest", live(undefined, BOTH, HELM), ONE, 1, "Applied: none. Run `helm upgrade"],
  [
    "a release with an old annotation",
    [live(ONE, BOTH, HELM), service(BOTH)],
    ONE,
    1,
    "Applied: none. Run `helm upgrade",
  ],
  [
    "live objects as JSON",
    JSON.stringify({ apiVersion: "v1", kind: "List", items: [live(BOTH, BOTH)] }),
    ONE,
    1,
    "would close",
  ],
])("%s", async (_, deployed, manifest, index, message) => {
  const found = await damage(typeof manifest === "string" ? service(manifest) : manifest, deployed);
  expect(found).toMatchObject([
    { severity: "error", message: expect.stringContaining(message), field: { path: `spec.ports[${index}]` } },
  ]);
});

test.each([
  ["no change", service(BOTH), service(BOTH)],
  ["a change beside twins", service(BOTH), service(`${BOTH} stats=9090`)],
  ["a new object", service(BOTH, { name: "other" }), service(ONE)],
  ["a namesake in another namespace", service(BOTH, { namespace: "x" }), service(ONE, { namespace: "y" })],
  ["another manager's entry and field", live(BOTH, `x=9 ${BOTH},appProtocol:h3`), service(BOTH)],
  [
    "another manager's field on an entry that changes protocol",
    live("log=514", "log=514,appProtocol:syslog"),
    service("log=514/UDP"),
  ],
  ["a container's first ports", workload(undefined), workload("t=53 u=53/UDP")],
  ["a custom kind", resource("Rollout", BOTH), resource("Rollout", ONE)],
  [
    "a placeholder beside a live value",
    live("t=53 u=53/UDP", "t=53 u=53/UDP"),
    service("t=53 u=53/UDP,targetPort:${DNS}"),
  ],
  ["a TCP/UDP that is now written as it was deployed", service("d=53/TCP/UDP"), service("d=53/TCP d-udp=53/UDP")],
  ["an earlier list that the server rejects", service("t=53/TCP t=53/UDP"), service("t=53/TCP u=53/UDP")],
  [
    "a hook",
    workload("a=1", { kind: "Job" }),
    workload("a=2", { kind: "Job", annotations: { "helm.sh/hook": "pre-upgrade" } }),
  ],
  ["an ignored resource", service(BOTH), service(ONE, { annotations: { "portmend.dev/ignore": "true" } })],
  ["server-side apply", service(BOTH), service(ONE), "--apply-with=server"],
])("no finding for %s", async (_, deployed, doc, ...flags) => {
  expect(await damage(doc, deployed, ...flags)).toEqual([]);
});

test("of a long list, only the numbers that go wrong are shown", async () => {
  const others = Array.from({ length: 20 }, (_, i) => `p${i}=${1000 + i}`).join(" ");
  const [{ message }] = await damage(service(`${others} ${ONE}`), service(`${others} ${BOTH}`));
  expect(message).toContain("would close 443/TCP (tls)");
  expect(message).not.toContain("1000");
});

test.each([
  ["its last-applied annotation", live("web=80", "web=81"), 1],
  ["its earlier manifest", [live(undefined, "web=81"), service("web=80")], 1],
  ["a renumbering that the deployer made itself", live("web=81", "web=81"), 0],
  ["nothing", live(undefined, "web=81"), 0],
])("without managedFields, a server-side rejection is judged by %s", async (_, deployed, howMany) => {
  expect(await damage(service("web=80"), deployed, "--apply-with=server")).toHaveLength(howMany);
});

test("the time that foreseeing and heal take grows in step with the length of a list", async () => {
  async function microseconds(numbers) {
    const list = (entry) => Array.from({ length: numbers }, (_, i) => entry(i)).join(" ");
    const both = list((i) => `u${i}=${i + 1}/UDP t${i}=${i + 1}`);
    const halved = JSON.stringify(
      live(
        both,
        list((i) => `t${i}=${i + 1},nodePort:${i + 1}`),
        { resourceVersion: "1" },
      ),
    );
    const start = process.cpuUsage();
    expect(await damage(JSON.stringify(service(both)), halved)).toHaveLength(1);
    expect((await portmend(halved, "heal")).stdout).toContain("kubectl patch");
    return process.cpuUsage(start).user;
  }
  const short = await microseconds(500);
  expect((await microseconds(5000)) / short).toBeLessThan(20);
});

test("a manifest with no namespace is tried on each object of its name", async () => {
  const namesakes = [live(ONE, ONE, { namespace: "x" }), live(BOTH, BOTH, { namespace: "y" })];
  expect(await damage(service(ONE), namesakes)).toMatchObject([{ message: expect.stringMatching(/^in namespace y/) }]);
});

test("an empty --against is an error, as from a kubectl that failed", async () => {
  expect(await portmend(service(ONE), "check", "--against", file(""))).toMatchObject({ code: 2, stdout: "" });
});

// Each order is what Go's sort.Sort gave for the keys (i * i) % modulus, as text.
test.each([
  [12, 7, "7 0 8 6 1 11 10 4 3 9 5 2"],
  [13, 7, "7 0 6 1 8 10 4 11 3 12 2 5 9"],
  [30, 1, "13 12 3 16 26 8 20 4 11 5 29 17 7 10 28 0 9 27 1 25 24 2 6 21 15 23 22 18 19 14"],
  [
    40,
    23,
    "0 23 24 22 1 9 37 14 32 17 29 6 4 19 27 8 38 15 31 5 28 18 39 16 7 30 2 21 25 35 34 12 11 33 36 13 10 3 20 26",
  ],
  [
    60,
    37,
    "37 0 36 38 1 26 11 48 51 23 14 44 30 7 33 4 41 13 24 50 42 32 5 27 " +
      "10 47 45 8 29 18 56 55 19 52 22 15 59 54 17 20 57 12 25 49 16 58 53 21 31 6 43 35 39 2 28 46 9 34 40 3",
  ],
  [
    60,
    2,
    "30 32 50 16 42 8 26 4 46 56 24 34 52 10 28 40 48 58 12 2 6 44 54 20 38 36 22 18 0 " +
      "14 43 17 33 13 47 21 3 25 5 35 59 55 37 19 1 29 39 57 31 41 27 23 51 9 45 53 7 11 49 15",
  ],
])("%i items with %i as the modulus are sorted as Go sorts them", (length, modulus, order) => {
  const items = Array.from({ length }, (_, i) => i);
  expect(sortAsGo(items, (i) => String((i * i) % modulus)).join(" ")).toBe(order);
});

test("the output of helm template gets Helm's steps, unless the user names another deployer", async () => {
  const printed = (list) => `# Source: web/templates/service.yaml\n${dump(service(list))}`;
  const against = ["--against", file(printed(BOTH))];
  const reportOf = async (...flags) => JSON.stringify(await resultsOf(printed("tls=443/TCP"), ...against, ...flags));
  expect(await reportOf()).toContain("Run `helm upgrade --server-side=true");
  expect(await reportOf("--apply-with=argocd")).not.toContain("helm upgrade");
});
