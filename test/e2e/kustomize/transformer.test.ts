// The function as one line of a kustomization, under real kustomize.
import { appendFileSync, cpSync, existsSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { describe, expect, test } from "vitest";
import {
  byName,
  functionConfig,
  kustomize,
  PLUGINS,
  pairFiles,
  patchOf,
  portmendBuild,
  withStandInDocker,
} from "../../support/kustomize.ts";
import { dump, load, portsOf, resource, unordered, workload } from "../../support/manifests.ts";
import { BIN, commitAll, exec, ROOT, succeeded, tree } from "../../support/run.ts";
import { builtin, component, contents, EDITED, MENDED, TREES, top, where } from "../../support/trees.ts";

const LINE = functionConfig({});
const listed = (fields = {}, files = {}) =>
  top({ ...EDITED, transformers: ["line.yaml"], ...fields }, { "line.yaml": LINE, ...files });
const portsIn = (reply, name = "a") => unordered(portsOf(byName(reply)[name]));
const UNMENDED = "t=53/TCP web=80/TCP";

function addLine(folder) {
  const file = `${folder}/${readdirSync(folder).find((name) => name.startsWith("kustomization."))}`;
  const [{ transformers, ...rest }] = load(readFileSync(file, "utf8"));
  if (transformers) writeFileSync(file, dump({ ...rest, transformers: [...transformers, "line.yaml"] }));
  else appendFileSync(file, "transformers: [line.yaml]\n");
  writeFileSync(`${folder}/line.yaml`, dump({ ...LINE, metadata: { ...LINE.metadata, name: "line" } }));
}

test.each(TREES)("%s gives what build gives", (_, files, { folder = ".", flags = [] } = {}) => {
  const [root, scratch] = [tree(files), tree()];
  const built = portmendBuild(`${root}/${folder}`, ...flags);
  addLine(`${root}/${folder}`);
  const before = contents(root);
  const reply = exec("kustomize", ["build", `${root}/${folder}`, ...flags, ...PLUGINS], {
    env: { ...process.env, TMPDIR: scratch },
  });
  expect(byName(reply)).toEqual(byName(built));
  expect([contents(root), readdirSync(scratch)]).toEqual([before, []]);
});

test("the transformer follows a remote base", () => {
  const remote = tree(top(EDITED));
  commitAll(remote);
  const root = tree(listed({ resources: [`file://${remote}?ref=main`], patches: [] }));
  expect(portsIn(kustomize(...PLUGINS, root))).toBe(unordered(MENDED));
});

test("the transformer prints one line for each repair, and a note only where a twin came back", () => {
  const linesOn = (list) => kustomize(...PLUGINS, tree(listed({}, { "dns.yaml": resource("Service", list) }))).stderr;
  expect(linesOn("web=80/TCP")).toMatch(/^portmend: warning: .*applied it \[ignored-patch\]\n$/);
  expect(linesOn("web=80/TCP u=53/UDP t=53")).toMatch(
    /^(portmend: warning: .*\]\n){2}portmend: note: .*Deploy with.*\n$/,
  );
});

test("a later transformer is neither run early nor undone", () => {
  const later = builtin("PatchTransformer", patchOf("Service", "a", { op: "remove", path: "/1" }));
  const root = tree(listed({ transformers: ["line.yaml", "later.yaml"] }, { "later.yaml": later }));
  expect(portsIn(kustomize(...PLUGINS, root))).toBe("t=53/TCP web=80/TCP,targetPort:8");
});

test("a shared folder may mark its config as local", () => {
  const local = {
    ...LINE,
    metadata: { name: "p", annotations: { ...LINE.metadata.annotations, "config.kubernetes.io/local-config": "true" } },
  };
  const root = tree(
    listed(
      { transformers: ["shared"] },
      { "shared/kustomization.yaml": { resources: ["p.yaml"] }, "shared/p.yaml": local },
    ),
  );
  expect(portsIn(kustomize(...PLUGINS, root))).toBe(unordered(MENDED));
});

test("annotations keep their meaning under the transformer", () => {
  const build = (annotations) => portsIn(kustomize(...PLUGINS, tree(listed({ commonAnnotations: annotations }))));
  expect(build({ "portmend.dev/ignore": "true" })).toBe("t=53 web=80/TCP");
  expect(build({ "portmend.dev/removed": "53/UDP" })).toBe("t=53/TCP web=80/TCP,targetPort:8");
  expect(build({ "portmend.dev/ports": "[{name: s, port: 53, protocol: SCTP}, {name: t, port: 53}]" })).toBe(
    unordered(`s=53/SCTP ${MENDED}`),
  );
});

/** Runs the real kustomize, with one on PATH that first runs `script` and notes each of its runs. */
function withOtherKustomize(root, script = "", flags = PLUGINS) {
  const bin = tree({ "k.sh": `#!/bin/sh\necho "$*" >> $ROOT/log\n${script}\nexec ${where("kustomize")} "$@"` });
  cpSync(`${bin}/k.sh`, `${bin}/kustomize`);
  const reply = exec(where("kustomize"), ["build", ...flags, root], {
    env: { ...process.env, PATH: `${bin}:${process.env.PATH}` },
  });
  return { ...reply, runs: existsSync(`${bin}/log`) ? readFileSync(`${bin}/log`, "utf8").trim().split("\n") : [] };
}

describe("in lower layers too", () => {
  /** One layer for each list of patches, each with the transformer, which logs its runs. */
  function layers(base, ...patches) {
    const layer = (own, i) => ({
      resources: [i === 0 ? "a.yaml" : `../${i - 1}`],
      patches: own.map((patch) => patchOf("Service", "a", patch)),
      transformers: ["../line"],
    });
    const root = tree({
      "0/a.yaml": resource("Service", base),
      ...Object.fromEntries(patches.map((own, i) => [`${i}/kustomization.yaml`, layer(own, i)])),
      "line/kustomization.yaml": { resources: ["line.yaml"] },
      "line/line.yaml": functionConfig({}, "$ROOT/line.sh"),
      "line.sh": `#!/bin/sh\necho >> $ROOT/calls; exec ${BIN}`,
    });
    return {
      ...withOtherKustomize(`${root}/${patches.length - 1}`),
      calls: readFileSync(`${root}/calls`, "utf8").length,
    };
  }

  test("the transformer never runs in a copy, and five layers take at most two builds each", () => {
    const reply = layers("u=53/UDP t=53", ["label"], ["a=1"], ["53,targetPort:5"], ["b=2"], ["1,$patch:delete"]);
    expect([portsIn(reply), reply.calls]).toEqual(["b=2/TCP t=53/TCP,targetPort:5 u=53/UDP", 5]);
    expect(reply.runs.length).toBeLessThanOrEqual(9);
  });

  test("a number that a bare delete closes stays closed", () => {
    expect(portsIn(layers("u=53/UDP t=53 w=80", ["label"], ["53,$patch:delete"]))).toBe("w=80/TCP");
  });

  test.each([
    [0, "t=53/TCP w=80/TCP"],
    [2, "t=53/TCP u=53/UDP"],
  ])("a later patch of position %i sees the repaired list, and gets a warning", (position, wanted) => {
    const reply = layers("u=53/UDP t=53 w=80", ["label"], [{ op: "remove", path: `/${position}` }]);
    expect([portsIn(reply), reply.stderr]).toEqual([wanted, expect.stringMatching(/by position.*\[unsure-list\]/)]);
  });
});

describe("the transformer's private copy", () => {
  test("is not built where nothing is at risk", () => {
    const root = tree(
      listed({ patches: [patchOf("Deployment", "a", "image")] }, { "dns.yaml": workload("web=80", { name: "a" }) }),
    );
    expect(withOtherKustomize(root)).toMatchObject({ code: 0, stderr: "", runs: [] });
  });

  test("is built by the kustomize that runs the function, where PATH has none", () => {
    const bin = tree();
    symlinkSync(process.execPath, `${bin}/node`);
    const reply = exec(where("kustomize"), ["build", ...PLUGINS, tree(listed())], { env: { PATH: bin } });
    expect(portsIn(reply)).toBe(unordered(MENDED));
  });

  test("renders a chart with the Helm and the Kubernetes version that the user named", () => {
    const [, files] = TREES.find(([name]) => name === "a Helm chart");
    const template = files["charts/dns/templates/a.yaml"].replaceAll(".Values.port", ".Capabilities.KubeVersion.Minor");
    const root = tree({
      ...files,
      "charts/dns/templates/a.yaml": template.replace("name: web", "name: {{ .Values.web }}"),
      "helm.sh": '#!/bin/sh\n[ "$1" = template ] && set -- "$@" --set web=web\nexec helm "$@"\n',
    });
    addLine(root);
    const flags = ["--enable-helm", "--helm-command", "./helm.sh", "--helm-kube-version", "1.53.0"];
    expect(portsIn(exec("kustomize", ["build", ...PLUGINS, ...flags], { cwd: root }))).toBe(unordered(MENDED));
  });

  test("gets no plugin or Helm flag that the tree has no use for", () => {
    expect(withOtherKustomize(tree(listed())).runs).toEqual([expect.not.stringContaining("--enable")]);
  });

  test.each([
    ["fails", "exit 1"],
    ["prints no YAML", "printf 'kind: Service\\nspec: [\\n'; exit"],
    ["gives another list", `${where("kustomize")} "$@" | sed 's/port: 80/port: 81/'; exit`],
    ["hangs", "exec sleep 600"],
  ])("that %s leaves the list unrepaired, with a warning", (_, script) => {
    const reply = withOtherKustomize(tree(listed()), script);
    expect([portsIn(reply), reply.stderr]).toEqual([UNMENDED, expect.stringContaining("[unsure-list]")]);
  });
});

describe("where the transformer cannot see the tree", () => {
  const oneLine = (advice) => expect.stringMatching(new RegExp(`^portmend: info: .*only normalized.*${advice}.*\\n$`));

  test("in a Component", () => {
    const root = tree(
      listed(
        { patches: [], transformers: [], components: ["c"] },
        {
          "c/kustomization.yaml": component({
            patches: [patchOf("Service", "a", "label")],
            transformers: ["line.yaml"],
          }),
          "c/line.yaml": LINE,
        },
      ),
    );
    const reply = kustomize(...PLUGINS, root);
    expect([portsIn(reply), reply.stderr]).toEqual([UNMENDED, oneLine("not of a Component")]);
  });

  test("with no kustomize on PATH, and a parent that is not known to be one", () => {
    const bin = tree();
    symlinkSync(process.execPath, `${bin}/node`);
    cpSync(where("kustomize"), `${bin}/deploy`, { dereference: true });
    const reply = exec(`${bin}/deploy`, ["build", ...PLUGINS, tree(listed())], { env: { PATH: bin } });
    expect([portsIn(reply), reply.stderr]).toEqual([UNMENDED, oneLine("PATH")]);
  });

  const inContainer = (name) => readFileSync(`${ROOT}/fn-config/container/${name}`, "utf8");
  const unmounted = (root) =>
    exec("kustomize", ["build", "--enable-alpha-plugins", root], { env: withStandInDocker() });

  test("in a container with no mount", () => {
    const reply = unmounted(tree(listed({}, { "line.yaml": inContainer("restore-ports.yaml") })));
    expect(reply).toMatchObject({ code: 1, stdout: "", stderr: expect.stringContaining("--mount") });
  });

  test("the transformer still restores from a record", () => {
    const files = {
      ...pairFiles(),
      "record/record.yaml": inContainer("record-ports/record.yaml"),
      "line.yaml": inContainer("restore-ports.yaml"),
    };
    const reply = unmounted(tree(listed({ components: ["record"] }, files)));
    expect([portsIn(reply), reply.stderr]).toEqual([
      "t=53/TCP u=53/UDP web=80/TCP",
      expect.stringMatching(/^[^\n]*\[spelled-twin\]\n$/),
    ]);
  });
});

test("a pipe and kpt never read the tree that they run in", () => {
  const cwd = tree(listed());
  const damaged = resource("Service", "web=80/TCP t=53");
  expect(unordered(portsOf(load(succeeded(exec(BIN, [], { cwd, input: dump(damaged) })))[0]))).toBe(UNMENDED);
  const pkg = tree({ "a.yaml": damaged });
  succeeded(exec("kpt", ["fn", "eval", pkg, "--exec", BIN, "--fn-config", "line.yaml"], { cwd }));
  expect(unordered(portsOf(load(readFileSync(`${pkg}/a.yaml`, "utf8"))[0]))).toBe(UNMENDED);
});
