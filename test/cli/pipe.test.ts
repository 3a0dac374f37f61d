// --originals, --patch and --strict.
import { describe, expect, test } from "vitest";
import { run } from "../../src/cli/run.ts";
import { config, load, portsOf, resource, resourceList, UNDER_KUSTOMIZE } from "../support/manifests.ts";
import { file, portmend, succeeded, tree } from "../support/run.ts";

const service = (list, name = "dns", metadata = {}) => resource("Service", list, { name, ...metadata });
const [TWINS, LOST, RESTORED] = ["u=53/UDP t=53", "t=53", "u=53/UDP t=53/TCP"];
const portsIn = (reply) => load(succeeded(reply)).map(portsOf);
const rulesIn = ({ stderr }) =>
  [...stderr.matchAll(/^portmend: (\w+): .*\[(\S+)\]$/gm)].map(([, ...parts]) => parts.join(" "));

describe("a folder of originals", () => {
  test("is read to any depth, without its patches, hidden folders and other files", async () => {
    const root = tree({
      ".old/dns.yaml": service("t=53 old=53/SCTP"),
      "a/kustomization.yaml": { patches: [{ path: "one.yaml" }], patchesStrategicMerge: ["./two.yaml"] },
      "a/one.yaml": service(LOST),
      "a/two.yaml": service(LOST),
      "a/values.yaml": "replicas: 1\n",
      "a/empty.yaml": "",
      "b/c/dns.json": JSON.stringify(service(TWINS)),
      "README.md": "kind: Service\n[",
    });
    const reply = await portmend(service(LOST), "--originals", root);
    expect([portsIn(reply), rulesIn(reply)]).toEqual([[RESTORED], ["warning lost-port"]]);
  });

  const builtin = (kind, fields) => ({ apiVersion: "builtin", kind, metadata: { name: "t" }, ...fields });
  const transformer = builtin("PatchTransformer", { path: "a.yaml" });

  test.each([
    ["a PatchTransformer", { transformers: ["t.yaml"] }, { "t.yaml": transformer }],
    ["an inline PatchTransformer", { transformers: [JSON.stringify(transformer)] }, {}],
    [
      "a PatchStrategicMergeTransformer",
      { transformers: ["t.yaml"] },
      { "t.yaml": builtin("PatchStrategicMergeTransformer", { paths: ["a.yaml"] }) },
    ],
    [
      "a folder of transformers",
      { transformers: ["t"] },
      { "t/kustomization.yaml": { resources: ["t.yaml"] }, "t/t.yaml": transformer },
    ],
    [
      "a Component in a hidden folder",
      { components: [".c"] },
      { ".c/Kustomization": { kind: "Component", patches: [{ path: "../a.yaml" }] } },
    ],
  ])("is read without the patch that %s names", async (_, fields, files) => {
    const kustomization = { resources: ["z.yaml"], configMapGenerator: [{ name: "c", files: ["z.yaml"] }], ...fields };
    const root = tree({
      "a.yaml": service(LOST),
      "z.yaml": service(TWINS),
      "kustomization.yaml": kustomization,
      ...files,
    });
    expect(portsIn(await portmend(service(LOST), "--strict", "--originals", root))).toEqual([RESTORED]);
  });

  test("with a broken kustomization is refused, since its patches cannot be told from its manifests", async () => {
    const root = tree({ "a.yaml": service(TWINS), "kustomization.yaml": "patches: a.yaml" });
    const reply = await portmend(service(LOST), "--originals", root);
    expect(reply).toMatchObject({ code: 2, stdout: "", stderr: expect.stringContaining("patches must be a list") });
  });

  test("with no manifests is refused", async () => {
    const reply = await portmend(service(LOST), "--originals", tree({ "notes.txt": "" }));
    expect(reply).toMatchObject({ code: 2, stdout: "", stderr: expect.stringContaining("no YAML or JSON") });
  });
});

describe("originals whose resource has a new name", () => {
  const after = (originals, input, ...args) => portmend(input, "--originals", file(originals), ...args);

  test.each(["prod-dns", "dns-v2", "prod-dns-v2"])("serve %s, with a warning that says so", async (name) => {
    const reply = await after(service(TWINS), service(LOST, name));
    expect(portsIn(reply)).toEqual([RESTORED]);
    expect(reply.stderr).toMatch(new RegExp(`warning: .*Service ${name}: the originals of Service dns .*used them`));
  });

  test("are told apart where one name contains another", async () => {
    const originals = [service(TWINS), service("t=53 s=53/SCTP", "dns-internal")];
    const reply = await after(originals, [service(LOST, "prod-dns-internal"), service(LOST, "prod-dns")]);
    expect(portsIn(reply)).toEqual(["t=53/TCP s=53/SCTP", RESTORED]);
  });

  const annotated = { annotations: { "portmend.dev/ports": "[{name: t, port: 53}]" } };
  test.each([
    ["two resources fit", service(TWINS), [service(LOST, "prod-dns"), service(LOST, "dns-internal")]],
    ["two originals fit", [service(TWINS), service(TWINS, "web")], [service(LOST, "web-dns")]],
    ["the resource has originals of its own", service(TWINS), [service(LOST, "prod-dns", annotated)]],
    ["it is in another namespace", service(TWINS, "dns", { namespace: "a" }), [service(LOST, "prod-dns")]],
    ["their own resource is there", service(TWINS), [service("80"), service(LOST, "prod-dns")]],
  ])("serve none where %s", async (_, originals, input) => {
    expect(succeeded(await after(originals, input))).not.toContain("UDP");
  });

  test("are not followed by heal", async () => {
    const live = service("t=53/TCP", "prod-dns", { namespace: "default", uid: "1", resourceVersion: "1" });
    expect((await portmend(live, "heal", "--originals", file(service(TWINS)))).stdout).not.toContain("kubectl patch");
  });
});

describe("--patch", () => {
  const unnamed = (list, kind = "Service") => ({ spec: resource(kind, list).spec });
  const after = (originals, input, ...patches) =>
    portmend(input, "--originals", file(originals), ...patches.flatMap((patch) => ["--patch", file(patch)]));

  test("reaches the resource that it names, also under a new name, and no other", async () => {
    const originals = [service(TWINS), service(TWINS, "web")];
    const reply = await after(
      originals,
      [service("", "prod-dns"), service(LOST, "web")],
      service("53/UDP,$patch:delete"),
    );
    expect(portsIn(reply)).toEqual(["t=53/TCP", RESTORED]);
  });

  test("does not reopen a number that one patch closed and the next used again", async () => {
    const reply = await after(service(TWINS), service("x=53"), unnamed("53,$patch:delete"), unnamed("x=53"));
    expect(portsIn(reply)).toEqual(["x=53/TCP"]);
  });

  test("follows a custom kind, whose lists each patch replaces", async () => {
    const rollout = (list) => resource("Rollout", list);
    const reply = await after(
      rollout(TWINS),
      rollout(undefined),
      unnamed("u=53/UDP", "Rollout"),
      unnamed(undefined, "Rollout"),
    );
    expect(portsIn(reply)).toEqual(["u=53/UDP"]);
  });

  test("leaves a list that the patches do not account for, with a warning", async () => {
    const reply = await after(service(TWINS), service("t=53,nodePort:30053,targetPort:1"), unnamed("53,targetPort:1"));
    expect([portsIn(reply), rulesIn(reply)]).toEqual([
      ["t=53/TCP,nodePort:30053,targetPort:1"],
      ["warning unsure-list"],
    ]);
    expect(reply.stderr).not.toContain("kustomize");
  });

  test("warns of a patch of ports that names no resource of the input", async () => {
    expect(rulesIn(await after(service("80"), service("80"), service("81", "other")))).toEqual([
      "warning unmatched-originals",
    ]);
  });

  test("with no originals still adds what the tool dropped, and says what it lacks", async () => {
    const reply = await portmend(service("u=53/UDP"), "--patch", file(unnamed("t=53/TCP u=53/UDP")));
    expect([portsIn(reply), rulesIn(reply)]).toEqual([[RESTORED], ["warning ignored-patch", "info no-originals"]]);
  });

  test.each([
    ["- {op: remove, path: /spec/ports/0}", "no JSON patch"],
    ["# nothing", "the patch is empty"],
    ["spec: [", "in.yaml:1"],
  ])("refuses %s", async (text, cause) => {
    const reply = await after(service(TWINS), service(LOST), text);
    expect(reply).toMatchObject({ code: 2, stdout: "", stderr: expect.stringContaining(cause) });
  });
});

describe("--strict", () => {
  test("passes a repair, and an input with no ports", async () => {
    const reply = await portmend(service(LOST), "--strict", "--originals", file(service(TWINS)));
    expect([portsIn(reply), rulesIn(reply)]).toEqual([[RESTORED], ["warning lost-port"]]);
    expect((await portmend(service(undefined), "--strict")).code).toBe(0);
  });

  test.each([
    ["no-originals", []],
    ["unmatched-originals", ["--originals", file([service(LOST), service(LOST, "web")])]],
    [
      "unsure-list",
      ["--originals", file(service("t=53,nodePort:1")), "--patch", file({ spec: { ports: [{ port: 80 }] } })],
    ],
  ])("makes %s an error, and gives the pipe nothing", async (rule, args) => {
    const input = service("t=53,nodePort:2");
    expect((await portmend(input, ...args)).code).toBe(0);
    const reply = await portmend(input, "--strict", ...args);
    expect([reply.code, reply.stdout, rulesIn(reply)]).toEqual([1, "", [`error ${rule}`]]);
  });

  test.each([config({ strict: true }), { apiVersion: "v1", kind: "ConfigMap", data: { strict: "true" } }])(
    "is a setting of a $kind too",
    async (functionConfig) => {
      const { code, stdout } = await portmend(resourceList([service(LOST)], functionConfig));
      expect([code, load(stdout)[0].results]).toMatchObject([
        1,
        [{ severity: "error", tags: { rule: "no-originals" } }],
      ]);
    },
  );
});

describe("a container's spec.kustomization", () => {
  function restore(kustomization, originals) {
    const annotations = { "config.kubernetes.io/function": "container: {image: portmend:latest}" };
    const functionConfig = { ...config({ kustomization, originals }), metadata: { name: "ports", annotations } };
    return run([file(resourceList([service(LOST, "dns", { annotations: UNDER_KUSTOMIZE })], functionConfig))]);
  }

  test.each([
    ["missing", "there is no such folder"],
    ["empty", "the folder has no kustomization file"],
    ["prod", "the kustomization needs \\S*/base, which is not there"],
  ])("that is %s is an error, unless there are originals", async (name, cause) => {
    const folder = `${tree({ "empty/a.txt": "", "prod/kustomization.yaml": { resources: ["../base"] } })}/${name}`;
    expect(await restore(folder)).toEqual({
      code: 2,
      stdout: "",
      stderr: expect.stringMatching(`${folder}: ${cause}.*--mount`),
    });
    const reply = await restore(folder, [{ kind: "Service", name: "dns", ports: service(TWINS).spec.ports }]);
    expect(portsOf(load(succeeded(reply))[0].items[0])).toBe(RESTORED);
  });
});
