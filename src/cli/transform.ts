/** `restore` and `record`, and the KRM function in each of its modes. */

import { mapAt } from "../base/data.ts";
import { InputError } from "../base/errors.ts";
import { withMarker } from "../function/krm/guard.ts";
import { addResults, isUnderKpt, isUnderKustomize, placeOfItem } from "../function/krm/hosts.ts";
import { takeInventory } from "../function/krm/inventory.ts";
import { lacksOriginals } from "../function/originals.ts";
import type { Outcome } from "../function/outcome.ts";
import { recordAll } from "../function/record.ts";
import { NO_ORIGINALS, restoreAll } from "../function/restore.ts";
import { exitCode, type Finding, fails, grade, located } from "../kubernetes/findings/finding.ts";
import { joinStreams, writeSources } from "../yaml/edit/write.ts";
import type { Input } from "./input.ts";
import type { Reply } from "./reply.ts";
import { formatLog } from "./report/log.ts";
import { toResult } from "./report/results.ts";
import { withStrictness } from "./strict.ts";

export async function transformCommand(input: Input): Promise<Reply> {
  const { sources, resources, resourceList, settings } = input;
  const { mode } = settings;
  const outcome = await outcomeOf(input);
  const graded = grade(outcome.findings, mode === "check" ? "check" : "restore", settings.rules);
  const findings = located(withStrictness(graded, settings), resourceList && placeOfItem);
  const code = exitCode(findings);
  const results = resourceList ? addResults(resourceList, findings.map(toResult)) : [];
  // After an error, plain manifests are withheld, so that the next command in a pipe has nothing to apply.
  const output = code && !resourceList ? "" : joinStreams(writeSources(sources, [...outcome.edits, ...results]));
  const stdout = resourceList && !code ? withMarker(output, mapAt(resourceList.data, "functionConfig")) : output;
  const hostPrintsResults = resourceList && resources.some(({ data }) => isUnderKpt(data));
  const logged = mode === "check" ? findings.filter((finding) => fails(finding, true)) : findings;
  return { stdout, stderr: hostPrintsResults ? "" : formatLog(logged, settings.quiet), code };
}

/** The code that validates or follows patches is loaded on demand, so that other runs start sooner. */
async function outcomeOf({ sources, resources, resourceList, settings, patches }: Input): Promise<Outcome> {
  const { mode, strict } = settings;
  if (patches.length > 0 && mode !== "restore") throw new InputError(`--patch is not an option of mode ${mode}`);
  const inventory = takeInventory(resources, settings);
  if (mode === "record") return recordAll(inventory);
  if (mode === "check")
    return { edits: [], findings: (await import("../check/validator.ts")).validatorFindings(inventory) };
  if (patches.length === 0 && resourceList && resources.some(({ data }) => isUnderKustomize(data))) {
    const { restoreAsTransformer } = await import("../kustomize/build/transformer.ts");
    return restoreAsTransformer(inventory, mapAt(resourceList.data, "functionConfig"), sources);
  }
  const { edits, findings } =
    patches.length > 0
      ? (await import("../kustomize/build/given-patches.ts")).restoreWithPatches(inventory, patches)
      : restoreAll(inventory);
  // Without --strict or --patch, missing originals are no fault: the user may want only explicit protocols.
  const expectsOriginals = strict || patches.length > 0;
  return {
    edits,
    findings: expectsOriginals && lacksOriginals(inventory) ? [...findings, NOTHING_TO_RESTORE] : findings,
  };
}

const NOTHING_TO_RESTORE: Finding = {
  rule: NO_ORIGINALS,
  message: "found no originals (the manifests from before the patches), so a lost port cannot be restored",
  remedy: "Run `portmend record` before the patches, or give --originals",
};
