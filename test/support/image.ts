// The image's tests under each tool that runs it. The caller supplies the `docker`.
import { chmodSync, cpSync, existsSync, readFileSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { patchOf } from "./kustomize.ts";
import { dump, load, portsOf, resource } from "./manifests.ts";
import { projectFile } from "./packaging.ts";
import { commitAll, exec, ROOT, succeeded, tree } from "./run.ts";

const RESTORED = projectFile("examples/container/expected.txt");

/** A folder that everyone may read. */
function openTree(files) {
  const root = tree(files);
  chmodSync(root, 0o755);
  return root;
}

function example(name = "container") {
  const root = openTree();
  cpSync(`${ROOT}/examples/${name}`, root, { recursive: true });
  return root;
}

/** The `docker` on the PATH of `env` has portmend:latest. */
export function testImage(env) {
  const run = (program, args, options) => exec(program, args, { env, ...options });
  const mount = (source) => ["--mount", `type=bind,src=${source},dst=/repo`];
  const kustomize = (cwd, ...flags) => run("kustomize", ["build", "--enable-alpha-plugins", ...flags, "prod"], { cwd });
  const docker = (flags, args, options) =>
    run("docker", ["run", "--rm", "-i", "--network", "none", ...flags, "portmend:latest", ...args], options);
  const failure = (pattern) => ({ code: 1, stdout: "", stderr: expect.stringMatching(pattern) });

  describe("under kustomize", () => {
    test("examples/container gives its output, and its finding names a file of the host", () => {
      const cwd = example();
      const reply = run("./run.sh", [], { cwd });
      expect(succeeded(reply)).toBe(RESTORED);
      const [, file] = /warning: (\S+):\d+: .*\[lost-port\]/.exec(reply.stderr);
      expect([file, existsSync(`${cwd}/${file}`)]).toEqual(["base/service.yaml", true]);
    });

    test("kubectl kustomize runs it too", () => {
      const cwd = example();
      const args = ["kustomize", "--enable-alpha-plugins", ...mount(cwd), "prod"];
      expect(succeeded(run("kubectl", args, { cwd }))).toBe(RESTORED);
    });

    test("a tree that is not mounted, or is mounted by a relative path, fails the build", () => {
      const cwd = example();
      const noFolder = failure(/\/repo\/prod: there is no such folder\. .*absolute path: --mount/);
      expect(kustomize(cwd)).toEqual(noFolder);
      expect(kustomize(cwd, ...mount("."))).toEqual(noFolder);
    });

    test.each([
      [".", "/repo"],
      ["base", "/repo/base"],
      ["prod/labels.yaml", "/repo/prod/labels.yaml"],
    ])("so does one whose %s is closed to nobody, until --as-current-user", (closed, inContainer) => {
      const cwd = example();
      chmodSync(`${cwd}/${closed}`, 0o700);
      expect(kustomize(cwd, ...mount(cwd))).toEqual(failure(`read ${inContainer} is denied. Pass --as-current-user`));
      if (closed === ".") expect(succeeded(kustomize(cwd, ...mount(cwd), "--as-current-user"))).toBe(RESTORED);
    });
  });

  describe("in a base, under kustomize", () => {
    const overlay = (patch) => ({ resources: ["../base"], patches: [patchOf("Service", "a", patch)] });
    const withOverlays = (list, prod, stage) =>
      openTree({
        "base/a.yaml": resource("Service", list),
        "base/ports.yaml": projectFile("fn-config/container/restore-ports.yaml").replace("/repo/prod", "/repo/base"),
        "base/kustomization.yaml": { resources: ["a.yaml"], transformers: ["ports.yaml"] },
        "prod/kustomization.yaml": overlay(prod),
        "stage/kustomization.yaml": overlay(stage),
      });
    const portsIn = (reply) => portsOf(load(succeeded(reply))[0]);

    test("a port that one overlay deletes is closed there, and stays as it is written in the other", () => {
      const built = (...patches) => {
        const cwd = withOverlays("w=80 d=6060", ...patches);
        return kustomize(cwd, ...mount(cwd));
      };
      expect(portsIn(built("6060,$patch:delete", "label"))).toBe("w=80");
      const other = built("label", "6060,$patch:delete");
      expect([portsIn(other), other.stderr]).toEqual(["w=80 d=6060", expect.stringContaining("warning: stage/kust")]);
    });

    test("it fails where that would cost the other overlay a twin", () => {
      const cwd = withOverlays("u=53/UDP t=53", "label", "53,$patch:delete");
      expect(kustomize(cwd, ...mount(cwd))).toEqual(failure(/error: prod.*Move the function to the top/));
    });

    test("an overlay that is closed to nobody is not taken for none", () => {
      const cwd = withOverlays("w=80 d=6060", "6060,$patch:delete", "label");
      chmodSync(`${cwd}/prod`, 0o700);
      const reply = kustomize(cwd, ...mount(cwd));
      expect([portsIn(reply), reply.stderr]).toEqual(["w=80", expect.stringContaining("/repo/prod is denied")]);
    });

    test("it sees an overlay that is mounted on its own", () => {
      const cwd = withOverlays("w=80 d=6060", "6060,$patch:delete", "label");
      const mounts = ["base", "prod"].flatMap((name) => ["--mount", `type=bind,src=${cwd}/${name},dst=/repo/${name}`]);
      expect(portsIn(kustomize(cwd, ...mounts))).toBe("w=80");
    });
  });

  describe("under kpt", () => {
    function render(Kptfile) {
      const root = tree({ Kptfile, "a.yaml": resource("Service", "u=53/UDP t=53") });
      const reply = run("kpt", ["fn", "render", root], { env: { ...env, KPT_FN_RUNTIME: "docker" } });
      return { ...reply, ports: portsOf(load(readFileSync(`${root}/a.yaml`, "utf8"))[0]) };
    }

    test("the pipeline of fn-config/kpt records, restores and checks", () => {
      expect(render(projectFile("fn-config/kpt/Kptfile"))).toMatchObject({ code: 0, ports: "u=53/UDP t=53/TCP" });
    });
  });

  describe("on its own", () => {
    test("it restores in a pipe", () => {
      const [recorded] = load(succeeded(docker([], ["record"], { input: dump(resource("Service", "u=53/UDP t=53")) })));
      recorded.spec.ports.shift();
      expect(portsOf(load(succeeded(docker([], [], { input: dump(recorded) })))[0])).toBe("u=53/UDP t=53/TCP");
    });

    test("check names the host's files", () => {
      const root = openTree({ "app/a.yaml": resource("Service", "70000") });
      for (const path of [".", "/repo"]) {
        const [finding] = JSON.parse(
          docker(["-v", `${root}:/repo:ro`, "-w", "/repo"], ["check", "--format", "json", path]).stdout,
        );
        expect(finding.file.path).toBe("app/a.yaml");
      }
    });

    test("it says that /tmp is read-only, and that git is missing", () => {
      const root = example("build");
      commitAll(root);
      const volume = ["-v", `${root}:/repo:ro`, "-w", "/repo"];
      const said = ({ stdout, stderr }) => stdout + stderr;
      expect(said(docker([...volume, "--read-only"], ["build", "prod"]))).toMatch(/\/tmp \(EROFS\).*TMPDIR/);
      expect(said(docker(volume, ["check", "--since", "main", "."]))).toMatch(/git is not on PATH/);
    });

    test("it says that --fix may not write, and changes nothing", () => {
      const root = example("build");
      const { code, stdout } = docker(["-v", `${root}:/repo`, "-w", "/repo"], ["check", "--fix", "."]);
      expect([code, stdout]).toEqual([1, expect.stringContaining("read-only")]);
      expect(readFileSync(`${root}/base/service.yaml`, "utf8")).toBe(projectFile("examples/build/base/service.yaml"));
    });
  });
}
