import { describe, expect, test } from "vitest";
import { config, holderOf, load, portsOf, resource, resourceList, workload } from "../../support/manifests.ts";
import { docsAfter, file, portmend, succeeded, textAfter } from "../../support/run.ts";

const both = (fields) => ({ protocol: "TCP,UDP", ...fields });

// biome-ignore format: a compact table of cases
test.each([
  ["a port with no protocol, which older servers refuse under server-side apply", "Pod", "1234", "1234/TCP"],
  ["null and empty protocols",
    "Service", [{ name: "a", port: 1, protocol: null }, { name: "b", port: 2, protocol: "" }], "a=1/TCP b=2/TCP"],
  ["lower case", "Job", "a=1/udp b=2/Tcp c=3/sctp", "a=1/UDP b=2/TCP c=3/SCTP"],
  ["an unknown protocol is not guessed at", "Service", "80/http", "80/http"],
  ["two protocols",
    "Service", [both({ name: "dns", port: 53, targetPort: 5 })], "dns=53/TCP,targetPort:5 dns-udp=53/UDP,targetPort:5"],
  ["three, as typed",
    "Pod", [{ name: "a", containerPort: 1, protocol: "udp / tcp, sctp" }], "a=1/UDP a-tcp=1/TCP a-sctp=1/SCTP"],
  ["an unnamed Service entry is split and named", "Service", [both({ port: 53 })], "tcp-53=53/TCP udp-53=53/UDP"],
  ["an unnamed container entry stays unnamed", "Pod", [both({ containerPort: 53 })], "53/TCP 53/UDP"],
  ["a long name is cut to stay valid",
    "Pod", [both({ name: "abcdefghij-klmn", containerPort: 1 })], "abcdefghij-klmn=1/TCP abcdefghij-udp=1/UDP"],
  ["a taken name is avoided",
    "Service", [both({ name: "a", port: 1 }), { name: "a-udp", port: 2 }], "a=1/TCP a-udp-2=1/UDP a-udp=2/TCP"],
  ["placeholders", "Service", "a=${P}/${PROTO} b=$(P) c=$(P)", "a=${P}/${PROTO} b=$(P)/TCP c=$(P)/TCP"],
  ["a patch directive", "Service", "80,$patch:delete", "80,$patch:delete"],
])("%s", async (_, kind, given, wanted) => {
  const output = await textAfter(resource(kind, given));
  expect(portsOf(load(output)[0])).toBe(wanted);
  expect(await textAfter(output)).toBe(output);
});

test("quoted numbers become numbers, but a name stays text", async () => {
  const [service] = await docsAfter(
    resource("Service", [{ name: "80", port: "80", targetPort: "8080", nodePort: "30080" }]),
  );
  expect(service.spec.ports).toEqual([{ name: "80", port: 80, targetPort: 8080, nodePort: 30080, protocol: "TCP" }]);
});

test("entries that are not mappings stay where they are", async () => {
  const [service] = await docsAfter(resource("Service", [null, both({ name: "a", port: 1 }), "${MORE}"]));
  expect(service.spec.ports.map((entry) => entry?.name ?? entry)).toEqual([null, "a", "a-udp", "${MORE}"]);
});

test("80 and 443 with one targetPort pass without a word", async () => {
  const text =
    "{apiVersion: v1, kind: Service, spec: {ports: [" +
    "{name: a, port: 80, targetPort: 80, protocol: TCP}, {name: b, port: 443, targetPort: 80, protocol: TCP}]}}";
  expect(await portmend(text)).toEqual({ code: 0, stdout: text, stderr: "" });
  expect((await portmend(text, "check")).stdout).toBe("0 errors, 0 warnings, 0 info. Checked 1 file.\n");
});

test.each([
  ["Service", "a=53 b=53/TCP", "repeated-key"],
  ["Deployment", "a=1 a=2", "repeated-name"],
])("%s %s fails, and a pipe gets nothing", async (kind, given, rule) => {
  expect(await portmend(resource(kind, given), "--quiet")).toMatchObject({
    code: 1,
    stdout: "",
    stderr: expect.stringContaining(`[${rule}]`),
  });
});

test("other invalid ports are left to check", async () => {
  expect(portsOf((await docsAfter(resource("Service", "A_B=70000 0")))[0])).toBe("A_B=70000/TCP 0/TCP");
});

test("aliases are kept with a warning, which --quiet silences", async () => {
  const input = resource("Deployment", "a=80 b=80");
  expect((await portmend(input)).stderr).toMatch(/warning.*server-side apply rejects/);
  expect(await portmend(input, "--quiet")).toMatchObject({ code: 0, stderr: "" });
});

test("a Service's targetPort follows a container port's split", async () => {
  const service = resource("Service", [both({ name: "dns", port: 53, targetPort: "dns" })], {
    spec: { selector: { app: "web" } },
  });
  const [, followed] = await docsAfter([workload([both({ name: "dns", containerPort: 5353 })]), service]);
  expect(portsOf(followed)).toBe("dns=53/TCP,targetPort:dns dns-udp=53/UDP,targetPort:dns-udp");
});

describe("where ports are", () => {
  const at = (apiVersion, kind, path) => {
    const pod = {
      containers: [{ name: "a", ports: [{ containerPort: 1 }] }],
      initContainers: [{ name: "i", ports: [{ containerPort: 2 }] }],
    };
    return { apiVersion, kind, ...path.split(".").reduceRight((inner, step) => ({ [step]: inner }), pod) };
  };
  const spelt = async (...args) => (await textAfter(...args)).match(/protocol: TCP/g)?.length ?? 0;
  const template = "spec.template.spec";

  test.each([
    ["v1", "Pod", "spec"],
    ["v1", "PodTemplate", "template.spec"],
    ["v1", "ReplicationController", template],
    ...["Deployment", "ReplicaSet", "StatefulSet", "DaemonSet"].map((kind) => ["apps/v1", kind, template]),
    ["extensions/v1beta1", "Deployment", template],
    ["batch/v1", "Job", template],
    ["batch/v1", "CronJob", `spec.jobTemplate.${template}`],
    ["argoproj.io/v1alpha1", "Rollout", template],
    ["apps.openshift.io/v1", "DeploymentConfig", template],
    ...["CloneSet", "StatefulSet", "DaemonSet"].map((kind) => ["apps.kruise.io/v1beta1", kind, template]),
    ["keda.sh/v1alpha1", "ScaledJob", "spec.jobTargetRef.template.spec"],
    ["serving.knative.dev/v1", "Service", template],
    ...["Prometheus", "Alertmanager"].map((kind) => ["monitoring.coreos.com/v1", kind, "spec"]),
  ])("%s %s", async (apiVersion, kind, path) => {
    expect(await spelt(at(apiVersion, kind, path))).toBe(2);
    expect(await spelt(at("example.com/v1", kind, path))).toBe(0);
  });

  test("a kind from podSpecs", async () => {
    const podSpecs = [{ group: "example.com", kind: "Widget", path: "spec.pod" }];
    const widget = at("example.com/v1", "Widget", "spec.pod");
    expect(await spelt(resourceList([widget], config({ podSpecs })))).toBe(2);
    expect(await spelt(widget, "--config", file(config({ podSpecs })))).toBe(2);
  });

  test.each([
    ["networking.k8s.io/v1", "NetworkPolicy", { ingress: [{ ports: [{ port: 80 }] }] }],
    ["networking.istio.io/v1", "ServiceEntry", { ports: [{ number: 80, protocol: "http" }] }],
    ["cilium.io/v2", "CiliumNetworkPolicy", { ingress: [{ toPorts: [{ ports: [{ port: "80" }] }] }] }],
    ["example.com/v1", "Service", { ports: [{ port: "80" }] }],
  ])("%s %s passes through", async (apiVersion, kind, spec) => {
    const text = JSON.stringify({ apiVersion, kind, spec });
    expect(await textAfter(text)).toBe(text);
  });
});

describe("in a kpt package with an upstream", () => {
  const inFile = (path) => ({
    "internal.config.kubernetes.io/path": path,
    "internal.config.kubernetes.io/seqindent": "compact",
  });
  const kptfile = {
    apiVersion: "kpt.dev/v1",
    kind: "Kptfile",
    metadata: { annotations: inFile("dns/Kptfile") },
    upstream: { type: "git" },
  };
  const services = ["dns/a.yaml", "dns-own/a.yaml"].map((path) =>
    resource("Service", "t=53 u=53/UDP w=80", { annotations: inFile(path) }),
  );

  test("TCP is spelt out only on twins, and a result says so instead of stderr", async () => {
    const reply = await portmend(resourceList([kptfile, ...services]));
    const [{ items, results }] = load(succeeded(reply));
    expect(items.slice(1).map(portsOf)).toEqual(["t=53/TCP u=53/UDP w=80", "t=53/TCP u=53/UDP w=80/TCP"]);
    expect([results.map(({ tags }) => tags.rule), reply.stderr]).toEqual([["upstream-package"], ""]);
  });

  test("explicitProtocols: true spells it out everywhere", async () => {
    const [{ items }] = await docsAfter(resourceList([kptfile, ...services], config({ explicitProtocols: true })));
    expect(holderOf(items[1]).ports.map(({ protocol }) => protocol)).toEqual(["TCP", "UDP", "TCP"]);
  });
});
