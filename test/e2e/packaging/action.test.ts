// action.yml's steps, run as a GitHub runner would run them, and linted by actionlint.
import { existsSync, writeFileSync } from "node:fs";
import { basename, dirname, resolve } from "node:path";
import { describe, expect, test } from "vitest";
import { dump, load, resource } from "../../support/manifests.ts";
import { clone, git, projectFile, withTools } from "../../support/packaging.ts";
import { application, source } from "../../support/repository.ts";
import { commitAll, exec, ROOT, succeeded, tree } from "../../support/run.ts";

const [action] = load(projectFile("action.yml"));
const [workflow] = load(projectFile("examples/ci/workflow.yaml"));
const exampleStep = workflow.jobs.check.steps.at(-1);

/** Two copies of the action: as a runner downloads it, and with a portmend that only prints its arguments. */
const REAL = clone();
const PRINTS_ARGUMENTS = tree({
  "package.json": '{"scripts": {"build": "exit 0"}}',
  "dist/portmend.cjs": "console.log(JSON.stringify(process.argv.slice(2)));",
});

/** Runs the steps until one fails, and returns the last step's output. `base` is set on a pull request. */
function runAction(actionPath, { cwd, base = "", inputs = {} }) {
  const context = { "github.event.pull_request.base.sha": base };
  const evaluate = (text) => text.replace(/\$\{\{ (.*?) \}\}/g, (_, name) => context[name]);
  for (const [name, input] of Object.entries(action.inputs)) {
    context[`inputs.${name}`] = inputs[name] ?? evaluate(input.default);
  }
  let reply = null;
  for (const step of action.runs.steps) {
    const stepEnv = Object.entries(step.env ?? {}).map(([name, value]) => [name, evaluate(value)]);
    const env = { ...withTools([]), ...Object.fromEntries(stepEnv), GITHUB_ACTION_PATH: actionPath };
    reply = exec(step.shell, ["--noprofile", "--norc", "-eo", "pipefail", "-c", step.run], {
      cwd: resolve(cwd, evaluate(step["working-directory"] ?? ".")),
      env,
    });
    if (reply.code !== 0) break;
  }
  return reply;
}

const argumentsFor = (job) => JSON.parse(succeeded(runAction(PRINTS_ARGUMENTS, job)));

/** A checkout of a pull request that changes a Service's ports. Like actions/checkout, it is shallow by default. */
function pullRequest(before, after, cloneFlags = ["--depth=1"]) {
  const origin = tree({ "service.yaml": resource("Service", before) });
  commitAll(origin);
  const base = succeeded(git(origin, ["rev-parse", "HEAD"])).trim();
  succeeded(git(origin, ["switch", "--create", "change"]));
  writeFileSync(`${origin}/service.yaml`, dump(resource("Service", after)));
  succeeded(git(origin, ["commit", "-am", "change"]));
  const cwd = tree();
  succeeded(git(cwd, ["clone", ...cloneFlags, `file://${origin}`, "."]));
  return { cwd, base };
}

describe("with the real portmend", () => {
  test("a sound repository passes", () => {
    const cwd = tree({ "service.yaml": resource("Service", "80/TCP") });
    expect(succeeded(runAction(REAL, { cwd }))).toContain("0 errors");
  });

  test("a pull request that client-side apply would damage fails", () => {
    expect(runAction(REAL, pullRequest("https=443/TCP", "quic=443/UDP https=443/TCP"))).toMatchObject({
      code: 1,
      stdout: expect.stringContaining("title=portmend apply-damage"),
    });
  });

  test("under checkout's path, it fetches there and gives paths from that repository's root", () => {
    const { cwd, base } = pullRequest("https=443/TCP", "quic=443/UDP https=443/TCP");
    const { stdout } = runAction(REAL, { cwd: dirname(cwd), base, inputs: { "working-directory": basename(cwd) } });
    expect(stdout).toMatch(/^::error file=service.yaml,.*::service.yaml:\d/);
  });

  test.each([
    ["a tag", () => "two", "apply-damage"],
    ["a branch", () => "release", "apply-damage"],
    ["a commit", (origin) => succeeded(git(origin, ["rev-parse", "two"])).trim(), "apply-damage"],
    ["a revision that origin lacks", () => "nine", "not-checked"],
  ])("it fetches both sides of a promotion to %s", (_, revisionIn, rule) => {
    const origin = tree({ "app/a.yaml": resource("Service", "https=443/TCP") });
    const run = (command) => succeeded(git(origin, command.split(" "))).trim();
    function commit(path, content) {
      writeFileSync(`${origin}/${path}`, dump(content));
      for (const command of ["add .", "commit -m more"]) run(command);
    }
    const promote = (targetRevision) =>
      commit("argo.yaml", application({ source: source("app", { repoURL: origin, targetRevision }) }));
    commitAll(origin);
    run("tag one");
    commit("app/a.yaml", resource("Service", "quic=443/UDP https=443/TCP"));
    for (const command of ["tag two", "branch release"]) run(command);
    promote("one");
    const base = run("rev-parse HEAD");
    promote(revisionIn(origin));
    const cwd = tree();
    succeeded(git(cwd, ["clone", "--depth=1", `file://${origin}`, "."]));
    const { code, stdout } = runAction(REAL, { cwd, base });
    expect([code, stdout.match(/(?<=^::error .*title=portmend )[\w-]+/gm)]).toEqual([1, [rule]]);
  });

  test("the example workflow's inputs annotate a warning, and fail on it", () => {
    expect(runAction(REAL, { cwd: `${ROOT}/examples/ci`, inputs: exampleStep.with })).toMatchObject({
      code: 1,
      stdout: expect.stringContaining("::warning file=examples/ci/manifests/web.yaml,line=28,"),
    });
  });
});

describe("the commit to compare with", () => {
  const since = (commit) => ["check", "--format", "github", "--since", commit, "--", "."];

  test("is none outside a pull request, or when the input is empty", () => {
    const plain = ["check", "--format", "github", "--", "."];
    expect(argumentsFor({ cwd: tree() })).toEqual(plain);
    expect(argumentsFor({ ...pullRequest("80", "81"), inputs: { since: "" } })).toEqual(plain);
  });

  test("is the base of a pull request, fetched into a shallow checkout", () => {
    const { cwd, base } = pullRequest("80", "81");
    const earlier = () => git(cwd, ["show", `${base}:service.yaml`]);
    expect(earlier().code).not.toBe(0);
    expect(argumentsFor({ cwd, base })).toEqual(since(base));
    expect(succeeded(earlier())).toContain("port: 80");
  });

  test("needs no remote when the checkout has it", () => {
    const { cwd, base } = pullRequest("80", "81", []);
    succeeded(git(cwd, ["remote", "remove", "origin"]));
    expect(argumentsFor({ cwd, base })).toEqual(since(base));
  });

  test("can be a branch, whose fetch leaves a full checkout full", () => {
    const { cwd, base } = pullRequest("80", "81", ["--single-branch"]);
    expect(argumentsFor({ cwd, inputs: { since: "main" } })).toEqual(since(base));
    expect(existsSync(`${cwd}/.git/shallow`)).toBe(false);
  });

  test.each(["no-such-branch", "--dry-run"])("fails the step when it is %s", (name) => {
    expect(runAction(PRINTS_ARGUMENTS, { ...pullRequest("80", "81"), inputs: { since: name } })).toMatchObject({
      code: 2,
      stdout: expect.stringMatching(/^::error .*fetch-depth: 0.*\n$/),
    });
  });
});

test("with empty paths it checks the repository, and does not wait for stdin", () => {
  expect(argumentsFor({ cwd: tree(), inputs: { paths: "" } }).at(-1)).toBe(".");
});

test("inputs stay text", () => {
  for (const step of action.runs.steps) expect(step.run).not.toContain("${{");
  const paths = ["my manifests", "$(echo a); 'b'", "*", "--fix"];
  const inputs = { paths: `${paths.join("\r\n")}\n\n`, args: "--strict  --exclude *\n--config $HOME" };
  const options = ["--format", "github", "--strict", "--exclude", "*", "--config", "$HOME"];
  expect(argumentsFor({ cwd: tree({ "a.yaml": "" }), inputs })).toEqual(["check", ...options, "--", ...paths]);
});

test("actionlint passes the example workflow, the action that it uses, and the action's steps", () => {
  const inputs = Object.fromEntries(Object.keys(action.inputs).map((name) => [name, { type: "string" }]));
  const cwd = tree({
    "portmend/action.yml": projectFile("action.yml"),
    ".github/workflows/example.yaml": projectFile("examples/ci/workflow.yaml"),
    // actionlint reads an action only from a local path, and runs shellcheck only on a workflow's steps.
    ".github/workflows/local.yaml": projectFile("examples/ci/workflow.yaml").replace(exampleStep.uses, "./portmend"),
    ".github/workflows/steps.yaml": {
      on: { workflow_call: { inputs } },
      jobs: { steps: { "runs-on": "ubuntu-latest", steps: action.runs.steps } },
    },
  });
  commitAll(cwd);
  expect(exec("actionlint", [], { cwd, env: withTools(["packaging"]) })).toEqual({ code: 0, stdout: "", stderr: "" });
});
