import { readFileSync } from "node:fs";
import { expect } from "vitest";
import { exec, ROOT, succeeded, withPortmend } from "./run.ts";

/** Runs an example twice, as a user would from its folder. */
export function runExample(name, env = withPortmend()) {
  const cwd = `${ROOT}/examples/${name}`;
  const expected = readFileSync(`${cwd}/expected.txt`, "utf8");
  for (const _ of [1, 2]) expect(succeeded(exec("./run.sh", [], { cwd, env }))).toBe(expected);
}

/** The examples that need no program but portmend. */
export const SELF_CONTAINED = ["function", "pipe", "originals", "ci", "outage", "heal"];
