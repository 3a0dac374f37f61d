/** Runs the user's `kpt pkg update` on a copy of the package, merges each port list again by key, and writes the result back. */

import { mkdirSync, readdirSync, realpathSync, symlinkSync } from "node:fs";
import { basename, dirname, join, posix, relative } from "node:path";
import { attempt, InputError, messageOf } from "../base/errors.ts";
import { isInside, withAncestors } from "../base/paths.ts";
import type { Run } from "../base/processes.ts";
import { inWorkspace, type Workspace } from "../base/workspace.ts";
import type { Finding } from "../kubernetes/findings/finding.ts";
import { standInFor } from "../kustomize/trace/mirror.ts";
import { UPDATE_CONFLICT } from "./merge.ts";
import { hasKptfile, PackageVersion } from "./package.ts";
import { repairFile } from "./repair.ts";
import { differences, type FolderSnapshot, takeSnapshot, writeSnapshot } from "./snapshot.ts";
import { Upstreams } from "./upstream.ts";
import { writeBack } from "./write-back.ts";

interface UpdateRequest {
  /** The package, as the user named it. */
  folder: string;
  /** kpt's arguments, with that path for the package, or else as they were typed. */
  argsFor(path?: string): string[];
}

interface UpdateResult {
  run: Run;
  findings: Finding[];
}

/** How often kpt runs before portmend gives up on a package whose files keep changing. */
const ATTEMPTS = 3;

/** Unless all goes well, the package stays as it is. */
export function updatePackage({ folder, argsFor }: UpdateRequest): Promise<UpdateResult> {
  return inWorkspace(async (workspace) => {
    const runKpt = (args: string[], cwd: string): Promise<Run> =>
      workspace.run("kpt", ["pkg", "update", ...args], { cwd, mayPrompt: true });
    const [cwd, real] = [realpathSync("."), hasKptfile(folder) && realpathSync(folder)];
    // kpt refuses any other before it writes.
    if (!real || !isInside(cwd, real)) return { run: await runKpt(argsFor(), cwd), findings: [] };

    for (let attempt = 1; ; attempt++) {
      const before = takeSnapshot(real);
      const mirror = workspace.folder();
      const copy = copyInto(mirror, real, before);
      const run = withUsersPaths(await runKpt(argsFor(relative(cwd, real) || "."), standInFor(cwd, mirror)), mirror);
      if (run.code !== 0) return { run, findings: [] };
      const after = takeSnapshot(copy);
      const findings = await mergePorts(folder, before, after, workspace);
      // A file that was saved in a folder counts against kpt's removal of that folder too.
      const saved = new Set(differences(before, takeSnapshot(real)).flatMap(withAncestors));
      const conflict = differences(before, after).find((path) => saved.has(path));
      if (conflict === undefined) {
        writeBack(real, before, after);
        return { run, findings };
      }
      if (attempt === ATTEMPTS) {
        const problem = `it changed during each of ${ATTEMPTS} runs of kpt, so nothing was written`;
        throw new InputError(problem, { file: join(folder, conflict) });
      }
    }
  });
}

/**
 * The copy lies as deep below `mirror` as the package lies, among links to all that is around the package. A version
 * manager that starts kpt looks for its config there.
 */
function copyInto(mirror: string, real: string, snapshot: FolderSnapshot): string {
  const copy = standInFor(real, mirror);
  try {
    mkdirSync(copy, { recursive: true });
    writeSnapshot(snapshot, copy);
  } catch (error) {
    throw new InputError(`cannot copy the package for kpt to work on: ${messageOf(error)}`);
  }
  for (const path of withAncestors(real).slice(0, -1)) {
    const around = attempt(() => readdirSync(dirname(path)))?.filter((name) => name !== basename(path)) ?? [];
    for (const other of around.map((name) => join(dirname(path), name)))
      attempt(() => symlinkSync(other, standInFor(other, mirror)));
  }
  return copy;
}

function withUsersPaths({ code, stdout, stderr }: Run, mirror: string): Run {
  return { code, stdout: Buffer.from(String(stdout).replaceAll(mirror, "")), stderr: stderr.replaceAll(mirror, "") };
}

/** Puts the right lists into `result`, which is the package as kpt left it. */
async function mergePorts(
  folder: string,
  local: FolderSnapshot,
  result: FolderSnapshot,
  workspace: Workspace,
): Promise<Finding[]> {
  const nameOf = (path: string): string => join(folder, path);
  const [before, after] = [new PackageVersion(local, nameOf), new PackageVersion(new Map(result), nameOf)];
  const upstreams = new Upstreams(before, after, workspace);
  const findings: Finding[] = [];
  /** What portmend cannot read must not fail an update that kpt has made. */
  function unlessUnreadable<Result>(path: string, read: () => Result): Result | undefined {
    try {
      return read();
    } catch (error) {
      if (!(error instanceof InputError)) throw error;
      const message = `kpt's merge of this file stands, since portmend cannot read it: ${error.message}`;
      findings.push({ rule: UPDATE_CONFLICT, message, remedy: "Check its ports", place: { file: nameOf(path) } });
      return undefined;
    }
  }
  for (const path of after.resourceFiles) {
    const results = unlessUnreadable(path, () => after.resourcesAt(path)) ?? [];
    if (results.length === 0) continue;
    const changes = await upstreams.changesIn(posix.dirname(path));
    const repaired = unlessUnreadable(path, () => repairFile(results, before, changes));
    const item = result.get(path);
    if (repaired?.text !== undefined && item?.type === "file")
      result.set(path, { ...item, bytes: Buffer.from(repaired.text) });
    findings.push(...(repaired?.findings ?? []));
  }
  return findings;
}
