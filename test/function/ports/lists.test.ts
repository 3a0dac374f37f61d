// How port lists are identified, and how a resource is traced to its file.
import { readFileSync } from "node:fs";
import { win32 } from "node:path";
import { expect, test } from "vitest";
import { standInFor } from "../../../src/kustomize/trace/mirror.ts";
import { config, dump, load, notation, ports, portsOf, resource, resourceList } from "../../support/manifests.ts";
import { docsAfter, file, portmend, ROOT, resultsOf, textAfter } from "../../support/run.ts";

const pod = (list, name = "app") => ({ containers: [{ name, ports: ports(list, "Pod") }] });
const custom = (spec, annotations) => ({
  apiVersion: "example.com/v1",
  kind: "Fleet",
  metadata: { name: "x", annotations },
  spec,
});
const withPaths = (paths, more) => [
  "--config",
  file(config({ podSpecs: paths.map((path) => ({ group: "example.com", kind: "Fleet", path })), ...more })),
];
const listsOf = (specs) => Object.values(specs).map((spec) => notation(spec.containers[0].ports));

const TWO = ["spec.leader", "spec.worker"];
const DAMAGED = { leader: pod("t=53"), worker: pod("t=53") };
const TWINS = ports("u=53/UDP t=53", "Pod");

test("two pod specs with one container name keep their own records", async () => {
  const flags = withPaths(TWO);
  const [recorded] = await docsAfter(custom({ leader: pod("t=53"), worker: pod("u=53/UDP t=53") }), "record", ...flags);
  const [restored] = await docsAfter({ ...recorded, spec: DAMAGED }, ...flags);
  expect(listsOf(restored.spec)).toEqual(["t=53/TCP", "u=53/UDP t=53/TCP"]);
});

test("a pod spec in a list is known by its name, wherever a patch moves it", async () => {
  const flags = withPaths(["spec.pools.*"]);
  const pools = (...entries) => ({ pools: entries.map(([name, list]) => ({ name, ...pod(list) })) });
  const original = file(custom(pools(["a", "u=53/UDP t=53"], ["b", "t=53"])));
  const [restored] = await docsAfter(custom(pools(["b", "t=53"], ["a", "t=53"])), "--originals", original, ...flags);
  expect(listsOf(restored.spec.pools)).toEqual(["t=53/TCP", "u=53/UDP t=53/TCP"]);
});

test("a version 1 record applies only to the list that it recorded", async () => {
  const record = JSON.stringify({
    version: 1,
    layers: [{ inKustomize: false, lists: [{ container: "app", ports: TWINS }] }],
  });
  const [restored] = await docsAfter(custom(DAMAGED, { "portmend.dev/recorded": record }), ...withPaths(TWO));
  expect(listsOf(restored.spec)).toEqual(["t=53/TCP", "u=53/UDP t=53/TCP"]);
});

test("a record in format 2 is read in full", async () => {
  const [service, deployment] = await docsAfter(readFileSync(`${ROOT}/test/fixtures/record-v2.yaml`));
  expect([portsOf(service), portsOf(deployment)]).toEqual([
    "dns=53/UDP dns-tcp=53/TCP",
    "http=8080/TCP metrics=8080/TCP",
  ]);
});

test.each([
  ["app", ["t=53/TCP", "t=53/TCP"], "several containers"],
  ["spec.leader/app", ["u=53/UDP t=53/TCP", "t=53/TCP"], "[lost-port]"],
])("originals written for the container %s", async (container, wanted, says) => {
  const inConfig = withPaths(TWO, { originals: [{ kind: "Fleet", name: "x", container, ports: TWINS }] });
  const annotated = custom(DAMAGED, { "portmend.dev/ports": dump({ [container]: TWINS }) });
  for (const reply of [await portmend(custom(DAMAGED), ...inConfig), await portmend(annotated, ...withPaths(TWO))]) {
    expect([listsOf(load(reply.stdout)[0].spec), reply.stderr]).toEqual([wanted, expect.stringContaining(says)]);
  }
});

test.each([
  [
    "operators.coreos.com/v1alpha1",
    "ClusterServiceVersion",
    { install: { spec: { deployments: [{ spec: { template: { spec: pod("1") } } }] } } },
  ],
  ["kubeflow.org/v2beta1", "MPIJob", { mpiReplicaSpecs: { Worker: { template: { spec: pod("1") } } } }],
])("%s %s holds pod specs", async (apiVersion, kind, spec) => {
  expect(await textAfter({ apiVersion, kind, metadata: { name: "x" }, spec })).toContain("protocol: TCP");
});

test("a path that a resource of its kind lacks gets a warning", async () => {
  const { stderr } = await portmend(custom({ leader: pod("1") }), ...withPaths(["spec.leader", "spec.pools.*.pod"]));
  expect(stderr).toMatch(/^portmend: warning: .*spec\.pools\.\*\.pod.*\[unmatched-pod-spec\]\n$/);
});

test("a path annotation names the file only in a host's ResourceList", async () => {
  const service = resource("Service", "70000/TCP", { annotations: { "config.kubernetes.io/path": "old.yaml" } });
  expect((await resultsOf(service))[0].file.path).toMatch(/in\.yaml$/);
  const { stdout } = await portmend(resourceList([service], config({ mode: "check" })));
  expect(load(stdout)[0].results[0].file.path).toBe("old.yaml");
});

test("a key written twice gets one warning, from restore and from check", async () => {
  const text = "apiVersion: v1\nkind: Service\nspec:\n  ports: [{port: 80}]\n  ports: [{port: 81}]\n";
  const { stdout, stderr } = await portmend(text);
  expect(stdout).toBe(text.replace("81", "81, protocol: TCP"));
  expect(stderr).toMatch(/^portmend: warning: .*:5: .*\[repeated-field\]\n$/);
  expect((await portmend(text, "check", "--strict")).code).toBe(1);
});

test.each([
  ["C:\\work\\base", "D:\\tmp\\0\\C\\work\\base"],
  ["\\\\server\\share\\base", "D:\\tmp\\0\\server-share\\base"],
])("on Windows, the private copy of %s lies below its root", (real, standIn) => {
  expect(standInFor(real, "D:\\tmp\\0", win32)).toBe(standIn);
});
