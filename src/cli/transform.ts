/** `restore` and `record`, and the KRM function in each of its modes. */

import { checkAll } from "../commands/check/check.ts";
import { recordAll } from "../commands/record.ts";
import { mendAll } from "../commands/restore/restore.ts";
import { hasError } from "../findings/finding.ts";
import type { Outcome } from "../inventory/inventory.ts";
import { isUnderKpt } from "../krm/hosts.ts";
import { addResults } from "../krm/resource-list.ts";
import type { Settings } from "../krm/settings.ts";
import { type Resource, writeSources } from "../manifests/resources.ts";
import { joinStreams } from "../manifests/stream.ts";
import { formatLog } from "../report/log.ts";
import { toResult } from "../report/results.ts";
import type { Input } from "./input.ts";
import type { Reply } from "./reply.ts";

const MODES: Record<Settings["mode"], (resources: Resource[], settings: Settings) => Outcome> = {
  restore: mendAll,
  record: recordAll,
  check: (resources, settings) => ({ changes: [], findings: checkAll(resources, settings) }),
};

export function transform({ sources, resources, resourceList, settings }: Input): Reply {
  const { mode } = settings;
  const { changes, findings } = MODES[mode](resources, settings);
  const code = Number(hasError(findings));
  const results = resourceList ? addResults(resourceList, findings.map(toResult)) : [];
  // With an error, a pipe gets nothing to apply.
  const stdout = code && !resourceList ? "" : joinStreams(writeSources(sources, [...changes, ...results]));
  const hostPrintsResults = resourceList && resources.some(({ data }) => isUnderKpt(data));
  const logged = findings.filter(({ severity }) => mode !== "check" || severity !== "info");
  return { stdout, stderr: hostPrintsResults ? "" : formatLog(logged, settings.quiet), code };
}
