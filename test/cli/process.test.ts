// The built bin as a process: pipes, terminals and limits.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { setTimeout } from "node:timers/promises";
import { expect, test } from "vitest";
import { dump, resource } from "../support/manifests.ts";
import { BIN, exec, file, ROOT } from "../support/run.ts";

const SERVICE = dump(resource("Service", "80"));
const LARGE = `${SERVICE}---\n${dump({ kind: "ConfigMap", data: { a: "é".repeat(2_000_000) } })}`;
const MENDED = LARGE.replace("port: 80\n", "port: 80\n      protocol: TCP\n");

test("--version and --help", () => {
  expect(exec(BIN, ["--version"]).stdout.trim()).toBe(JSON.parse(readFileSync(`${ROOT}/package.json`, "utf8")).version);
  expect(exec(BIN, ["--help"])).toMatchObject({ code: 0, stdout: expect.stringContaining("KRM function") });
});

test.each([
  ["restore", "--originals", "--reopen"],
  ["record", "--config", "--fix"],
  ["check", "--fix", "--reopen"],
  ["build", "--output", "--format"],
  ["heal", "--reopen", "--since"],
])("%s --help shows its own options and an example", (command, own, foreign) => {
  const { stdout } = exec(BIN, [command, "--help"]);
  expect([stdout.includes(own), stdout.includes(foreign), /\nExample\n.*portmend/.test(stdout)]).toEqual([
    true,
    false,
    true,
  ]);
});

test("large output arrives whole through slow pipes", async () => {
  const child = spawn(BIN);
  child.stdin.write(LARGE.slice(0, 20));
  await setTimeout(300);
  child.stdin.end(LARGE.slice(20));
  await setTimeout(500);
  expect(Buffer.concat(await child.stdout.toArray()).toString() === MENDED).toBe(true);
});

test("large output arrives whole through pipes that another process has made non-blocking", () => {
  const parent = `const child = require("child_process").spawn(${JSON.stringify(BIN)}, { stdio: "inherit" });
    process.stdin; process.stdout;`;
  const reply = exec("sh", ["-c", '(sleep 0.5; cat "$1") | node -e "$2" | (sleep 1; cat)', "sh", file(LARGE), parent]);
  expect([reply.stderr, reply.stdout === MENDED]).toEqual(["", true]);
});

test("a closed pipe gives no stack trace", async () => {
  const child = spawn(BIN, [file(LARGE)]);
  child.stdout.destroy();
  const [stderr, [code]] = await Promise.all([child.stderr.toArray(), once(child, "exit")]);
  expect([stderr, code]).toEqual([[], 141]);
});

test("an environment variable cannot make the parser print the input", () => {
  const env = { ...process.env, LOG_TOKENS: "1", LOG_STREAM: "1" };
  expect(exec(BIN, [], { input: LARGE, env }).stdout === MENDED).toBe(true);
});

test.each([
  ["size", () => Buffer.alloc(129 * 2 ** 20, "#"), /larger than the limit of 128 MiB/],
  ["tokens", () => `${SERVICE}status: [${"1,".repeat(10_000_000)}]`, /tokens/],
  ["tokens, in the lines of one value", () => `${SERVICE}status: |\n${" a\n".repeat(2_000_000)}`, /tokens/],
  ["lines", () => "---\n".repeat(30_000_000) + SERVICE, /lines/],
  ["documents", () => SERVICE + "---\na\n".repeat(2_000_000), /documents/],
  ["list items", () => `kind: List\nitems:\n${"- a\n".repeat(500_000)}`, /resources/],
  ["JSON objects", () => `{"kind":"Pod"}${"{}".repeat(5_000_000)}`, /documents/],
  ["JSON list items", () => `{"kind":"PodList","items":[${"{},".repeat(500_000)}{}]}`, /resources/],
  ["values", () => `{"kind":"Pod","a":[${"1,".repeat(100_000)}1]}`.repeat(100), /values/],
  [
    "aliases",
    () => `---\n${SERVICE}a: &a [${"1,".repeat(500)}]\nb: [${"*a,".repeat(500)}]\n`.repeat(100),
    /aliases expand/,
  ],
  ["block nesting", () => `${SERVICE}status:\n${"- ".repeat(1_000_000)}1`, /nested/],
  ["JSON nesting", () => `{"kind":"List","items":[{"a":${"[".repeat(1_000_000)}${"]".repeat(1_000_000)}}]}`, /nested/],
])("input past the limit on %s is refused within a 768 MiB heap", (_, input, cause) => {
  const reply = exec(process.execPath, ["--max-old-space-size=768", BIN], { input: input() });
  expect(reply).toEqual({ code: 2, stdout: "", stderr: expect.stringMatching(cause) });
});
