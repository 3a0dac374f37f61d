/** `restore` and `record`, and the KRM function in each of its modes. */

import { runFunction } from "../commands/function.ts";
import { located } from "../findings/finding.ts";
import { exitCode, fails, grade } from "../findings/severity.ts";
import { takeInventory } from "../inventory/inventory.ts";
import { isUnderKpt, placeOfItem } from "../krm/hosts.ts";
import { addResults } from "../krm/resource-list.ts";
import { writeSources } from "../manifests/resources.ts";
import { joinStreams } from "../manifests/stream.ts";
import { formatLog } from "../report/log.ts";
import { toResult } from "../report/results.ts";
import type { Input } from "./input.ts";
import type { Reply } from "./reply.ts";

export function transform({ sources, resources, resourceList, settings }: Input): Reply {
  const { mode } = settings;
  const outcome = runFunction(takeInventory(resources, settings));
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
