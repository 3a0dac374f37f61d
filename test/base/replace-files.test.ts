import { mkdirSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { expect, test } from "vitest";
import { replaceFiles } from "../../src/base/replace-files.ts";
import { tree } from "../support/run.ts";

test("when a later file cannot be replaced, the earlier ones are put back", () => {
  const root = tree({ a: "old", b: "old" });
  const texts = new Map(["a", "new", "b"].map((name) => [`${root}/${name}`, "new"]));
  // The last file turns into a folder once all the temporary files are written, so only its rename fails.
  function* inTurn() {
    yield* texts;
    rmSync(`${root}/b`);
    mkdirSync(`${root}/b/c`, { recursive: true });
  }
  expect(() => replaceFiles(inTurn())).toThrow(/b: cannot write this file/);
  expect([readdirSync(root), readFileSync(`${root}/a`, "utf8")]).toEqual([["a", "b"], "old"]);
});
