// Times the built bin as a whole process against a peer. docs/limits.md has the method and the figures.
import { spawnSync } from "node:child_process";
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { asResourceList, asStream, bundles, service, workloads } from "./bench-input.mjs";

const PORTMEND = [process.execPath, "dist/portmend.cjs"];
const PORTS = '(select(.kind=="Service").spec.ports[], select(.spec.template).spec.template.spec.containers[].ports[])';
const YQ = ["yq", `${PORTS} |= (.protocol = (.protocol // "TCP"))`];

// Extra certificates would add the same delay to every Node process, and flatter the ratio to an empty one.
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

/** The two take turns, so that a busy moment slows both. */
function compare(label, ours, theirs, rounds = 7) {
  const pairs = Array.from({ length: rounds }, () => [ours, theirs].map((job) => run(...job).seconds));
  const [ratio, seconds] = [median(pairs.map(([a, b]) => a / b)), median(pairs.map(([a]) => a))];
  console.log(`${label.padEnd(64)}${seconds.toFixed(2).padStart(6)} s${ratio.toFixed(2).padStart(7)}x`);
}

function peakMiB(args, input) {
  const probe = join(scratch, "peak.cjs");
  writeFileSync(probe, 'process.on("exit", () => console.error(process.resourceUsage().maxRSS));');
  return Math.round(Number(run([process.execPath, "-r", probe, PORTMEND[1], ...args], input).stderr) / 1024);
}

function overlayOn(documents) {
  const patch = service(0).replace("targetPort: http", "targetPort: 8080");
  for (const [folder, kustomization] of Object.entries({
    base: { resources: ["all.yaml"] },
    site: { resources: ["../base"], patches: [{ patch }] },
  })) {
    mkdirSync(join(scratch, folder));
    writeFileSync(join(scratch, folder, "kustomization.yaml"), JSON.stringify(kustomization));
  }
  writeFileSync(join(scratch, "base/all.yaml"), asStream(documents));
  return join(scratch, "site");
}

const size = (text) => `${(text.length / 1e6).toFixed(1)} MB`;
const [stream, list] = [asStream(bundles(100)), asResourceList(bundles(100))];
const [some, many] = [asStream(workloads(3500)), asStream(workloads(35_000))];
const site = overlayOn(bundles(20));

compare(`${size(stream)} of install bundles, against yq`, [PORTMEND, stream], [YQ, stream]);
compare("the same as a ResourceList, against yq", [PORTMEND, list], [YQ, stream]);
compare(`3,500 resources (${size(some)}), against yq`, [PORTMEND, some], [YQ, some]);
compare("one Service, against an empty Node process", [PORTMEND, service(0)], [[process.execPath, "-e", ""]], 31);
compare("build, against kustomize build", [[...PORTMEND, "build", site]], [["kustomize", "build", site]]);
for (const command of ["restore", "check"]) {
  const label = `${command} of 35,000 (${size(many)}, ${peakMiB([command], many)} MiB at most), against 3,500`;
  compare(label, [[...PORTMEND, command], many], [[...PORTMEND, command], some], 3);
}
