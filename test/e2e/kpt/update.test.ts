// `portmend update`, with the real kpt.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { cpSync, existsSync, writeFileSync } from "node:fs";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { fetched, upstream } from "../../support/kpt.ts";
import { dump, holderOf, load, notation, resource, unordered } from "../../support/manifests.ts";
import { BIN, count, exec, SEED, succeeded, tree } from "../../support/run.ts";
import { where } from "../../support/trees.ts";

const service = (list, metadata) => resource("Service", list, metadata);
const explicit = (entries) => unordered(notation(entries.map((entry) => ({ protocol: "TCP", ...entry }))));
// kpt alone ignores this edit.
const [TWINS, EDITED] = ["u=53/UDP t=53", "u=53/UDP t=53,targetPort:1053"];

/** Every file with its content, and every folder. */
const contents = (root) =>
  succeeded(exec("sh", ["-c", "find . | sort; find . -type f | sort | xargs cat"], { cwd: root }));

/** A copy of the package, updated by kpt alone. */
function byKptAlone({ cwd, env }, ...args) {
  const copy = tree();
  cpSync(cwd, copy, { recursive: true });
  const KPT_CACHE_DIR = tree();
  cpSync(env.KPT_CACHE_DIR, KPT_CACHE_DIR, { recursive: true });
  return { ...exec("kpt", ["pkg", "update", ...args], { cwd: copy, env: { ...env, KPT_CACHE_DIR } }), root: copy };
}

describe("random changes on both sides", () => {
  const SHAPES = [[""], ["TCP"], ["UDP"], ["UDP", ""], ["", "UDP"], ["TCP", "UDP"], ["UDP", "SCTP", "TCP"]];
  const ALIASES = [
    ["", ""],
    ["TCP", "TCP", "UDP"],
  ];
  const change = fc.constantFrom("none", "none", "edit", "rename", "renumber", "remove", "respell", "add");
  const story = fc.record({
    kind: fc.constantFrom("Service", "Deployment"),
    shapes: fc.array(fc.nat(), { minLength: 1, maxLength: 3 }),
    changes: fc.array(fc.tuple(change, change), { minLength: 9, maxLength: 9 }),
  });

  /**
   * Each side changes each entry independently. The intended list is the local list with upstream's changes applied.
   */
  function versionsOf({ kind, shapes, changes }) {
    const [number, field] = kind === "Service" ? ["port", "targetPort"] : ["containerPort", "hostPort"];
    const choices = kind === "Service" ? SHAPES : [...SHAPES, ...ALIASES];
    const first = shapes
      .flatMap((shape, i) => choices[shape % choices.length].map((protocol) => ({ [number]: 50 + i, protocol })))
      .map(({ protocol, ...entry }, i) => ({ name: `p${i}`, ...entry, ...(protocol && { protocol }) }));
    function changed(entry, i, side) {
      const fresh = 1000 * (side + 1) + i;
      const { protocol, ...implicit } = entry;
      const added = ["UDP", "TCP"].map((one) => ({
        name: `${one.toLowerCase()}${fresh}`,
        [number]: fresh,
        protocol: one,
      }));
      return {
        none: [entry],
        edit: [{ ...entry, [field]: fresh }],
        rename: [{ ...entry, name: `n${fresh}` }],
        renumber: [{ ...entry, [number]: fresh }],
        remove: [],
        respell: [protocol === "TCP" ? implicit : { protocol: "TCP", ...entry }],
        add: [entry, ...added],
      }[changes[i][side]];
    }
    const [theirs, ours] = [0, 1].map((side) => first.flatMap((entry, i) => changed(entry, i, side)));
    const intended = first.flatMap((entry, i) => {
      const [own, ...added] = changed(entry, i, 1);
      return own ? [...changed(own, i, 0), ...added] : changed(entry, i, 0).slice(1);
    });
    return { kind, first, theirs, ours, intended };
  }

  test("each list is merged by key, and everything else is as kpt merged it", () => {
    const stories = fc.sample(story, { seed: SEED, numRuns: count(150) }).map(versionsOf);
    const manifests = (version, labels) =>
      stories.map((one, i) => resource(one.kind, one[version], { name: `r${i}`, labels }));
    const app = fetched(
      upstream({ "a.yaml": manifests("first", { v: "1" }) }, { "a.yaml": manifests("theirs", { v: "2" }) }),
    );
    app.write({ "a.yaml": manifests("ours", { v: "1", ours: "yes" }) });
    const alone = byKptAlone(app, "app@v2");
    succeeded(app.update("app@v2"));

    const docs = load(app.read("a.yaml"));
    const wrongIn = (all) =>
      stories.filter(({ intended }, i) => explicit(holderOf(all[i]).ports ?? []) !== explicit(intended));
    expect(wrongIn(docs)).toEqual([]);
    const kpts = load(succeeded(exec("cat", [`${alone.root}/app/a.yaml`])));
    expect(wrongIn(kpts).length).toBeGreaterThan(0);
    const rest = (all) => JSON.stringify(all, (key, value) => (key === "ports" ? undefined : value));
    expect(rest(docs)).toBe(rest(kpts));

    // kpt damages lists even where upstream has not changed.
    succeeded(app.update("app"));
    expect(load(app.read("a.yaml")).map((doc) => explicit(holderOf(doc).ports ?? []))).toEqual(
      docs.map((doc) => explicit(holderOf(doc).ports ?? [])),
    );
  });
});

test("comments stay with their entries, and upstream's setters arrive", () => {
  const text = (ports) =>
    "apiVersion: v1\nkind: Pod\nmetadata:\n  name: a\nspec:\n  containers:\n" +
    `  - name: app\n    ports:\n${ports.replace(/^(?=.)/gm, "    ")}`;
  const first =
    "- name: http\n  containerPort: 80\n- name: admin\n  containerPort: 80\n" +
    "- name: u\n  containerPort: 53\n  protocol: UDP\n- name: t\n  containerPort: 53\n";
  const withSetter = (ports) => ports.replace("UDP\n", "UDP\n  hostPort: 53 # kpt-set: ${dns}\n");
  const ours = first
    .replace("- name: http", "# for the browser\n- name: http # public")
    .replace("name: admin\n", "name: admin # private\n  # the same server\n")
    .replace("- name: t\n  containerPort: 53\n", "- name: t\n  containerPort: 53 # zone transfers\n  protocol: TCP\n");
  const app = fetched(upstream({ "a.yaml": text(first) }, { "a.yaml": text(withSetter(first)) }));
  app.write({ "a.yaml": text(ours).replaceAll("\n", "\r\n") });
  succeeded(app.update("app@v2"));
  const portsIn = (whole) => whole.slice(whole.indexOf("    ports:"));
  expect(portsIn(app.read("a.yaml"))).toBe(portsIn(text(withSetter(ours))));
});

test("resources are followed when renamed or moved, and left to kpt when copied, ignored or removed", () => {
  const names = ["renamed", "moved", "copied", "ignored", "removed", "unread"];
  const version = (list) => Object.fromEntries(names.map((name) => [`${name}.yaml`, service(list, { name })]));
  const app = fetched(upstream(version(TWINS), version(EDITED)));
  app.write({
    "renamed.yaml": app.read("renamed.yaml").replace("name: renamed", "name: mine\n  namespace: prod"),
    "net/dns.yaml": app.read("moved.yaml"),
    "copy.yaml": app.read("copied.yaml").replace("name: copied", "name: copy"),
    "ignored.yaml": service(TWINS, { name: "ignored", annotations: { "portmend.dev/ignore": "true" } }),
    "template.yaml": "kind: Service\n{{ end }}: [",
    ".krmignore": "template.*\n/unread.yaml\n",
  });
  for (const name of ["moved.yaml", "removed.yaml"]) app.remove(name);
  const alone = byKptAlone(app, "app@v2");
  const reply = app.update("app@v2");
  succeeded(reply);

  expect(["renamed.yaml", "net/dns.yaml", "copied.yaml", "copy.yaml"].map(app.ports)).toEqual([
    EDITED,
    EDITED,
    EDITED,
    TWINS,
  ]);
  expect(app.read("ignored.yaml")).toBe(succeeded(exec("cat", [`${alone.root}/app/ignored.yaml`])));
  expect(app.ports("unread.yaml")).toBe(TWINS);
  expect(existsSync(`${app.cwd}/app/removed.yaml`)).toBe(false);
  expect(reply.stderr).toMatch(/app\/net\/dns\.yaml: .* upstream's moved\.yaml; merged only its ports/);
  expect(reply.stderr.startsWith(alone.stderr)).toBe(true);
});

describe("subpackages", () => {
  const Kptfile = (name, rest) => ({ apiVersion: "kpt.dev/v1", kind: "Kptfile", metadata: { name }, ...rest });

  test("a subpackage with no upstream, and another that the parent only declares, on a branch that has moved", () => {
    const library = upstream({ "a.yaml": service(TWINS) });
    const git = { repo: library.url, directory: "/", ref: "main" };
    const version = (list) => ({
      "inner/Kptfile": Kptfile("inner"),
      "inner/a.yaml": service(list),
      "named/Kptfile": Kptfile("named", { upstream: { type: "git", git, updateStrategy: "resource-merge" } }),
    });
    const app = fetched(upstream(version(TWINS), version(EDITED)));
    library.release("v2", { "a.yaml": service(EDITED) });
    const ours = service(`${TWINS},nodePort:30053`);
    app.write({ "inner/a.yaml": ours, "named/a.yaml": ours });
    succeeded(app.update("app@v2"));
    expect(["inner/a.yaml", "named/a.yaml"].map(app.ports)).toEqual(
      Array(2).fill("u=53/UDP t=53,nodePort:30053,targetPort:1053"),
    );
  });

  test("a subpackage that is copied into the parent gets the changes of both upstreams", () => {
    const library = upstream({ "a.yaml": service(TWINS) });
    const copy = fetched(library, "main");
    const parent = upstream(copy.cwd);
    const app = fetched(parent);
    copy.write({ "a.yaml": service("u=53/UDP,appProtocol:dns t=53") });
    parent.release("v2", copy.cwd);
    library.release("v2", { "a.yaml": service(EDITED) });
    app.write({ "app/a.yaml": service(`${TWINS},nodePort:30053`) });
    succeeded(app.update("app@v2"));
    expect(app.ports("app/a.yaml")).toBe("u=53/UDP,appProtocol:dns t=53,nodePort:30053,targetPort:1053");
  });
});

describe("what portmend leaves to kpt, and failed updates", () => {
  const repository = upstream({ "a.yaml": service(TWINS) }, { "a.yaml": service(EDITED), "new/b.yaml": service("80") });
  const edited = () => {
    const app = fetched(repository);
    app.write({ "a.yaml": service(`${TWINS} web=80`) });
    return app;
  };

  /** An environment in which `program` runs `script` first. In the script, $REAL is the real program. */
  function before(program, script, { env }) {
    const bin = tree({ "shim.sh": `#!/bin/sh\nREAL=${where(program)}\n${script}\nexec $REAL "$@"\n` });
    cpSync(`${bin}/shim.sh`, `${bin}/${program}`);
    return { bin, env: { ...env, PATH: `${bin}:${env.PATH}` } };
  }

  test("another strategy's result", () => {
    const app = edited();
    const args = ["--strategy", "force-delete-replace", "app@v2"];
    const { root, ...reply } = byKptAlone(app, ...args);
    expect(app.update(...args)).toEqual(reply);
    expect(contents(app.cwd)).toBe(contents(root));
  });

  test.each(["app@v9", "app@v2 --strategy=fast-forward", "nowhere"])(
    "the failure of %s, after which the package is as it was",
    (line) => {
      const args = line.split(" ");
      const app = edited();
      const was = contents(app.cwd);
      const { root, ...alone } = byKptAlone(app, ...args);
      const reply = app.update(...args);
      expect({ ...reply, stderr: reply.stderr.replaceAll(app.cwd, root) }).toEqual({ ...alone, code: 1 });
      expect(contents(app.cwd)).toBe(was);
    },
  );

  test("an update that portmend cannot finish writes nothing", () => {
    const app = edited();
    const was = contents(app.cwd);
    const { env } = before("git", 'case "$*" in *read-tree*) echo "fatal: broken" >&2; exit 1;; esac', app);
    const { code, stderr } = exec(BIN, ["update", "@v2"], { cwd: `${app.cwd}/app`, env });
    expect([code, stderr]).toEqual([2, expect.stringMatching(/cannot fetch .*as it was.*broken\n$/)]);
    expect(contents(app.cwd)).toBe(was);
  });

  test("an update that is killed after kpt's merge writes nothing", async () => {
    const app = edited();
    const was = contents(app.cwd);
    const { env } = before("kpt", '$REAL "$@"; kill -KILL $PPID; exit', app);
    const child = spawn(BIN, ["update", "app@v2"], { cwd: app.cwd, env: { ...env, TMPDIR: tree() } });
    expect(await once(child, "exit")).toEqual([null, "SIGKILL"]);
    expect(contents(app.cwd)).toBe(was);
  });

  test("a file that is saved while kpt runs is merged as it was saved", () => {
    const app = edited();
    const saved = `sed -i s/web/site/ ${app.cwd}/app/a.yaml; echo mine > ${app.cwd}/app/notes.txt`;
    const { env } = before("kpt", saved, app);
    succeeded(exec(BIN, ["update", "app@v2"], { cwd: app.cwd, env }));
    expect([app.ports("a.yaml"), app.read("notes.txt")]).toEqual([`${EDITED} site=80`, "mine\n"]);
  });

  test("a file that keeps changing is named, and stays as it was saved", () => {
    const app = edited();
    const { env } = before("kpt", `echo "# saved" >> ${app.cwd}/app/a.yaml`, app);
    const { code, stderr } = exec(BIN, ["update", "app@v2"], { cwd: app.cwd, env });
    expect([code, stderr]).toEqual([2, expect.stringMatching(/app.a.yaml: this file changed during each of 3 runs/)]);
    expect([app.read("a.yaml").match(/# saved/g).length, app.read("Kptfile")]).toEqual([
      3,
      expect.stringContaining("ref: v1"),
    ]);
  });

  test.each([
    ["a kpt that a version manager starts by a file in the working directory", "[ -f .tool-versions ] || exit 9"],
    ["a kpt whose cache is elsewhere", "export KPT_CACHE_DIR=$ROOT/cache"],
  ])("it works with %s", (_, script) => {
    const app = edited();
    writeFileSync(`${app.cwd}/.tool-versions`, "");
    const { env } = before("kpt", script, app);
    succeeded(exec(BIN, ["update", "app@v2"], { cwd: app.cwd, env: { ...env, KPT_CACHE_DIR: tree() } }));
    expect(app.ports("a.yaml")).toBe(`${EDITED} web=80`);
  });

  test("a file that portmend cannot read is left to kpt, with a finding", () => {
    const app = edited();
    app.write({ "a.yaml": service(TWINS, { annotations: { "portmend.dev/remove": "u" } }) });
    const { root } = byKptAlone(app, "app@v2");
    const { code, stderr } = app.update("app@v2");
    expect([code, stderr]).toEqual([0, expect.stringMatching(/a.yaml: .* merge is kept unchecked/)]);
    expect(contents(app.cwd)).toBe(contents(root));
  });
});

describe("compared with kpt alone, where no list is at risk", () => {
  const PATHS = [
    "a.yaml",
    "b.yaml",
    "notes.txt",
    "x",
    "x/c.yaml",
    "y/z/d.yaml",
    "y/run.sh",
    "sub/Kptfile",
    "sub/e.yaml",
  ];
  const version = fc.dictionary(fc.constantFrom(...PATHS), fc.integer({ min: 1, max: 2 }), { minKeys: 2 });
  const story = fc.record({
    versions: fc.tuple(version, version),
    ours: fc.subarray(["edit", "remove", "link", "odd name", "empty folder", "private"], { maxLength: 3 }),
    strategy: fc.constantFrom("", "", "--strategy=fast-forward", "--strategy force-delete-replace"),
    named: fc.constantFrom("app@v2", "./app/@v2", "$PWD/app@v2", "@v2", "app", "app@v9"),
  });

  function filesOf(numbers) {
    const content = (path, number) => {
      if (path.endsWith("Kptfile")) return { apiVersion: "kpt.dev/v1", kind: "Kptfile", metadata: { name: "sub" } };
      return path.endsWith(".yaml") ? service(`web=80,targetPort:${number}`, { name: path.at(-6) }) : `${number}\n`;
    };
    const paths = Object.keys(numbers).filter((path) => path !== "x" || !numbers["x/c.yaml"]);
    return Object.fromEntries(paths.map((path) => [path, content(path, numbers[path])]));
  }

  const LOCAL = {
    edit: "for file in $(find . -name '*.yaml'); do echo '  type: NodePort' >> $file; done",
    remove: "rm -rf y b.yaml",
    link: "ln -s ../outside.txt link.txt; ln -s y linked; echo mine > ../outside.txt",
    "odd name": "echo menu > \"$(printf 'caf\\351 @.txt')\"",
    "empty folder": "mkdir -p empty/inside",
    private: "echo key > key.txt; chmod 600 key.txt",
  };
  const LISTING = "find . -printf '%p %y %m %l\\n' | sort; find . -type f -print0 | sort -z | xargs -0 cat";

  test.each(fc.sample(story, { seed: SEED, numRuns: count(16), unbiased: true }))(
    "%j",
    ({ versions, ours, strategy, named }) => {
      const app = fetched(upstream(...versions.map(filesOf)));
      succeeded(exec("sh", ["-c", ours.map((edit) => LOCAL[edit]).join("\n")], { cwd: `${app.cwd}/app` }));
      function outcomeOf(command) {
        const root = tree();
        const prepare = `cp -a ${app.cwd}/. . && export KPT_CACHE_DIR=${tree()} && cd ${named === "@v2" ? "app" : "."}`;
        const reply = exec("sh", ["-c", `${prepare} && ${command} ${named} ${strategy}`], { cwd: root });
        // kpt lists the modified files in any order.
        const stderr = reply.stderr.replaceAll(root, "").replace(/\S*kpt-(get|empty)-\d+|(?<=modified: ).*/g, "");
        return { ...reply, stderr, files: exec("sh", ["-c", LISTING], { cwd: root }).stdout };
      }
      const real = outcomeOf("kpt pkg update");
      // kpt alone leaves a failed update half done.
      const untouched = exec("sh", ["-c", LISTING], { cwd: app.cwd }).stdout;
      expect(outcomeOf(`${BIN} update`)).toEqual(real.code === 0 ? real : { ...real, files: untouched });
    },
  );
});

test.each([
  ["tracks an upstream", "", false],
  ["has explicitProtocols: false", "false", false],
  ["has only a validator", undefined, true],
])("in a package that %s, the validator advises only what the mutator would do", (_, explicitProtocols, advises) => {
  const tracked = { upstream: { type: "git", git: { repo: "file:///none", directory: "/", ref: "v1" } } };
  const mutator = { exec: BIN, ...(explicitProtocols && { configMap: { explicitProtocols } }) };
  const Kptfile = {
    apiVersion: "kpt.dev/v1",
    kind: "Kptfile",
    metadata: { name: "app" },
    ...(explicitProtocols === "" && tracked),
    pipeline: { mutators: advises ? [] : [mutator], validators: [{ exec: BIN, configMap: { mode: "check" } }] },
  };
  const reply = exec("kpt", [
    "fn",
    "render",
    "--allow-exec",
    tree({ Kptfile: dump(Kptfile), "a.yaml": service("web=80") }),
  ]);
  expect([reply.code, reply.stderr.includes("no protocol is stated")]).toEqual([0, advises]);
});
