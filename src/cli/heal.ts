/** `portmend heal` */

import { indexDeployed } from "../apply/deployed.ts";
import { diagnose } from "../cluster/diagnose.ts";
import { formatScript } from "../cluster/script.ts";
import { grade, located } from "../findings/finding.ts";
import { takeInventory } from "../krm/inventory.ts";
import { mistakesIn } from "../krm/mistakes.ts";
import { formatLog } from "../report/log.ts";
import type { Invocation } from "./arguments.ts";
import { readAgainst, readInput } from "./input.ts";
import type { Reply } from "./reply.ts";

export async function healCommand(invocation: Invocation): Promise<Reply> {
  const { resources, settings } = await readInput(invocation);
  const inventory = takeInventory(resources, settings);
  const options = { reopen: invocation.options.reopen ?? false, before: indexDeployed(readAgainst(invocation)) };
  const stdout = formatScript(diagnose(inventory, options));
  return { stdout, stderr: formatLog(located(grade(mistakesIn(inventory), "restore")), settings.quiet), code: 0 };
}
