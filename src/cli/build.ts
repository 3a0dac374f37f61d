/** `portmend build` */
import { statSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import { InputError, messageOf } from "../base/errors.ts";
import { mendAll } from "../commands/restore/restore.ts";
import { hasError } from "../findings/finding.ts";
import { build } from "../kustomize/build.ts";
import { writeSources } from "../manifests/resources.ts";
import { formatLog } from "../report/log.ts";
import type { Invocation } from "./arguments.ts";
import { readSettings, resourcesOf } from "./input.ts";
import type { Reply } from "./reply.ts";

export async function buildCommand(invocation: Invocation): Promise<Reply> {
  const { paths, kustomizeFlags, options } = invocation;
  const [target = ".", ...extra] = paths;
  const { output } = options;
  const asFiles = output !== undefined && statSync(output, { throwIfNoEntry: false })?.isDirectory();
  // Further words are kustomize's to refuse, or the value of a flag that is newer than portmend.
  const built = await build({ target, flags: [...kustomizeFlags, ...extra], asFiles }, readSettings(invocation));
  const { run, sources, settings } = built;
  if (run.code !== 0) return { stdout: "", stderr: run.stderr, code: run.code };

  const { changes, findings } = mendAll(resourcesOf(sources, settings), settings, built.restorer);
  const stderr = run.stderr + formatLog(built.explain(findings), settings.quiet);
  if (hasError(findings)) return { stdout: "", stderr, code: 1 };
  const texts = writeSources(sources, changes);
  if (!output) return { stdout: texts.join(""), stderr, code: 0 };
  for (const [i, { file }] of sources.entries()) save(asFiles ? join(output, basename(file)) : output, texts[i] ?? "");
  return { stdout: "", stderr, code: 0 };
}

function save(file: string, text: string): void {
  try {
    writeFileSync(file, text);
  } catch (error) {
    throw new InputError(`cannot write it: ${messageOf(error)}`, { file });
  }
}
