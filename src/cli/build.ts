/** `portmend build` */

import { statSync } from "node:fs";
import { basename, join } from "node:path";
import { replaceFiles } from "../base/replace-files.ts";
import { exitCode, grade } from "../kubernetes/findings/finding.ts";
import { build } from "../kustomize/build/build.ts";
import { writeSources } from "../yaml/edit/write.ts";
import type { Source } from "../yaml/read/source.ts";
import type { Invocation } from "./arguments.ts";
import { readSettings, skipInlining } from "./input.ts";
import { isTerminal, type Reply } from "./reply.ts";
import { formatLog } from "./report/log.ts";
import { withStrictness } from "./strict.ts";

export async function buildCommand(invocation: Invocation): Promise<Reply> {
  const { paths, kustomizeFlags, options } = invocation;
  const [target = ".", ...extra] = paths;
  const { output } = options;
  const asFiles = output !== undefined && statSync(output, { throwIfNoEntry: false })?.isDirectory() === true;
  // Extra words go to kustomize: it refuses them, or they are values of a flag that is newer than portmend.
  const request = { target, flags: [...kustomizeFlags, ...extra], asFiles, mayPrompt: isTerminal(2) };
  const settings = await readSettings(invocation);
  // V8's flags are set while kustomize runs, so that setting them does not slow a small build.
  const [{ run, sources, edits, findings }] = await Promise.all([build(request, settings), skipInlining()]);
  if (run.code !== 0) return { stdout: "", stderr: run.stderr, code: run.code };

  const graded = withStrictness(grade(findings, "restore"), settings);
  const stderr = run.stderr + formatLog(graded, settings.quiet);
  if (exitCode(graded)) return { stdout: "", stderr, code: 1 };
  const texts = writeSources(sources, edits);
  if (!output) return { stdout: texts.join(""), stderr, code: 0 };
  const fileFor = ({ file }: Source): string => (asFiles ? join(output, basename(file)) : output);
  replaceFiles(new Map(sources.map((source, i) => [fileFor(source), texts[i] ?? ""])));
  return { stdout: "", stderr, code: 0 };
}
