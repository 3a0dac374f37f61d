/** `portmend update` */

import { parseArgs } from "node:util";
import { explainError } from "../base/errors.ts";
import { oneLine } from "../base/text.ts";
import { grade } from "../findings/finding.ts";
import { hasKptfile } from "../kpt/package.ts";
import { updatePackage } from "../kpt/update.ts";
import { formatLog } from "../report/log.ts";
import type { Reply } from "./reply.ts";

/** kpt's flags that take a value. */
const KPT_VALUES = {
  strategy: { type: "string" },
  kubeconfig: { type: "string" },
  "log-flush-frequency": { type: "string" },
  v: { type: "string", short: "v" },
} as const;

export async function updateCommand(args: string[]): Promise<Reply> {
  const { positionals } = parseArgs({ args, options: KPT_VALUES, strict: false });
  const folders = positionals.map((word) => word.replace(/@.*/s, "") || ".");
  // kpt takes one package. Another word is for kpt to refuse, or is the value of a flag that is newer than portmend.
  const { run, findings, failure } = await updatePackage(folders.find(hasKptfile) ?? folders[0] ?? ".", args);
  if (failure !== undefined) {
    const error = `portmend: error: ${oneLine(explainError(failure))}. The update is undone: the package is as it was\n`;
    return { stdout: "", stderr: run.stderr + error, code: 2 };
  }
  const stderr = run.stderr + formatLog(grade(findings, "restore"), false);
  return { stdout: run.stdout.toString(), stderr, code: run.code };
}
