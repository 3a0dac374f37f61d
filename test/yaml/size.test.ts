// Input within the limits takes time in proportion to its size. Each case here takes minutes if some step is quadratic.
import { describe, expect, test } from "vitest";
import { BIN, exec, file } from "../support/run.ts";

const HEAD = "apiVersion: v1\nkind: Service\nmetadata:\n  name: a\n";
const SERVICE = `${HEAD}spec:\n  ports:\n  - port: 80\n`;
const POD = "apiVersion: v1\nkind: Pod\nmetadata:\n  name: a\nspec:\n  containers:\n  - name: a\n    ports:\n";
const lines = (count, line) => Array.from({ length: count }, (_, i) => line(i)).join("");
const run = (text, ...args) => exec(BIN, ["-q", ...args, file(text)], { timeout: 30_000 });
const times = (text, part) => text.split(part).length - 1;

test.each([
  ["a million empty documents", `${"---\n".repeat(1_000_000)}${SERVICE}`],
  ["a long run of spaces in a value", `${SERVICE}x:\n  a${" ".repeat(1_000_000)}b\n`],
  ["a deep indentation", SERVICE.replace(/^(?=.)/gm, " ".repeat(200_000))],
  ["line separators in one line", `${SERVICE}x: ${"a\u2028  b".repeat(10)}\n# ${"a\u2028#".repeat(100_000)}\n`],
  ["merge keys in an entry", SERVICE + lines(15_000, (i) => `    <<: {k${i}: 1}\n`)],
  ["items of a port list that are no mappings", SERVICE + "  - 1\n".repeat(80_000)],
])("%s", (_, text) => {
  const { code, stdout } = run(text);
  expect([code, stdout.replace(/^ *protocol: TCP\n/m, "") === text, times(stdout, "protocol: TCP")]).toEqual([
    0,
    true,
    1,
  ]);
});

test("thousands of long names that are cut to one stem get distinct names when they are split", () => {
  const { stdout } = run(
    POD + lines(8000, (i) => `    - {name: media-ports${i}, containerPort: ${i + 1}, protocol: TCP/UDP}\n`),
  );
  expect(new Set(stdout.match(/name: media[\w-]+/g)).size).toBe(16_000);
});

describe("a range of 12,000 ports", () => {
  const LABELLED = POD.replace("name: a\n", "name: a\n  labels: {app: a}\n");
  const range = (entry) => lines(12_000, (i) => `    - {${entry(i)}}\n`);
  const service = (entry) => `---\n${HEAD}spec:\n  selector: {app: a}\n  ports:\n${range(entry)}`;
  const on = (first) => range((i) => `name: p${i}, containerPort: ${first + i}`);

  test("is renumbered", () => {
    const { stdout } = run(POD + on(20_001) + on(1), "--originals", file(POD + on(1)));
    expect([times(stdout, "containerPort"), times(stdout, "containerPort: 1,")]).toEqual([12_000, 0]);
  });

  test("is not renumbered from under a NetworkPolicy", () => {
    const head = "---\napiVersion: networking.k8s.io/v1\nkind: NetworkPolicy\nmetadata: {name: a}\n";
    const policy = `${head}spec:\n  podSelector: {}\n  ingress:\n  - ports:\n${range((i) => `port: ${i + 1}`)}`;
    const { code, stderr } = run(POD + on(20_001) + on(1) + policy, "--originals", file(POD + on(1)));
    expect([code, stderr.includes("[stale-reference]")]).toEqual([1, true]);
  });

  test("has its aliases merged, and the references to them rewritten", () => {
    const pod = LABELLED + range((i) => `name: p${i}, containerPort: ${1 + (i >> 1)}`);
    const { stdout } = run(pod + service((i) => `name: s${i}, port: ${i + 1}, targetPort: p${i}`), "--aliases=merge");
    expect([times(stdout, "containerPort"), times(stdout, "targetPort: p0,")]).toEqual([6000, 2]);
  });

  test("is split, and the references follow", () => {
    const pod = LABELLED + range((i) => `name: p${i}, containerPort: ${i + 1}, protocol: TCP/UDP`);
    const { stdout } = run(pod + service((i) => `name: s${i}, port: ${i + 1}, protocol: UDP, targetPort: p${i}`));
    expect(stdout.match(/targetPort: p\d+-udp/g)).toHaveLength(12_000);
  });
});

test.each([
  ["twins", (i) => `    - {name: p${i}, containerPort: ${1 + (i >> 1)}, protocol: ${i % 2 ? "TCP" : "UDP"}}\n`],
  ["aliases on one key", (i) => `    - {name: p${i}, containerPort: 1, protocol: TCP}\n`],
])("half of 16,000 %s are restored", (_, entry) => {
  const originals = file(POD + lines(16_000, entry));
  const { stdout } = run(POD + lines(8000, (i) => entry(2 * i + 1)), "--originals", originals);
  expect(stdout === POD + lines(16_000, entry)).toBe(true);
});
