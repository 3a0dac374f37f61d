/** `portmend check --fix` and `portmend check --diff` */

import { readFileSync } from "node:fs";
import { relative } from "node:path";
import { formatPatch, structuredPatch } from "diff";
import { formatPlace, InputError } from "../base/errors.ts";
import { slashed } from "../base/paths.ts";
import { replaceFiles } from "../base/replace-files.ts";
import { oneLine } from "../base/text.ts";
import { type Fix, planFix } from "../check/fix/fix.ts";
import { isService } from "../kubernetes/kinds.ts";
import { title } from "../kubernetes/resource.ts";
import type { Invocation } from "./arguments.ts";
import { isOnDisk, replyWith, withRepository } from "./check.ts";
import type { Reply } from "./reply.ts";

export function fixCommand(invocation: Invocation): Promise<Reply> {
  const { options, paths } = invocation;
  if (options.fix && options.diff)
    throw new InputError("--fix makes the edits and --diff prints them; give one of the two");
  if (paths.length === 0 || !paths.every(isOnDisk)) {
    throw new InputError(
      `--${options.fix ? "fix" : "diff"} edits files, so name files or folders that exist, and not stdin`,
    );
  }
  return withRepository(invocation, async (request, context) => {
    const fix = await planFix(request, context);
    const reply = replyWith(await fix.reports[options.diff ? "today" : "fixed"](), invocation, context);
    const log = (lines: string[]): string =>
      context.settings.quiet ? "" : lines.map((line) => `portmend: ${oneLine(line)}\n`).join("");
    const notes = syncOptionNotes(fix, options.live);
    if (options.diff) {
      const stderr = log(notes) + reply.stderr + reply.stdout;
      return { stdout: formatDiff(fix, context.root), stderr, code: reply.code };
    }
    for (const [file, { before }] of fix.texts) {
      if (readFileSync(file, "utf8") !== before)
        throw new InputError("this file changed while it was checked, so no file was written; run the command again", {
          file,
        });
    }
    replaceFiles(new Map(Array.from(fix.texts, ([file, { after }]) => [file, after])));
    return { ...reply, stderr: log([...describeEdits(fix), ...notes]) + reply.stderr };
  });
}

/** The diff has git's headers, so `git apply` reads its paths from the repository's root in any directory. */
function formatDiff({ texts }: Fix, root: string): string {
  const patches = [...texts]
    .sort(([a], [b]) => (a < b ? -1 : 1))
    .map(([file, { before, after }]) => {
      const name = slashed(root, file);
      const patch = structuredPatch(`a/${name}`, `b/${name}`, before, after, undefined, undefined, { context: 3 });
      return formatPatch({ ...patch, isGit: true });
    });
  return patches.join("");
}

function describeEdits({ proposals, bases }: Fix): string[] {
  const edits = proposals.map(
    ({ field: { place }, says }) => `fixed: ${formatPlace({ ...place, file: relative(".", place.file) })}: ${says}`,
  );
  const notes = bases.map(
    (file) =>
      `note: ${relative(".", file)} is a base, so patches in other repositories must state the protocols ` +
      "that it now states",
  );
  return [...[...new Set(edits)].sort(new Intl.Collator("en", { numeric: true }).compare), ...notes];
}

/**
 * The notes for resources that `--fix` gives ServerSideApply=true. The note on live aliases is left out with `--live`,
 * since this run has then looked for them.
 */
function syncOptionNotes({ serverSide }: Fix, hasSeenLive = false): string[] {
  if (serverSide.length === 0) return [];
  const workloads = hasSeenLive ? [] : serverSide.filter((data) => !isService(data));
  return [
    "note: ServerSideApply=true must stay, since a later client-side sync would leave a removed port open",
    ...Array.from(
      new Set(workloads.map(title)),
      (workload) =>
        "note: run `portmend check --live` before you commit. " +
        `If the live ${workload} lists one port number and protocol twice, Argo CD would halt the Application`,
    ),
  ];
}
