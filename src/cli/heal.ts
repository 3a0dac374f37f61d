/** `portmend heal` */
import { diagnose } from "../commands/heal/diagnose.ts";
import { formatScript } from "../commands/heal/script.ts";
import { unmatchedOriginals } from "../inventory/originals.ts";
import { formatLog } from "../report/log.ts";
import type { Invocation } from "./arguments.ts";
import { readInput } from "./input.ts";
import type { Reply } from "./reply.ts";

export async function healCommand(invocation: Invocation): Promise<Reply> {
  const { resources, settings } = await readInput(invocation);
  const stdout = formatScript(diagnose(resources, settings, invocation.options.reopen ?? false));
  const unmatched = unmatchedOriginals(resources, [], settings.originals, settings.podKinds);
  return { stdout, stderr: formatLog(unmatched, settings.quiet), code: 0 };
}
