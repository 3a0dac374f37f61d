/** `restore` and `record`, and the KRM function in each of its modes. */

import { mapAt } from "../base/data.ts";
import { exitCode, fails, grade, located } from "../findings/finding.ts";
import type { Outcome } from "../function/outcome.ts";
import { recordAll } from "../function/record.ts";
import { restoreAll } from "../function/restore.ts";
import { addResults, isUnderKpt, isUnderKustomize, placeOfItem } from "../krm/hosts.ts";
import { takeInventory } from "../krm/inventory.ts";
import { formatLog } from "../report/log.ts";
import { toResult } from "../report/results.ts";
import { checkAll, withoutSkipped } from "../rules/check.ts";
import { joinStreams, writeSources } from "../yaml/edit/write.ts";
import type { Input } from "./input.ts";
import type { Reply } from "./reply.ts";

export async function transformCommand(input: Input): Promise<Reply> {
  const { sources, resources, resourceList, settings } = input;
  const { mode } = settings;
  const outcome = await outcomeOf(input);
  const graded = grade(outcome.findings, mode === "check" ? "check" : "restore", settings.rules);
  const findings = located(graded, resourceList && placeOfItem);
  const code = exitCode(findings);
  const results = resourceList ? addResults(resourceList, findings.map(toResult)) : [];
  // With an error, a pipe gets nothing to apply.
  const stdout = code && !resourceList ? "" : joinStreams(writeSources(sources, [...outcome.edits, ...results]));
  const hostPrintsResults = resourceList && resources.some(({ data }) => isUnderKpt(data));
  const logged = mode === "check" ? findings.filter((finding) => fails(finding, true)) : findings;
  return { stdout, stderr: hostPrintsResults ? "" : formatLog(logged, settings.quiet), code };
}

async function outcomeOf({ sources, resources, resourceList, settings }: Input): Promise<Outcome> {
  const inventory = takeInventory(resources, settings);
  if (settings.mode === "record") return recordAll(inventory);
  if (settings.mode === "check") return { edits: [], findings: withoutSkipped(checkAll(inventory), inventory) };
  if (!resourceList || !resources.some(({ data }) => isUnderKustomize(data))) return restoreAll(inventory);
  // Only items that kustomize sent have a tree to look at. That code is loaded on demand, to spare the rest its start.
  const { restoreAsTransformer } = await import("../build/transformer.ts");
  return restoreAsTransformer(inventory, mapAt(resourceList.data, "functionConfig"), sources);
}
