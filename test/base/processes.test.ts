import { existsSync } from "node:fs";
import { setTimeout } from "node:timers/promises";
import { expect, test } from "vitest";
import { start } from "../../src/base/processes.ts";
import { tree } from "../support/run.ts";

test("a child that outlives the program is ended, and not waited for once it holds no output", async () => {
  const cwd = tree();
  const child = "(trap '' TERM; touch ready; sleep 0.6; touch survived) >/dev/null 2>&1 &";
  const { code } = await start("sh", ["-c", `${child} until [ -e ready ]; do :; done; exit 3`], { cwd }).done;
  await setTimeout(1000);
  expect([code, existsSync(`${cwd}/survived`)]).toEqual([3, false]);
});
