// `portmend build` and `portmend check` on whole trees.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { cpSync, existsSync, readdirSync, readFileSync, symlinkSync } from "node:fs";
import { describe, expect, test, vi } from "vitest";
import {
  byName,
  functionConfig,
  kustomize,
  PLUGINS,
  patchOf,
  portmendBuild,
  withoutPorts,
} from "../support/kustomize.ts";
import { dump, portsOf, resource, workload } from "../support/manifests.ts";
import { BIN, commitAll, exec, succeeded, tree } from "../support/run.ts";

const DNS = resource("Service", "web=80/TCP u=53/UDP t=53");
const EDIT = resource("Service", "80,targetPort:8");
const MENDED = "web=80/TCP,targetPort:8 u=53/UDP t=53/TCP";
const builtin = (kind, fields) => ({ apiVersion: "builtin", kind, metadata: { name: "t" }, ...fields });
const component = (fields) => ({ apiVersion: "kustomize.config.k8s.io/v1alpha1", kind: "Component", ...fields });
const top = (fields, files = {}) => ({
  "dns.yaml": DNS,
  "edit.yaml": EDIT,
  "kustomization.yaml": { resources: ["dns.yaml"], ...fields },
  ...files,
});
const EDITED = { patches: [{ path: "edit.yaml" }] };
const contents = (root) =>
  readdirSync(root, { recursive: true, withFileTypes: true }).map((entry) =>
    entry.isFile() ? readFileSync(`${entry.parentPath}/${entry.name}`, "latin1") : entry.name,
  );
const where = (program) => succeeded(exec("sh", ["-c", `command -v ${program}`])).trim();

const CHART = {
  "charts/dns/Chart.yaml": { apiVersion: "v2", name: "dns", version: "1.0.0" },
  "charts/dns/values.yaml": "port: 1\n",
  "charts/dns/templates/a.yaml": dump(DNS).replaceAll("53", "{{ .Values.port }}"),
};
const GENERATED = {
  configMapGenerator: [{ name: "c", files: ["dns.yaml", "key=in/f.txt"], envs: ["in/e.env"] }],
  secretGenerator: [{ name: "s", env: "in/e.env" }],
};

const DEFINITION = {
  apiVersion: "apiextensions.k8s.io/v1",
  kind: "CustomResourceDefinition",
  metadata: { name: "d" },
  spec: { group: "site", names: { kind: "D" } },
};
const withDefinition = (fields) => top({ ...EDITED, ...fields }, { "dns.yaml": [DEFINITION, DNS] });

// biome-ignore format: one case a line
const TREES = [
  ["patches by path", top(EDITED)],
  ["an inline patch with a target", top({ patches: [{ target: { kind: "Serv.*" }, patch: dump({ ...EDIT, kind: "Any", metadata: { name: "any" } }) }] })],
  ["a target by label alone", top({ resources: ["dns.yaml", "map.yaml"], patches: [{ target: { labelSelector: "!skip" }, path: "edit.yaml" }] }, { "map.yaml": { ...DNS, metadata: { name: "b", labels: { skip: "x" } } } })],
  ["patchesStrategicMerge, by path and inline", top({ patchesStrategicMerge: ["edit.yaml", patchOf("Service", "a", "label").patch] })],
  ["patchesJson6902 after a merge", top({ ...EDITED, patchesJson6902: [{ target: { version: "v1", kind: "Service", name: "a" }, path: "ops.yaml" }] }, { "ops.yaml": "- {op: add, path: /spec/ports/-, value: {name: x, port: 9}}" }), { want: `${MENDED} x=9/TCP` }],
  ["a patch file with several documents, CRLF and anchors", top({ ...EDITED, configMapGenerator: [{ name: "c" }] }, { "edit.yaml": "apiVersion: &v v1\nkind: ConfigMap\nmetadata: {name: c}\ndata: {a: *v}\n---\n---\n".concat(dump(EDIT)).replaceAll("\n", "\r\n") })],
  ["a PatchTransformer file", top({ transformers: ["t.yaml"] }, { "t.yaml": builtin("PatchTransformer", { path: "edit.yaml" }) })],
  ["inline transformers, which run first", top({ transformers: ["t.yaml", dump({ ...builtin("PatchTransformer", { patch: dump(resource("Service", "80,targetPort:7")) }), metadata: { name: "u" } })] }, { "t.yaml": builtin("PatchStrategicMergeTransformer", { paths: ["edit.yaml"] }) })],
  ["a folder of transformers", top({ transformers: ["t"] }, { "t/kustomization.yaml": { resources: ["t.yaml"] }, "t/t.yaml": builtin("PatchTransformer", { path: "edit.yaml" }) })],
  ["a component", top({ components: ["c"] }, { "c/Kustomization": component({ patches: [{ patch: dump(EDIT) }] }) })],
  ["JSON and List resources, under bases", { "kustomization.yml": { bases: ["b"], ...EDITED }, "edit.yaml": JSON.stringify(EDIT), "b/Kustomization": { resources: ["l.json"] }, "b/l.json": JSON.stringify({ apiVersion: "v1", kind: "List", items: [DNS] }) }],
  ["a patch by a name from a middle layer", { "kustomization.yaml": { resources: ["c"], patches: [{ patch: dump({ ...EDIT, metadata: { name: "b-a" } }) }] }, "c/kustomization.yaml": { resources: ["../b"], namePrefix: "c-" }, "b/kustomization.yaml": { resources: ["dns.yaml"], namePrefix: "b-" }, "b/dns.yaml": DNS }, { name: "c-b-a" }],
  ["a base used twice", { "kustomization.yaml": { resources: ["x", "y"], namespace: "n" }, "x/kustomization.yaml": { resources: ["../b"], nameSuffix: "-x", patches: [{ patch: dump(EDIT) }] }, "y/kustomization.yaml": { resources: ["../b"], patches: [patchOf("Service", "a", "53/UDP,$patch:delete")] }, "b/kustomization.yaml": { resources: ["dns.yaml"] }, "b/dns.yaml": DNS }, { name: "a-x" }],
  ["generator inputs that look like manifests", top({ ...EDITED, ...GENERATED, generators: ["g.yaml"] }, { "in/f.txt": "f", "in/e.env": "A=b", "in/g.txt": "g", "g.yaml": builtin("ConfigMapGenerator", { files: ["in/g.txt"] }) })],
  ["a file with a definition, which is a generator's input too", withDefinition({ configMapGenerator: [{ name: "c", files: ["dns.yaml"] }], commonAnnotations: { a: "b" } })],
  ["a JSON patch into a definition", withDefinition({ patchesJson6902: [{ target: { version: "v1", kind: DEFINITION.kind, name: "d" }, patch: "- {op: replace, path: /spec/names/kind, value: E}" }] })],
  ["a replacement from a definition", withDefinition({ replacements: [{ source: { kind: DEFINITION.kind, fieldPath: "spec.group" }, targets: [{ select: { name: "a" }, fieldPaths: ["spec.ports.[name=web].targetPort"], options: { create: true } }] }] }), { want: MENDED.replace(":8", ":site") }],
  ["files outside the root", { "site/kustomization.yaml": { resources: ["../dns.yaml"], patches: [{ path: "$ROOT/edit.yaml" }] }, "dns.yaml": DNS, "edit.yaml": EDIT }, { folder: "site", flags: ["--load-restrictor", "LoadRestrictionsNone"] }],
  ["a Helm chart", top({ resources: [], helmCharts: [{ name: "dns", releaseName: "a", valuesFile: "v.yaml" }], ...EDITED }, { ...CHART, "v.yaml": "port: 53" }), { flags: ["--enable-helm"] }],
  ["a plugin that reads a file beside it", top({ ...EDITED, transformers: ["t.yaml"] }, { "t.yaml": { ...functionConfig({}, "./t.sh"), kind: "Other" }, "t.sh": "#!/bin/sh\nsed -f rule", rule: "s/name: web/name: site/" }), { flags: PLUGINS, want: MENDED.replace("web", "site") }],
  ["a replacement by name", top({ ...EDITED, replacements: [{ source: { kind: "Service", fieldPath: "metadata.name" }, targets: [{ select: { name: "a" }, fieldPaths: ["spec.ports.[name=web].targetPort"], options: { create: true } }] }] }), { want: MENDED.replace(":8", ":a") }],
  ["a replacement by number, from a file", top({ ...EDITED, replacements: [{ path: "r.yaml" }] }, { "r.yaml": { source: { kind: "Service" }, targets: [{ select: { kind: "Service" }, fieldPaths: ["spec.ports.[port=53].appProtocol"], options: { create: true } }] } }), { want: "web=80/TCP,targetPort:8 u=53/UDP,appProtocol:a t=53/TCP,appProtocol:a" }],
  ["an annotation that keeps a twin out", top({ ...EDITED, commonAnnotations: { "portmend.dev/removed": "u" } }), { want: "web=80/TCP,targetPort:8 t=53/TCP" }],
];

function expectMended(root, { folder = ".", flags = [], name = "a", want = MENDED } = {}) {
  const [target, before, scratch] = [`${root}/${folder}`, contents(root), tree()];
  const reply = exec(BIN, ["build", target, ...flags], { env: { ...process.env, TMPDIR: scratch } });
  expect(portsOf(byName(reply)[name]), reply.stderr).toBe(want);
  expect(reply.stderr).not.toContain("[unsure-list]");
  expect(withoutPorts(reply)).toBe(withoutPorts(kustomize(target, ...flags)));
  expect([contents(root), readdirSync(scratch)]).toEqual([before, []]);
}

test.each(TREES)("%s", (_, files, options) => expectMended(tree(files), options));

test.each(["?ref=main", ""])("a remote base that loses a port to its own patch, at %j", (ref) => {
  const remote = tree({
    "b/kustomization.yaml": { resources: ["dns.yaml"], patches: [patchOf("Service", "a", "label")] },
    "b/dns.yaml": DNS,
  });
  commitAll(remote);
  expectMended(tree(top({ resources: [`file://${remote}//b${ref}`], ...EDITED })));
});

test("a base behind a symbolic link", () => {
  const root = tree({
    "real/b/kustomization.yaml": { resources: ["../c"] },
    "real/c/kustomization.yaml": { resources: ["dns.yaml"] },
    "real/c/dns.yaml": DNS,
    ...top({ resources: ["link"], ...EDITED }),
  });
  symlinkSync("real/b", `${root}/link`);
  expectMended(root);
});

describe("containers", () => {
  const build = (...patches) => {
    const reply = portmendBuild(
      tree({
        "a.yaml": workload("u=53/UDP t=53", { name: "a" }),
        "kustomization.yaml": { resources: ["a.yaml"], patches: [patchOf("Deployment", "a", "label"), ...patches] },
      }),
    );
    return byName(reply).a.spec.template.spec.containers.map(
      ({ name, ports = [] }) => `${name}: ${ports.map((port) => port.name)}`,
    );
  };
  const json = (op, path, value) => ({
    target: { kind: "Deployment" },
    patch: JSON.stringify([{ op, path: `/spec/template/spec/containers${path}`, value }]),
  });
  const merge = (container) => ({ patch: dump(resource("Deployment", undefined, { container })) });

  test("keep their lists when moved or renamed", () => {
    expect(build(json("add", "/0", { name: "first" }))).toEqual(["first: ", "app: u,t"]);
    expect(build(json("replace", "/0/name", "new"))).toEqual(["new: u,t"]);
  });

  test("start anew when replaced, deleted or emptied", () => {
    const tcp = { name: "app", ports: [{ name: "t", containerPort: 53 }] };
    expect(build(json("replace", "/0", tcp))).toEqual(["app: t"]);
    expect(build(json("remove", "/0"), json("add", "/-", tcp))).toEqual(["app: t"]);
    expect(build(merge({ $patch: "delete" }), merge(tcp))).toEqual(["app: t"]);
    expect(build(merge({ ports: null }))).toEqual(["app: "]);
  });
});

test("a replacement that copies from a damaged list gets a warning", () => {
  const replacements = [
    {
      source: { kind: "Service", fieldPath: "spec.ports.1.name" },
      targets: [{ select: { kind: "Service" }, fieldPaths: ["metadata.labels.x"], options: { create: true } }],
    },
  ];
  const reply = portmendBuild(tree(top({ ...EDITED, replacements })));
  expect([byName(reply).a.metadata.labels.x, reply.stderr]).toEqual(["t", expect.stringContaining("[copied-damage]")]);
});

test("a tree whose function merges aliases gets none back", () => {
  const files = { "a.yaml": workload("a=80 b=80", { name: "a" }), "t.yaml": functionConfig({ aliases: "merge" }) };
  const root = tree({
    ...files,
    "kustomization.yaml": {
      resources: ["a.yaml"],
      patches: [patchOf("Deployment", "a", "label")],
      transformers: ["t.yaml"],
    },
  });
  expect(portsOf(byName(portmendBuild(root, ...PLUGINS)).a)).toBe("a=80/TCP");
});

test("hand-written originals bring back what was lost before the tree, and not what it deletes", () => {
  const annotations = { "portmend.dev/ports": dump(resource("Service", "s=53/SCTP u=53/UDP t=53").spec.ports) };
  const root = tree(
    top(
      { patches: [patchOf("Service", "a", "53/UDP,$patch:delete")] },
      { "dns.yaml": resource("Service", "u=53/UDP t=53/TCP", { annotations }) },
    ),
  );
  expect(portsOf(byName(portmendBuild(root)).a)).toBe("s=53/SCTP t=53/TCP");
});

describe("as a stand-in for kustomize", () => {
  const root = tree(top(EDITED));

  test("a healthy tree differs only by explicit protocols, and passes check", () => {
    const healthy = tree(top(EDITED, { "dns.yaml": resource("Service", "web=80 u=53/UDP") }));
    const reply = portmendBuild(healthy);
    expect([reply.stdout.replace("    protocol: TCP\n", ""), reply.stderr]).toEqual([kustomize(healthy).stdout, ""]);
    expect(exec(BIN, ["check", "--strict", healthy]).code).toBe(0);
  });

  test("-o writes a file, or one for each resource", () => {
    const [ours, theirs] = [tree(), tree()];
    expect(succeeded(portmendBuild(root, "-o", ours))).toBe("");
    kustomize(root, "-o", theirs);
    expect(readdirSync(ours)).toEqual(readdirSync(theirs));
    succeeded(portmendBuild(`--output=${ours}/all`, root));
    expect(contents(ours)).toEqual(Array(2).fill(portmendBuild(root).stdout));
  });

  test.each([
    ["a missing file", () => [tree({ "kustomization.yaml": { resources: ["absent.yaml"] } })]],
    ["a cycle", () => [tree({ "kustomization.yaml": { resources: ["."] } })]],
    [
      "a file outside the root",
      () => [`${tree({ "a/kustomization.yaml": { resources: ["../dns.yaml"] }, "dns.yaml": DNS })}/a`],
    ],
    ["an unknown flag", () => [root, "--no-such-flag"]],
    ["an empty build", () => [tree({ "kustomization.yaml": { resources: [], namespace: "n" } })]],
  ])("%s gives kustomize's own output and exit code", (_, argsOf) => {
    const args = argsOf();
    expect(portmendBuild(...args)).toEqual(kustomize(...args));
  });

  test("kubectl serves where there is no kustomize, and a message where there is neither", () => {
    const bin = tree();
    const build = () => exec(process.execPath, [BIN, "build", root], { env: { PATH: bin } });
    expect(build()).toMatchObject({ code: 2, stderr: expect.stringContaining("neither kustomize nor kubectl") });
    symlinkSync(where("kubectl"), `${bin}/kubectl`);
    expect(portsOf(byName(build()).a)).toBe(MENDED);
  });

  test.each([[[]], [["--enable-alpha-plugins"]], [PLUGINS]])(
    "with %j, no plugin runs that kustomize would not run",
    (flags) => {
      const plugin = { ...functionConfig({}, "$ROOT/t.sh"), kind: "Other" };
      const files = {
        "t.sh": "#!/bin/sh\ntouch $ROOT/ran; cat",
        "t.yaml": plugin,
        "a/dns.yaml": DNS,
        "a/t.yaml": plugin,
      };
      // With both flags, it is the file outside the root that kustomize refuses.
      const other = tree({
        ...files,
        "a/kustomization.yaml": { resources: ["dns.yaml"], transformers: [flags.length < 2 ? "t.yaml" : "../t.yaml"] },
      });
      expect(portmendBuild(`${other}/a`, ...flags).code).toBe(kustomize(`${other}/a`, ...flags).code);
      expect(existsSync(`${other}/ran`)).toBe(false);
    },
  );
});

describe("the private copy", () => {
  /** A build whose kustomize first runs `script` when it is given the copy. */
  function watched(script) {
    const [bin, scratch] = [
      tree({ "k.sh": `#!/bin/sh\ncase "$2" in */portmend-*) ${script};; esac\nexec ${where("kustomize")} "$@"` }),
      tree(),
    ];
    cpSync(`${bin}/k.sh`, `${bin}/kustomize`);
    const root = tree(
      top(
        { ...EDITED, secretGenerator: [{ name: "s", envs: ["used.env"] }] },
        { "used.env": "A=hunter2", "unrelated.txt": "x" },
      ),
    );
    return {
      bin,
      scratch,
      args: ["build", root],
      env: { ...process.env, PATH: `${bin}:${process.env.PATH}`, TMPDIR: scratch },
    };
  }

  test("is the user's alone, and holds only what the build needs, with no secret copied", () => {
    const { bin, args, env } = watched(
      '{ ls -ld "$TMPDIR"; ls -AR "$TMPDIR"; find "$TMPDIR" -type f -exec cat {} +; } > $ROOT/log',
    );
    succeeded(exec(BIN, args, { env }));
    const log = readFileSync(`${bin}/log`, "utf8");
    expect(log).toMatch(/^drwx------.*used\.env/s);
    expect(log).not.toMatch(/unrelated|hunter2/);
  });

  test("that fails leaves kustomize's list, with a warning", () => {
    const { args, env, scratch } = watched("exit 1");
    const reply = exec(BIN, args, { env });
    expect([portsOf(byName(reply).a), readdirSync(scratch)]).toEqual(["web=80/TCP t=53/TCP", []]);
    expect(reply.stderr).toContain("[unsure-list]");
  });

  test.each([
    ["SIGINT", 130],
    ["SIGTERM", 143],
  ])("is removed on %s", async (signal, code) => {
    const { bin, args, env, scratch } = watched("touch $ROOT/started; exec sleep 60");
    const child = spawn(BIN, args, { env });
    await vi.waitUntil(() => existsSync(`${bin}/started`), 30_000);
    child.kill(signal);
    const [stdout, [exit]] = await Promise.all([child.stdout.toArray(), once(child, "exit")]);
    expect([exit, stdout, readdirSync(scratch)]).toEqual([code, [], []]);
  });
});

describe("check on a kustomization", () => {
  const files = {
    "base/kustomization.yaml": { resources: ["dns.yaml"] },
    "base/dns.yaml": DNS,
    "prod/edit.yaml": EDIT,
    "prod/kustomization.yaml": { resources: ["../base"], namePrefix: "p-", ...EDITED },
  };
  const errorsIn = (cwd, path) => JSON.parse(exec(BIN, ["check", "--quiet", "--format", "json", path], { cwd }).stdout);

  test.each(["prod", "prod/kustomization.yaml", "."])(
    "%s names the files at fault, and the edits that cure them",
    (path) => {
      expect(errorsIn(tree(files), path)).toMatchObject([
        {
          file: { path: "base/dns.yaml" },
          tags: { rule: "lost-port", line: "13" },
          message: expect.stringContaining("Add `protocol: TCP` to 53/TCP (t)"),
        },
        {
          file: { path: "prod/edit.yaml" },
          tags: { rule: "ignored-patch", line: "7" },
          message: expect.stringContaining("Add `protocol: TCP` to this patch entry"),
        },
      ]);
    },
  );

  test("those edits do cure it, and so does build", () => {
    expect(
      errorsIn(
        tree({
          ...files,
          "base/dns.yaml": resource("Service", "web=80/TCP u=53/UDP t=53/TCP"),
          "prod/edit.yaml": resource("Service", "80/TCP,targetPort:8"),
        }),
        ".",
      ),
    ).toEqual([]);
    expect(exec(BIN, ["check"], { input: succeeded(portmendBuild(`${tree(files)}/prod`)) }).code).toBe(0);
  });

  test("a tree that does not build is exit 2, with kustomize's message", () => {
    expect(exec(BIN, ["check", tree({ "kustomization.yaml": { resources: ["absent.yaml"] } })])).toMatchObject({
      code: 2,
      stdout: "",
      stderr: expect.stringContaining("absent.yaml"),
    });
  });
});
