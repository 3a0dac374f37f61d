// Times the built portmend, as a whole process, against another command. A job is `[command, input]`.
import { spawnSync } from "node:child_process";
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join, resolve } from "node:path";

export const PORTMEND = [process.execPath, "dist/portmend.cjs"];
const PORTS = '(select(.kind=="Service").spec.ports[], select(.spec.template).spec.template.spec.containers[].ports[])';
/** A yq expression that makes TCP explicit, which is the simplest part of portmend's work. yq is a Go program. */
export const SPELL_TCP = `${PORTS} |= (.protocol = (.protocol // "TCP"))`;

// Loading extra certificates would delay every Node process equally, and so flatter the ratio to an empty Node process.
const { NODE_EXTRA_CA_CERTS: _, ...inherited } = process.env;
const env = { ...inherited, PATH: `${resolve(".tools/kube/bin")}:${process.env.PATH}` };
const scratch = mkdtempSync(join(tmpdir(), "portmend-bench-"));
process.on("exit", () => rmSync(scratch, { recursive: true }));

function run([program, ...args], input) {
  const start = performance.now();
  const { error, status, stderr } = spawnSync(program, args, { input, env, maxBuffer: 2 ** 30 });
  if (status !== 0) throw new Error(`${program}: ${error?.message ?? stderr}; see docs/development.md`);
  return { seconds: (performance.now() - start) / 1000, stderr: String(stderr) };
}

const median = (values) => values.toSorted((a, b) => a - b)[values.length >> 1];

/** Prints our median time and the median ratio. The two jobs take turns, so that a busy moment slows both. */
export function compare(label, ours, theirs, rounds = 7) {
  const pairs = Array.from({ length: rounds }, () => [ours, theirs].map((job) => run(...job).seconds));
  const [ratio, seconds] = [median(pairs.map(([a, b]) => a / b)), median(pairs.map(([a]) => a))];
  console.log(`${label.padEnd(64)}${seconds.toFixed(2).padStart(6)} s${ratio.toFixed(2).padStart(7)}x`);
}

export function peakMiB(args, input) {
  const probe = join(scratch, "peak.cjs");
  writeFileSync(probe, 'process.on("exit", () => console.error(process.resourceUsage().maxRSS));');
  return Math.round(Number(run([process.execPath, "-r", probe, PORTMEND[1], ...args], input).stderr) / 1024);
}

/** A new folder with these files, each given as text or as data. */
export function tree(files) {
  const root = mkdtempSync(join(scratch, "tree-"));
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(root, name)), { recursive: true });
    writeFileSync(join(root, name), typeof content === "string" ? content : JSON.stringify(content));
  }
  return root;
}

export const size = (text) => `${(text.length / 1e6).toFixed(1)} MB`;
