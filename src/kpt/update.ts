/** Runs the user's `kpt pkg update`, and then merges each port list again by key. */

import { join, posix } from "node:path";
import type { Run } from "../base/processes.ts";
import { replaceFiles } from "../base/replace-files.ts";
import { inWorkspace, type Workspace } from "../base/workspace.ts";
import type { Finding } from "../findings/finding.ts";
import { hasKptfile, PackageVersion } from "./package.ts";
import { repairFile } from "./repair.ts";
import { type FolderSnapshot, returnTo, takeSnapshot } from "./snapshot.ts";
import { Upstreams } from "./upstream.ts";

interface UpdateResult {
  run: Run;
  findings: Finding[];
  /** Why portmend could not finish what kpt began. */
  failure?: unknown;
}

/** `folder` is the package that kpt's arguments name. Unless all goes well, it is left as it was. */
export function updatePackage(folder: string, args: string[]): Promise<UpdateResult> {
  return inWorkspace(async (workspace) => {
    const runKpt = (): Promise<Run> => workspace.run("kpt", ["pkg", "update", ...args], { mayPrompt: true });
    if (!hasKptfile(folder)) return { run: await runKpt(), findings: [] };
    const snapshot = takeSnapshot(folder);
    // On a signal the workspace ends kpt and then exits, so that this runs when nothing else writes to the package.
    const undo = (): void => returnTo(snapshot, folder);
    process.on("exit", undo);
    let isDone = false;
    try {
      const run = await runKpt();
      if (run.code !== 0) return { run, findings: [] };
      try {
        const findings = await mergePorts(folder, snapshot, workspace);
        isDone = true;
        return { run, findings };
      } catch (failure) {
        return { run, findings: [], failure };
      }
    } finally {
      process.off("exit", undo);
      if (!isDone) undo();
    }
  });
}

async function mergePorts(folder: string, snapshot: FolderSnapshot, workspace: Workspace): Promise<Finding[]> {
  const onDisk = (path: string): string => join(folder, path);
  const [before, after] = [new PackageVersion(snapshot, onDisk), new PackageVersion(takeSnapshot(folder), onDisk)];
  const upstreams = new Upstreams(before, after, workspace);
  const texts = new Map<string, string>();
  const findings: Finding[] = [];
  for (const path of after.resourceFiles) {
    const results = after.resourcesAt(path);
    if (results.length === 0) continue;
    const repaired = repairFile(results, before, await upstreams.changesIn(posix.dirname(path)));
    if (repaired.text !== undefined) texts.set(onDisk(path), repaired.text);
    findings.push(...repaired.findings);
  }
  replaceFiles(texts);
  return findings;
}
