/**
 * `portmend update`: runs `kpt pkg update` on a copy of the package, corrects each merged port list, and writes the
 * result back.
 */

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
  /** The package's folder, as the user typed it. */
  folder: string;
  /** The arguments for `kpt pkg update`. `path`, if given, replaces the package path that the user typed. */
  argsFor(path?: string): string[];
}

interface UpdateResult {
  run: Run;
  findings: Finding[];
}

/** How often kpt runs before portmend gives up on a package whose files keep changing. */
const ATTEMPTS = 3;

/** Updates the package. If any step fails, the package is left unchanged. */
export function updatePackage({ folder, argsFor }: UpdateRequest): Promise<UpdateResult> {
  return inWorkspace(async (workspace) => {
    const runKpt = (args: string[], cwd: string): Promise<Run> =>
      workspace.run("kpt", ["pkg", "update", ...args], { cwd, mayPrompt: true });
    const [cwd, real] = [realpathSync("."), hasKptfile(folder) && realpathSync(folder)];
    // kpt refuses, before writing anything, a folder with no Kptfile or outside the working directory. Let kpt say so.
    if (!real || !isInside(cwd, real)) return { run: await runKpt(argsFor(), cwd), findings: [] };

    for (let attempt = 1; ; attempt++) {
      const before = takeSnapshot(real);
      const mirror = workspace.folder();
      const copy = copyInto(mirror, real, before);
      const run = withUsersPaths(await runKpt(argsFor(relative(cwd, real) || "."), standInFor(cwd, mirror)), mirror);
      if (run.code !== 0) return { run, findings: [] };
      const after = takeSnapshot(copy);
      const findings = await mergePorts(folder, before, after, workspace);
      // Find the files that were saved while kpt ran. A saved file also conflicts with kpt's removal of its folder.
      const saved = new Set(differences(before, takeSnapshot(real)).flatMap(withAncestors));
      const conflict = differences(before, after).find((path) => saved.has(path));
      if (conflict === undefined) {
        writeBack(real, before, after);
        return { run, findings };
      }
      if (attempt === ATTEMPTS) {
        const problem = `this file changed during each of ${ATTEMPTS} runs of kpt, so nothing was written`;
        throw new InputError(problem, { file: join(folder, conflict) });
      }
    }
  });
}

/**
 * Copies the package so that `/a/b/pkg` becomes `<mirror>/a/b/pkg`. Everything else in `/a/b`, `/a` and `/` gets a
 * symbolic link, because a version manager that starts kpt, such as asdf, looks for the manager's config there.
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
    for (const sibling of around.map((name) => join(dirname(path), name)))
      attempt(() => symlinkSync(sibling, standInFor(sibling, mirror)));
  }
  return copy;
}

function withUsersPaths({ code, stdout, stderr }: Run, mirror: string): Run {
  return { code, stdout: Buffer.from(String(stdout).replaceAll(mirror, "")), stderr: stderr.replaceAll(mirror, "") };
}

/** Corrects the port lists in `result`, which is the package as kpt left it. `result` is changed in place. */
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
  /** Turns an unreadable file into a finding, since such a file must not fail an update that kpt has completed. */
  function unlessUnreadable<Result>(path: string, read: () => Result): Result | undefined {
    try {
      return read();
    } catch (error) {
      if (!(error instanceof InputError)) throw error;
      const message = `portmend cannot read this file, so kpt's merge is kept unchecked: ${error.message}`;
      findings.push({
        rule: UPDATE_CONFLICT,
        message,
        remedy: "Check the ports in this file by hand",
        place: { file: nameOf(path) },
      });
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
