import { describe, expect, test } from "vitest";
import { run } from "../../src/cli/run.ts";
import { unmarked } from "../support/forms.ts";
import { config, dump, load, portsOf, resource, resourceList } from "../support/manifests.ts";
import { docsAfter, file, portmend, succeeded, textAfter } from "../support/run.ts";

const HEAD = "apiVersion: v1\nkind: Service\nmetadata: {name: a}\n";
const SERVICE = `${HEAD}spec:\n  ports:\n  - port: 80\n`;
const AMBIGUOUS = "  mode: 0644\n  on: yes\n  big: 12345678901234567890\n";

async function edits(marked, ...flags) {
  const [before, after] = unmarked(marked);
  expect(await textAfter(before, ...flags)).toBe(after);
}

test.each([
  ["comments", `# é ☕\n${HEAD}spec:\n  ports:\n    # web\n    - port: 80 # a\n«      protocol: TCP\n»    # end\n`],
  ["values that YAML versions differ on", `${HEAD}spec:\n${AMBIGUOUS}  ports: [{port: 80«, protocol: TCP»}]\n`],
  ["CRLF", `${SERVICE}«    protocol: TCP\n»`.replaceAll("\n", "\r\n")],
  ["a byte order mark", `\uFEFF${SERVICE}«    protocol: TCP\n»`],
  ["a byte order mark in a later document", `kind: X\n---\n\uFEFF${SERVICE}«    protocol: TCP\n»`],
  ["no final line end", `${SERVICE.trimEnd()}«\n    protocol: TCP»`],
  [
    "markers and directives",
    `%YAML 1.1\n---\n${SERVICE}«    protocol: TCP\n»...\n--- # empty\n` +
      `--- {kind: Service, apiVersion: v1, spec: {ports: [{port: 1«, protocol: TCP»}]}}\n`,
  ],
  ["an empty protocol before a comment", `${SERVICE}    protocol:« TCP» # why\n`],
  ["a protocol's quotes", `${SERVICE}    protocol: '‹udp›«UDP»'\n`],
  ["a tagged number", `${HEAD}spec:\n  ports:\n  - protocol: TCP\n    port: ‹!!str ›80\n`],
  ["a repeated label, as charts make them", `${SERVICE}«    protocol: TCP\n»  selector: {a: b, a: b}\n`],
  ["minified JSON", '{"apiVersion":"v1","kind":"Service","spec":{"ports":[{"port":80«,"protocol":"TCP"»}]}}'],
  [
    "one JSON object after another",
    '{"kind": "X"}\n' +
      '{"apiVersion": "v1", "kind": "Service", "spec": {"ports": [{"port": 80«, "protocol": "TCP"»}]}}\n',
  ],
  [
    "an alias that wants what its anchor gets",
    "apiVersion: v1\nkind: Pod\nspec:\n  containers:\n" +
      "  - &c {name: a, ports: &p [{containerPort: 1«, protocol: TCP»}]}\n" +
      "  - {<<: *c, name: b}\n  - {name: c, ports: *p}\n",
  ],
  [
    "an anchor shared with another field",
    `${HEAD}spec:\n  ports: &p [{port: 80, x: yes«, protocol: TCP»}]\nstatus: ‹*p›«[{port: 80, x: yes}]»\n`,
  ],
  [
    "a manifest inside a ConfigMap",
    `apiVersion: v1\nkind: ConfigMap\ndata:\n  a: |\n    ---\n${SERVICE.replace(/^(?=.)/gm, "    ")}`,
  ],
  ["a kind that holds no ports, however it is written", "kind: ConfigMap\ndata: {a: [1,\n2]}\n"],
  ["comments alone", "---\n# nothing rendered\n"],
])("keeps %s", (_, marked) => edits(marked));

describe("a restored entry is written like its neighbours", () => {
  const originals = ["--originals", file(resource("Service", "on=53/UDP t=53"))];

  test("above the comment of the next entry, with a name that stays text", () =>
    edits(
      `${HEAD}spec:\n  ports:\n«    - name: "on"\n      port: 53\n      protocol: UDP\n»` +
        `    # tcp\n    - name: t\n      port: 53\n      protocol: TCP\n`,
      ...originals,
    ));

  test("in braces", () =>
    edits(
      `${HEAD}spec:\n  ports:\n«  - {name: "on", port: 53, protocol: UDP}\n»  - {name: t, port: 53, protocol: TCP}\n`,
      ...originals,
    ));

  test.each([2, 4, "\t"])("in JSON indented by %j", async (indent) => {
    const [before, after] = ["t=53", "on=53/UDP t=53/TCP"].map((list) =>
      JSON.stringify(resourceList([resource("Service", list)]), null, indent),
    );
    const output = await textAfter(before, ...originals);
    expect(output).toBe(JSON.stringify({ ...JSON.parse(after), results: JSON.parse(output).results }, null, indent));
  });
});

test("several files come out as one stream", async () => {
  const files = [
    JSON.stringify(resource("Service", "1")),
    `\uFEFF${SERVICE.trimEnd()}`,
    `%YAML 1.2\n---\n${SERVICE}`,
  ].map(file);
  expect(load(succeeded(await run(files))).map(portsOf)).toEqual(["1/TCP", "80/TCP", "80/TCP"]);
});

describe("as a function", () => {
  const configMap = (data) => ({ apiVersion: "v1", kind: "ConfigMap", data });
  const itemAfter = async (functionConfig, ...flags) =>
    (await docsAfter(resourceList([resource("Service", "80")], functionConfig), ...flags))[0].items[0];

  test.each([
    [undefined, "80/TCP"],
    [null, "80/TCP"],
    [configMap({}), "80/TCP"],
    [config(undefined), "80/TCP"],
    [configMap({ explicitProtocols: "false" }), "80"],
    [config({ explicitProtocols: false }), "80"],
    [config({ mode: "check" }), "80"],
  ])("config %j gives %s", async (functionConfig, wanted) => {
    expect(portsOf(await itemAfter(functionConfig))).toBe(wanted);
  });

  test("the mode comes from the config, unless a command is given", async () => {
    const record = configMap({ mode: "record" });
    expect((await itemAfter(record)).metadata.annotations).toHaveProperty(["portmend.dev/recorded"]);
    expect((await itemAfter(record, "restore")).metadata).toEqual({ name: "a" });
  });

  test("results follow the function spec, after those that were there", async () => {
    const annotations = {
      "internal.config.kubernetes.io/path": "dns.yaml",
      "internal.config.kubernetes.io/index": "2",
    };
    const item = resource("Service", "a=53 b=53", { namespace: "n", annotations });
    const reply = await portmend({ ...resourceList([item]), results: [{ message: "earlier" }] });
    expect(reply.code).toBe(1);
    expect(load(reply.stdout)[0].results).toEqual([
      { message: "earlier" },
      {
        message: expect.stringContaining("53/TCP (a), 53/TCP (b)"),
        severity: "error",
        resourceRef: { apiVersion: "v1", kind: "Service", name: "a", namespace: "n" },
        field: { path: "spec.ports[1]" },
        file: { path: "dns.yaml", index: 2 },
        tags: { rule: "repeated-key" },
      },
    ]);
  });

  test("mode: check returns the items as they came, and reports what restore would do", async () => {
    const [item] = await docsAfter(resource("Service", "u=53/UDP t=53"), "record");
    item.spec.ports.shift();
    const input = dump(resourceList([item], config({ mode: "check" })));
    const reply = await portmend(input);
    expect([reply.code, reply.stdout.slice(0, input.length)]).toEqual([1, input]);
    expect(load(reply.stdout)[0].results.map(({ severity, tags }) => `${severity} ${tags.rule}`)).toEqual([
      "error lost-port",
      "info implicit-protocol",
    ]);
    expect(reply.stderr).toMatch(/^[^\n]*\[lost-port\]\n$/);
  });

  test("a name in a finding stays text", async () => {
    const name = 'x"\n- a: b # \u2028\u001b[2J';
    const reply = await portmend(resourceList([resource("Service", "a=1 b=1", { name })]));
    expect(load(reply.stdout)[0].results[0].resourceRef.name).toBe(name);
    expect(reply.stderr.trimEnd()).not.toMatch(/[\p{Cc}\u2028]/u);
  });
});

describe("bad input gets exit 2, no output, and the cause", () => {
  const configured = (spec) => dump(resourceList([], config(spec)));
  const doublings = Array.from({ length: 60 }, (_, i) => `x${i + 1}: &x${i + 1} [*x${i}, *x${i}]\n`);
  const bomb = `x0: &x0 [a, a]\n${doublings.join("")}`;
  const futureConfig = { ...config({}), apiVersion: "portmend.dev/v9" };

  // biome-ignore format: one case a line
  test.each([
    ["", /the input is empty/],
    ["Error: no such chart\n", /:1: this is not a Kubernetes manifest/],
    [`${SERVICE}   - [\n`, /:7: invalid YAML/],
    [`${SERVICE}---\n ${SERVICE}`, /:9: invalid YAML/],
    ['{"kind": "Service"},\n', /:1: invalid YAML/],
    [`${SERVICE}\tname: a\n`, /:7: invalid YAML: a tab/],
    [`${HEAD}spec:\n  ports:\n  - port: {{ .Values.port }}\n`, /:6: .*template/],
    [`${SERVICE}  selector: *none\n`, /:7: .*alias/],
    [`${SERVICE}  x: &x [*x]\n`, /:7: .*alias/],
    [`kind: List\nitems:\n- kind: X\n- kind: Service\n  a: b: c\n`, /:5: invalid YAML/],
    [Buffer.from(`\uFEFF${SERVICE}`, "utf16le"), /not UTF-8/],
    [Buffer.from(SERVICE, "utf16le"), /not UTF-8/],
    [SERVICE + bomb, /aliases expand/],
    [`${SERVICE}status: ${"[".repeat(300_000)}`, /nested more than/],
    [configured({ mdoe: "record" }), /:10: bad config: spec.mdoe is unknown; accepted here: mode, /],
    [configured({ mode: "fix" }), /spec.mode must be restore or record or check, not "fix"/],
    [configured({ quiet: "yes" }), /spec.quiet must be true or false/],
    [configured({ originals: [{ kind: "Deployment", name: "a", ports: [] }] }), /container is required/],
    [configured({ originals: [{ kind: "Service", name: "a", ports: [{ containerPort: 1 }] }] }), /port is required/],
    [dump(resourceList([], { kind: "ConfigMap", data: { originals: "x" } })), /originals is unknown/],
    [dump(resourceList([], futureConfig)), /apiVersion must be portmend.dev\/v1alpha1/],
    [dump(resourceList([], { kind: "Other" })), /must be a PortMend/],
    [dump({ ...resourceList([]), items: { a: 1 } }), /items must be a list/],
  ].map((row, i) => [i, ...row]))("case %i", async (_, input, cause) => {
    expect(await portmend(input)).toEqual({ code: 2, stdout: "", stderr: expect.stringMatching(cause) });
  });

  test.each([
    [["--nope"], /--nope is not an option/],
    [["--reopen"], /--reopen is not an option of restore/],
    [["--aliases", "drop"], /--aliases must be keep or merge, not "drop"/],
    [["--config"], /--config needs a file name/],
    [["biuld"], /neither a command nor a file/],
    [["absent.yaml"], /absent.yaml: cannot read this file/],
  ])("%j", async (args, cause) => {
    expect(await run(args)).toEqual({ code: 2, stdout: "", stderr: expect.stringMatching(cause) });
  });

  test.each(['"hunter2\\q"', "|hunter2", "*hunter2", "!hunter2!x y", "a\n hunter2: b: c", '"a" hunter2'])(
    "a Secret with %j is not quoted",
    async (value) => {
      const reply = await portmend(`{kind: Secret, stringData: {a: ${value}}}`);
      expect(reply.code).toBe(2);
      expect(reply.stderr).not.toContain("hunter2");
    },
  );
});

test.each([
  ["-- apply --help", "apply"],
  ["--context prod apply -h", "apply"],
  ["--help update", "update"],
  ["-- check --help", "check"],
  ["-- --quiet build --help", undefined],
])("the command of `portmend %s` is %s", async (line, command) => {
  const { stdout, code } = await run(line.split(" "));
  expect([/^Usage: portmend (\w+)/.exec(stdout)?.[1], code]).toEqual([command, command ? 0 : 2]);
});

test("in a config, a bare no is a boolean in a switch and text in a name", async () => {
  const originals = "[{kind: Service, name: a, ports: [{name: no, port: 53, protocol: UDP}, {name: t, port: 53}]}]";
  const text = `${dump(config())}spec: {explicitProtocols: no, rules: {alias: off}, originals: ${originals}}\n`;
  const [service] = await docsAfter(resource("Service", "t=53"), "--config", file(text));
  expect(portsOf(service)).toBe("no=53/UDP t=53");
});
