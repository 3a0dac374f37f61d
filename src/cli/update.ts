/** `portmend update` */

import { parseArgs } from "node:util";
import { hasKptfile } from "../kpt/package.ts";
import { updatePackage } from "../kpt/update.ts";
import { grade } from "../kubernetes/findings/finding.ts";
import type { Reply } from "./reply.ts";
import { formatLog } from "./report/log.ts";

/** kpt's flags that take a value. */
const KPT_VALUES = {
  strategy: { type: "string" },
  kubeconfig: { type: "string" },
  "log-flush-frequency": { type: "string" },
  v: { type: "string", short: "v" },
} as const;

export async function updateCommand(args: string[]): Promise<Reply> {
  const { tokens } = parseArgs({ args, options: KPT_VALUES, strict: false, tokens: true });
  const words = tokens.filter((token) => token.kind === "positional");
  const folderIn = ({ value }: { value: string }): string => value.replace(/@.*/s, "") || ".";
  // kpt takes one package. Any other word is left for kpt: it is an error, or the value of a flag newer than portmend.
  const word = words.find((candidate) => hasKptfile(folderIn(candidate))) ?? words[0];
  const argsFor = (path?: string): string[] =>
    word && path
      ? args.with(
          word.index,
          word.value.replace(/^[^@]*/, () => path.replace(/^-/, "./-")),
        )
      : args;
  const { run, findings } = await updatePackage({ folder: word ? folderIn(word) : ".", argsFor });
  const stderr = run.stderr + formatLog(grade(findings, "restore"), false);
  return { stdout: run.stdout.toString(), stderr, code: run.code };
}
