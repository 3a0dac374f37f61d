import { describe, expect, test } from "vitest";
import {
  config,
  dump,
  holderOf,
  load,
  ports,
  portsOf,
  resource,
  resourceList,
  UNDER_KUSTOMIZE,
} from "../../support/manifests.ts";
import { docsAfter, file, portmend, succeeded, textAfter } from "../../support/run.ts";

/** Each way to give originals: the input and flags for a list that was `original` and is now `given`. */
const SOURCES = {
  annotation(kind, original, given) {
    const entries = ports(original, kind);
    return [
      resource(kind, given, {
        annotations: { "portmend.dev/ports": dump(kind === "Service" ? entries : { app: entries }) },
      }),
    ];
  },
  config(kind, original, given) {
    const originals = [
      { kind, name: "a", container: kind === "Service" ? undefined : "app", ports: ports(original, kind) },
    ];
    return [resource(kind, given), "--config", file(config({ originals }))];
  },
  file: (kind, original, given) => [resource(kind, given), "--originals", file(resource(kind, original))],
  async record(kind, original, given) {
    const [doc] = await docsAfter(resource(kind, original), "record");
    holderOf(doc).ports = ports(given, kind);
    return [doc];
  },
};

// name, kind, original, given, wanted
// biome-ignore format: a compact table of cases
const CASES = [
  ["a label patch drops one of two names on 8080",
    "Deployment", "http=8080/TCP metrics=8080/TCP", "metrics=8080/TCP", "http=8080/TCP metrics=8080/TCP"],
  ["a label patch clones one of two names on 8080",
    "Deployment", "http=8080/TCP metrics=8080/TCP", "http=8080/TCP http=8080/TCP", "http=8080/TCP metrics=8080/TCP"],
  ["a Consul-like DaemonSet's UDP entries become copies of the TCP ones",
    "DaemonSet", "http=8500 lan=8301/TCP,hostPort:8301 lan-udp=8301/UDP,hostPort:8301 dns=8600/TCP dns-udp=8600/UDP",
    "http=8500 lan=8301/TCP,hostPort:8301 lan=8301/TCP,hostPort:8301 dns=8600/TCP dns=8600/TCP",
    "http=8500/TCP lan=8301/TCP,hostPort:8301 lan-udp=8301/UDP,hostPort:8301 dns=8600/TCP dns-udp=8600/UDP"],
  ["a DNS Service's twins collapse into one",
    "Service", "dns=53/UDP,targetPort:1 tcp=53/TCP,targetPort:2", "dns=53/UDP,targetPort:1",
    "dns=53/UDP,targetPort:1 tcp=53/TCP,targetPort:2"],
  ["a name lands on the wrong twin", "Deployment", "t=53/TCP u=53/UDP", "u=53/TCP 53/UDP", "t=53/TCP u=53/UDP"],
  ["twins swap names", "Service", "t=53/TCP u=53/UDP", "u=53/TCP t=53/UDP", "t=53/TCP u=53/UDP"],
  ["a twin returns beside its twin in a reordered list",
    "Service", "w=80 u=53/UDP t=53", "t=53 w=80", "u=53/UDP t=53/TCP w=80/TCP"],
  ["two of three aliases return", "StatefulSet", "a=1 x=2 b=1 c=1", "x=2 c=1", "a=1/TCP x=2/TCP b=1/TCP c=1/TCP"],
  ["unnamed twins", "DaemonSet", "5/UDP,hostPort:5 5,hostPort:5", "5,hostPort:5", "5/UDP,hostPort:5 5/TCP,hostPort:5"],
  ["unnamed aliases with their own host ports",
    "Pod", "80,hostPort:1 80,hostPort:2", "80,hostPort:2", "80/TCP,hostPort:1 80/TCP,hostPort:2"],
  ["an edit overwrote the first twin",
    "Service", "t=53/TCP,targetPort:9 u=53/UDP", "u=53/UDP,targetPort:9,nodePort:7 u=53/UDP",
    "t=53/TCP,targetPort:9 u=53/UDP,nodePort:7"],
  ["an unnamed edit flipped the first twin",
    "Service", "t=53/TCP u=53/UDP", "t=53/UDP,targetPort:2 u=53/UDP", "t=53/TCP u=53/UDP,targetPort:2"],
  ["a rename overwrote the first twin", "Deployment", "t=53/TCP u=53/UDP", "x=53/UDP u=53/UDP", "t=53/TCP x=53/UDP"],
  ["an edit overwrote the first alias",
    "Deployment", "a=80 b=80", "b=80,hostPort:1 b=80", "a=80/TCP b=80/TCP,hostPort:1"],
  ["a stale clone does not undo an edit",
    "Service", "t=53/TCP,targetPort:1 u=53/UDP", "t=53/TCP,targetPort:2 t=53/TCP,targetPort:1",
    "t=53/TCP,targetPort:2 u=53/UDP"],
  ["an added twin overwrote the original", "Service", "tls=443/TCP", "quic=443/UDP", "tls=443/TCP quic=443/UDP"],
  ["a re-added entry stands once, and the later wins",
    "Service", "u=53/UDP t=53", "u=53/UDP t=53 u=53/UDP,targetPort:5", "u=53/UDP,targetPort:5 t=53/TCP"],
  ["a re-added entry keeps its name",
    "Service", "w=80 t=53", "w=80 t=53 53,targetPort:5", "w=80/TCP t=53/TCP,targetPort:5"],
  ["a lost name", "CronJob", "stats=91/TCP", "91/TCP", "stats=91/TCP"],
  ["a lost protocol", "Rollout", "log=514/UDP", "log=514", "log=514/UDP"],
  ["a lost name and protocol", "Rollout", "log=514/UDP", "514", "log=514/UDP"],
  ["twins that lost their protocols", "Pod", "u=53/UDP t=53/TCP", "u=53 t=53", "u=53/UDP t=53/TCP"],
  ["a renumbering", "Service", "web=80/TCP,targetPort:x", "web=81 web=80/TCP,targetPort:x", "web=81/TCP,targetPort:x"],
  ["a renumbering keeps its protocol", "Service", "log=514/UDP", "log=515 log=514/UDP", "log=515/UDP"],
  ["both twins renumbered", "Service", "t=53 u=53/UDP", "t=54 u=54/UDP t=53 u=53/UDP", "t=54/TCP u=54/UDP"],
  ["a removed number stays out", "Service", "w=80 u=53/UDP t=53", "w=80", "w=80/TCP"],
  ["an edit of the survivor stays", "Service", "u=53/UDP t=53", "t=53,targetPort:1", "u=53/UDP t=53/TCP,targetPort:1"],
  ["a removed field stays out", "Service", "t=53,targetPort:1", "t=53", "t=53/TCP"],
  ["a rename stays", "Service", "u=53/UDP t=53", "x=53/UDP t=53", "x=53/UDP t=53/TCP"],
  ["a moved twin stays moved", "Service", "u=53/UDP t=53", "u=54/UDP t=53", "u=54/UDP t=53/TCP"],
  ["a changed protocol stays", "Service", "log=514/TCP", "log=514/UDP", "log=514/UDP"],
  ["an alias stays out when the survivor has a new name", "Deployment", "a=80 b=80", "c=80", "c=80/TCP"],
  ["a twin whose name was given to the other stays out",
    "Service", "dns=53/UDP tcp=53/TCP", "dns=53/TCP", "dns=53/TCP"],
  ["an entry that moved in does not revive the number's old one",
    "Service", "a=53/TCP w=80/UDP", "w=53/UDP", "w=53/UDP"],
  ["a new alias is not taken for an overwritten twin",
    "Deployment", "u=53/UDP t=53", "t=53 x=53", "u=53/UDP t=53/TCP x=53/TCP"],
  ["a Service's one unnamed port gets no twin", "Service", "443", "quic=443/UDP", "quic=443/UDP"],
  ["a Service gets no repeated key back", "Service", "a=80 b=80", "b=80", "b=80/TCP"],
  ["an alias that would bind a host port twice stays out",
    "Deployment", "a=80,hostPort:1 b=80,hostPort:1", "b=80,hostPort:1", "b=80/TCP,hostPort:1"],
  ["TCP,UDP narrowed to one stays narrow",
    "Service", [{ name: "d", port: 53, protocol: "TCP,UDP" }], "d=53/TCP", "d=53/TCP"],
  ["originals as people type them",
    "Service", [{ name: "u", port: "53", protocol: "udp" }, { name: "t", port: 53, protocol: null }], "t=53",
    "u=53/UDP t=53/TCP"],
];

describe.each(Object.entries(SOURCES))("from the %s", (_, source) => {
  test.each(CASES)("%s", async (_, kind, original, given, wanted) => {
    const [input, ...flags] = await source(kind, original, given);
    const output = await textAfter(input, ...flags);
    expect(portsOf(load(output)[0])).toBe(wanted);
    expect(output).not.toContain("portmend.dev/recorded");
    expect(await textAfter(output, ...flags)).toBe(output);
  });

  test("renumbering one of two twins is an error that points to build", async () => {
    const reply = await portmend(...(await source("Deployment", "t=7 u=7/UDP", "u=8/UDP t=7 u=7/UDP")));
    expect(reply).toMatchObject({ code: 1, stdout: "", stderr: expect.stringContaining("portmend build") });
  });

  test("a restored port gets one line that says how to keep it out, and a note on the first rollout", async () => {
    const { stderr } = await portmend(...(await source("Service", "u=53/UDP t=53", "t=53")));
    expect(stderr.split("\n")).toEqual([
      expect.stringMatching(
        /^portmend: warning: .*in\.yaml:\d+: Service a: 53\/UDP \(u\).*portmend\.dev\/removed.*\[lost-port\]$/,
      ),
      expect.stringMatching(/note: .*apply`\.$/),
      "",
    ]);
  });
});

describe("annotations", () => {
  const withOriginals = async (given, annotations, original = "u=53/UDP t=53") =>
    portsOf(
      (
        await docsAfter(resource("Service", given, { annotations }), "--originals", file(resource("Service", original)))
      )[0],
    );

  test.each(["53/UDP", "u", "53/udp", "53", " x ,u, "])(
    "portmend.dev/removed: %j keeps a twin out",
    async (removed) => {
      expect(await withOriginals("t=53", { "portmend.dev/removed": removed })).toBe("t=53/TCP");
    },
  );

  test("portmend.dev/removed keeps a protocol from coming back, and leaves other entries to restore", async () => {
    expect(await withOriginals("u=53", { "portmend.dev/removed": "53/UDP" }, "u=53/UDP")).toBe("u=53/TCP");
    expect(await withOriginals("t=53", { "portmend.dev/removed": "54/UDP" })).toBe("u=53/UDP t=53/TCP");
  });

  test.each([["portmend.dev/ignore"], ["config.kubernetes.io/local-config"]])(
    "%s leaves a resource alone",
    async (name) => {
      expect(await withOriginals("t=53", { [name]: "true" })).toBe("t=53");
      expect(await withOriginals("t=53", { [name]: "false" })).toBe("u=53/UDP t=53/TCP");
    },
  );

  test.each([
    ["portmend.dev/ports", "- port: [", /invalid YAML/],
    ["portmend.dev/ports", "- {port: 1, protcol: UDP}", /protcol is unknown; accepted here: .*protocol/],
    ["portmend.dev/ports", "app: []", /must be a list/],
    ["portmend.dev/ports", [{ port: 1 }], /must be text/],
    ["portmend.dev/recorded", '{"version":3}', /newer portmend/],
    ["portmend.dev/recorded", "junk", /record again/],
    ["portmend.dev/removed", "53/UPD", /neither a number and protocol/],
    ["portmend.dev/ignore", "maybe", /"true" or "false"/],
    ["portmend.dev/remove", "53/UDP", /knows only/],
  ])("%s: %j is refused by the resource's name", async (name, value, cause) => {
    const reply = await portmend(resource("Service", "t=53", { name: "dns", annotations: { [name]: value } }));
    expect(reply).toMatchObject({
      code: 2,
      stdout: "",
      stderr: expect.stringContaining(`in.yaml:6: Service dns: annotation ${name}`),
    });
    expect(reply.stderr).toMatch(cause);
  });
});

describe("finding the originals", () => {
  const twins = (name, more = {}) => ({ kind: "Service", name: "dns", ports: ports(`${name}=53/UDP t=53`), ...more });
  const through = (item, ...originals) => portmend(resourceList([item], config({ originals })));
  const restored = async (...args) => portsOf(load(succeeded(await through(...args)))[0].items[0]);

  test("config comes before the annotation, and the annotation before the record", async () => {
    const [doc] = await docsAfter(resource("Service", "r=53/UDP t=53", { name: "dns" }), "record");
    doc.spec.ports.shift();
    expect(await restored(doc)).toBe("r=53/UDP t=53/TCP");
    doc.metadata.annotations["portmend.dev/ports"] = dump(twins("a").ports);
    expect(await restored(doc)).toBe("a=53/UDP t=53/TCP");
    expect(await restored(doc, twins("c"))).toBe("c=53/UDP t=53/TCP");
  });

  test("an earlier name and namespace match, and today's match better", async () => {
    const annotations = {
      "internal.config.kubernetes.io/previousNames": "dns,a-dns",
      "internal.config.kubernetes.io/previousNamespaces": "old,old",
    };
    const item = resource("Service", "t=53", { name: "b-a-dns", namespace: "new", annotations });
    expect(await restored(item, twins("u", { namespace: "old" }))).toBe("u=53/UDP t=53/TCP");
    expect(await restored(item, twins("u"), twins("v", { name: "b-a-dns" }))).toBe("v=53/UDP t=53/TCP");
  });

  test.each([
    { name: "other" },
    { namespace: "other" },
    { kind: "Deployment", container: "app", ports: ports("1", "Pod") },
  ])("originals with %j match nothing, and get a warning", async (difference) => {
    const reply = await through(resource("Service", "t=53", { name: "dns" }), twins("u", difference));
    expect(portsOf(load(succeeded(reply))[0].items[0])).toBe("t=53/TCP");
    expect(reply.stderr).toContain("[unmatched-originals]");
  });

  test("a container that is gone stays gone", async () => {
    const now = resource("Pod", "x=1", { container: { name: "other" } });
    expect((await docsAfter(now, "--originals", file(resource("Pod", "a=1 b=1"))))[0].spec.containers).toEqual([
      { name: "other", ports: ports("x=1/TCP", "Pod") },
    ]);
  });

  test("under kustomize, an input with no originals gets one line on how to record", async () => {
    const { stderr } = await through(resource("Service", "t=53", { annotations: UNDER_KUSTOMIZE }));
    expect(stderr).toMatch(/^[^\n]*only normalized[^\n]*\n$/);
    expect(stderr).toContain("[no-originals]");
    expect((await through(resource("Service", "t=53"))).stderr).toBe("");
  });
});
