// Each install line of the manual, word for word, on a fresh clone, under the oldest and the newest npm.
import { rmSync } from "node:fs";
import { beforeAll, describe, expect, test } from "vitest";
import { clone, expectRestores, manualOn, NPM, projectFile, withTools } from "../../support/packaging.ts";
import { exec, succeeded, tree } from "../../support/run.ts";

/** The command in each row of the manual's table, by the row's title. */
const LINES = Object.fromEntries(
  [...manualOn("Install").matchAll(/^\| (.*?) \| `(.*?)`/gm)].map(([, title, line]) => [title, line]),
);

test("the README has the line for a clone, and the manual has no line without a test", () => {
  expect(projectFile("README.md").match(/npm install.*/g)).toEqual([LINES["A clone"]]);
  expect(Object.keys(LINES)).toEqual([
    "A clone",
    "A git URL",
    "A git URL, into a project",
    "A clone, as a package",
    "A clone, as one file",
  ]);
});

describe.each(Object.entries(NPM))("under npm %s", (major, tools) => {
  /** Runs a line in a folder, with a new global folder. */
  function shell(line, cwd) {
    const prefix = tree();
    const env = { ...withTools(tools), npm_config_prefix: prefix };
    return { stdout: succeeded(exec("sh", ["-c", line], { cwd, env })), globalBin: `${prefix}/bin/portmend` };
  }
  const withUrl = (line) => line.replace("URL", `file://${clone()}`);

  beforeAll(() => expect(shell("npm --version").stdout).toMatch(new RegExp(`^${major}\\.`)));

  test("it installs from a clone, which can then be deleted", () => {
    const source = clone();
    const { globalBin } = shell(LINES["A clone"], source);
    rmSync(source, { recursive: true });
    expectRestores(globalBin);
  });

  test("it installs from a git URL", () => {
    expectRestores(shell(withUrl(LINES["A git URL"]), tree()).globalBin);
  });

  test("it installs into a project from a git URL", () => {
    const project = tree({ "package.json": "{}" });
    shell(withUrl(LINES["A git URL, into a project"]), project);
    expectRestores(`${project}/node_modules/.bin/portmend`);
  });

  // All three commands start with the same build, so one test installs the packages once for all of them.
  test("npm start shows a port restored, and the clone gives one file or a package", () => {
    const source = clone();
    expect(shell("npm start", source).stdout).toContain(projectFile("examples/function/expected.txt"));

    rmSync(`${source}/dist`, { recursive: true });
    shell(LINES["A clone, as one file"], source);
    expectRestores(`${source}/dist/portmend.cjs`);

    rmSync(`${source}/dist`, { recursive: true });
    expectRestores(shell(LINES["A clone, as a package"], source).globalBin);
  });
});
