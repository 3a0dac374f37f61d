/** `portmend check --fix` and `portmend check --diff` */
import { readFileSync } from "node:fs";
import { relative } from "node:path";
import { formatPatch, structuredPatch } from "diff";
import { formatPlace, InputError } from "../base/errors.ts";
import { slashed } from "../base/paths.ts";
import { checkPaths } from "../commands/check/paths.ts";
import type { Report } from "../commands/check/targets/summary.ts";
import type { Fix } from "../commands/fix/fix.ts";
import { planFix } from "../commands/fix/fix.ts";
import { Files } from "../kustomize/files.ts";
import { oneLine } from "../report/describe.ts";
import type { Invocation } from "./arguments.ts";
import { inRepository, isOnDisk, replyWith } from "./check.ts";
import { withProgress } from "./progress.ts";
import type { Reply } from "./reply.ts";
import { replaceFiles } from "./write.ts";

export function fixCommand(invocation: Invocation): Promise<Reply> {
  const { options, paths } = invocation;
  if (options.fix && options.diff)
    throw new InputError("--fix makes the edits and --diff prints them; give one of the two");
  if (paths.length === 0 || !paths.every(isOnDisk)) {
    throw new InputError(
      `--${options.fix ? "fix" : "diff"} edits files, so name files or folders that exist, and not stdin`,
    );
  }
  return inRepository(invocation, async (request, context) => {
    const fix = await withProgress((onProgress) => planFix({ ...request, onProgress }, context));
    const replyOn = (report: Report): Reply =>
      replyWith({ ...report, findings: [...report.findings, ...fix.findings] }, invocation, context);
    if (options.diff) {
      const { stdout, stderr, code } = replyOn(fix.report);
      return { stdout: formatDiff(fix, context.repository.root), stderr: stderr + stdout, code };
    }
    const drafts = new Map(Array.from(fix.texts, ([file, { after }]) => [file, after]));
    const reply = replyOn(
      drafts.size > 0 ? await checkPaths(request, { ...context, files: new Files(drafts) }) : fix.report,
    );
    for (const [file, { before }] of fix.texts) {
      if (readFileSync(file, "utf8") !== before)
        throw new InputError("it changed while it was checked, so no file was written; run again", { file });
    }
    replaceFiles(drafts);
    return { ...reply, stderr: (context.settings.quiet ? "" : formatEdits(fix)) + reply.stderr };
  });
}

/** With git's own headers, whose paths start from the repository's root wherever the patch is applied. */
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

function formatEdits({ edits }: Fix): string {
  const lines = edits.map(({ field, says }) => {
    const { file, line } = field.place;
    return `${oneLine(`portmend: fixed: ${formatPlace({ file: relative(".", file), line })}: ${says}`)}\n`;
  });
  return [...new Set(lines)].sort(new Intl.Collator("en", { numeric: true }).compare).join("");
}
