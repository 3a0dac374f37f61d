// `portmend build` on whole trees.
import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { cpSync, existsSync, readdirSync, readFileSync, symlinkSync } from "node:fs";
import { createServer } from "node:http";
import { setTimeout } from "node:timers/promises";
import { promisify } from "node:util";
import { describe, expect, test, vi } from "vitest";
import {
  byName,
  functionConfig,
  kustomize,
  PLUGINS,
  patchOf,
  portmendBuild,
  withoutPorts,
} from "../../support/kustomize.ts";
import { dump, load, portsOf, resource, workload } from "../../support/manifests.ts";
import { BIN, commitAll, exec, succeeded, tree } from "../../support/run.ts";
import { contents, DNS, EDIT, EDITED, MENDED, TREES, top, where } from "../../support/trees.ts";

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

test("a patch whose path is a URL", async () => {
  const server = createServer((_, response) => response.end(dump(EDIT))).listen(0, "127.0.0.1");
  await once(server, "listening");
  const root = tree(top({ patches: [{ path: `http://127.0.0.1:${server.address().port}/edit` }] }));
  const { stdout } = await promisify(execFile)(BIN, ["build", root]).finally(() => server.close());
  expect(portsOf(load(stdout)[0])).toBe(MENDED);
});

test.each([
  ["a container", { container: { $patch: "replace" } }, {}],
  ["the resource", {}, { $patch: "replace" }],
])(
  "a patch that replaces %s, which kustomize ignores whole, is not applied to the ports alone",
  (_, options, fields) => {
    const patch = dump({ ...resource("Deployment", "web=8080", options), ...fields });
    const root = tree(top({ patches: [{ patch }] }, { "dns.yaml": workload("http=80/TCP", { name: "a" }) }));
    const reply = portmendBuild(root);
    expect([reply.stdout, reply.stderr]).toEqual([
      kustomize(root).stdout,
      expect.stringMatching(/ignores th.* whole patch/),
    ]);
    expect(exec(BIN, ["check", root])).toMatchObject({ code: 0, stdout: expect.stringContaining("[unsure-list]") });
  },
);

test("a replaced container gets its ports back, and the warning names what else went", () => {
  const rollout = workload("web=80", { kind: "Rollout", name: "a", container: { env: [], args: ["x"] } });
  const reply = portmendBuild(tree(top({ patches: [patchOf("Rollout", "a", "image")] }, { "dns.yaml": rollout })));
  expect(portsOf(byName(reply).a)).toBe("web=80/TCP");
  expect(reply.stderr).toMatch(/loses 80\/TCP \(web\), and also its args, env.*\[replaced-container\]/);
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

test.each([
  ["a PortMend", functionConfig({ aliases: "merge" })],
  [
    "a ConfigMap",
    { ...functionConfig({}), apiVersion: "v1", kind: "ConfigMap", spec: undefined, data: { aliases: "merge" } },
  ],
])("%s that merges one base's aliases does not reach its sibling", (_, config) => {
  const root = tree({
    "a/app.yaml": workload("a=80 b=80", { name: "a" }),
    "a/t.yaml": config,
    "a/kustomization.yaml": {
      resources: ["app.yaml"],
      patches: [patchOf("Deployment", "a", "label")],
      transformers: ["t.yaml"],
    },
    "b.yaml": workload("a=80 b=80", { name: "b" }),
    "kustomization.yaml": {
      resources: ["a", "b.yaml"],
      patches: ["a", "b"].map((name) => patchOf("Deployment", name, "label")),
    },
  });
  expect(Object.values(byName(portmendBuild(root, ...PLUGINS))).map(portsOf)).toEqual([
    "a=80/TCP",
    "a=80/TCP b=80/TCP",
  ]);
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

  test("-o=FILE names FILE, and a failed write leaves it as it was", () => {
    const cwd = tree();
    succeeded(exec(BIN, ["build", root, "-o=out.yaml"], { cwd }));
    const healthy = tree({ "a.yaml": resource("Service", "80"), "kustomization.yaml": { resources: ["a.yaml"] } });
    const full = exec("sh", ["-c", 'trap "" XFSZ; ulimit -f 0; "$0" build "$1" -o out.yaml', BIN, healthy], { cwd });
    expect([full.code, readdirSync(cwd), contents(cwd)]).toEqual([2, ["out.yaml"], [portmendBuild(root).stdout]]);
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

  test("is the user's alone, and holds only what the build needs", () => {
    const { bin, args, env } = watched(
      '{ ls -ld "$TMPDIR"; ls -AR "$TMPDIR"; find "$TMPDIR" -type f -exec cat {} +; } > $ROOT/log',
    );
    succeeded(exec(BIN, args, { env }));
    const log = readFileSync(`${bin}/log`, "utf8");
    expect(log).toMatch(/^drwx------.*used\.env/s);
    expect(log).not.toMatch(/unrelated/);
  });

  test("is not needed by a tree with nothing at risk, which builds with no temporary folder", () => {
    const reply = exec(BIN, ["build", tree(top({}))], { env: { ...process.env, TMPDIR: "/nonexistent" } });
    expect([reply.code, reply.stderr]).toEqual([0, ""]);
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
  ])("is removed on %s, and kustomize's children end", async (signal, code) => {
    const stubborn = "(trap '' TERM; while mkdir -p $TMPDIR/busy; do sleep 0.1; done) &";
    const { bin, args, env, scratch } = watched(`${stubborn} touch $ROOT/started; wait`);
    const child = spawn(BIN, args, { env });
    await vi.waitUntil(() => existsSync(`${bin}/started`), 30_000);
    child.kill(signal);
    const [stdout, [exit]] = await Promise.all([child.stdout.toArray(), once(child, "exit")]);
    await setTimeout(300);
    expect([exit, stdout, readdirSync(scratch)]).toEqual([code, [], []]);
  });
});
