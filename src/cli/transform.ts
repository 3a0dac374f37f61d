/** `restore` and `record`, and the KRM function in each of its modes. */

import { mapAt } from "../base/data.ts";
import type { Outcome } from "../commands/outcome.ts";
import { transform } from "../commands/transform.ts";
import { located } from "../findings/finding.ts";
import { exitCode, fails, grade } from "../findings/severity.ts";
import { takeInventory } from "../inventory/inventory.ts";
import { isUnderKpt, isUnderKustomize, placeOfItem } from "../krm/hosts.ts";
import { addResults } from "../krm/resource-list.ts";
import { writeSources } from "../manifests/resources.ts";
import { joinStreams } from "../manifests/stream.ts";
import { formatLog } from "../report/log.ts";
import { toResult } from "../report/results.ts";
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
  const stdout = code && !resourceList ? "" : joinStreams(writeSources(sources, [...outcome.changes, ...results]));
  const hostPrintsResults = resourceList && resources.some(({ data }) => isUnderKpt(data));
  const logged = mode === "check" ? findings.filter((finding) => fails(finding, true)) : findings;
  return { stdout, stderr: hostPrintsResults ? "" : formatLog(logged, settings.quiet), code };
}

/** Only items that kustomize sent have a tree to look at. That code is loaded on demand, to spare the rest its start. */
async function outcomeOf({ sources, resources, resourceList, settings }: Input): Promise<Outcome> {
  const inventory = takeInventory(resources, settings);
  const isFromKustomize = resourceList && resources.some(({ data }) => isUnderKustomize(data));
  if (!isFromKustomize || settings.mode !== "restore") return transform(inventory);
  const { restoreUnderKustomize } = await import("../commands/line.ts");
  return restoreUnderKustomize(inventory, mapAt(resourceList.data, "functionConfig"), sources);
}
