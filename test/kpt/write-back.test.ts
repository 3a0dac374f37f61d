import { mkdirSync, symlinkSync, writeFileSync } from "node:fs";
import { expect, test } from "vitest";
import { fileNameOf, systemPath } from "../../src/base/paths.ts";
import { takeSnapshot } from "../../src/kpt/snapshot.ts";
import { writeBack } from "../../src/kpt/write-back.ts";
import { tree } from "../support/run.ts";

const OLD = { kept: "1", edited: "1", "gone/deep/file": "1", "to-file/inside": "1", "to-folder": "1" };
const NEW = { kept: "1", edited: "2", "to-file": "2", "to-folder/inside": "2", "new/run.sh": "2", link: "2" };

function packages() {
  const [root, copy] = [tree(OLD), tree(NEW)];
  symlinkSync("kept", `${root}/link`);
  writeFileSync(systemPath(`${copy}/${fileNameOf(Buffer.from("caf\xe9", "latin1"))}`), "2");
  return [root, takeSnapshot(root), takeSnapshot(copy)];
}

test("the package ends up equal to its copy, even where files and folders trade places", () => {
  const [root, before, after] = packages();
  writeBack(root, before, after);
  expect(takeSnapshot(root)).toEqual(after);
});

test("where one file cannot be written, none is", () => {
  const [root, before, after] = packages();
  after.set("x".repeat(300), after.get("edited"));
  expect(() => writeBack(root, before, after)).toThrow(/cannot write this file/);
  expect(takeSnapshot(root)).toEqual(before);
});

test("a folder that kpt removed stays if it holds a file that was not in the copy", () => {
  const [root, before, after] = packages();
  mkdirSync(`${root}/gone/.git`);
  writeBack(root, before, after);
  expect([...takeSnapshot(root).keys()].filter((path) => path.startsWith("gone"))).toEqual(["gone"]);
});
