/** Turns the output of a failed `helm template` into a cause and a remedy. */

import { readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { get, listAt } from "../../base/data.ts";
import { attempt, type FailureKind, InputError } from "../../base/errors.ts";
import { isInside } from "../../base/paths.ts";
import { errorOfHelm, reasonOfHelm } from "../../kustomize/helm-error.ts";
import type { Files } from "../../yaml/read/files.ts";
import { type ChartStage, type Deployable, NotFollowed } from "./deployable.ts";

export const WITHOUT_API_VERSIONS = "whose chart fails without --helm-api-versions";

/** `chart` is the folder that Helm was given. */
export function failureOf(
  output: string,
  chart: string,
  { release }: ChartStage,
  deployable: Deployable,
  files: Files,
): InputError {
  const stderr = errorOfHelm(output);
  const { caveat } = deployable;
  if (caveat) return new NotFollowed(`whose chart fails ${caveat} (pipe \`helm template\` to \`portmend check\`)`);
  const failure = (cause: string, kind: FailureKind, remedy?: string): InputError =>
    new InputError(`Helm cannot render this chart: ${cause}`, undefined, remedy, kind);
  if (/missing in charts\/ directory/.test(stderr))
    return failure(
      "the chart's dependencies are missing",
      "chart",
      "Run `helm dependency build` in the chart's folder",
    );
  if (/requires kubeVersion/.test(stderr))
    return failure("the chart needs another --helm-kube-version", "cluster flag");
  if (/release name .*invalid|invalid release name/.test(stderr))
    return failure("the release name is not valid", "chart", "Correct the release name");
  const [template, file = "", line] = /[\w.-]+\/((?:[\w./-]+\/)?templates\/[\w./-]+)(?::(\d+))?/.exec(stderr) ?? [];
  // Flux and Argo CD tell a chart which APIs the cluster has. A chart that fails here for lack of an API is not broken.
  if (release && !release.cluster?.apiVersions.length && asksForApis(chart, file, Number(line)))
    return new NotFollowed(WITHOUT_API_VERSIONS);
  const breaksSchema = /values don't meet the specifications/.test(stderr);
  const kind = !release && (breaksSchema || template) ? "chart values" : "chart";
  const isQuotable = !mayHaveSecretValues(deployable, files);
  const reason = reasonOfHelm(stderr.replaceAll(`${dirname(chart)}/`, ""));
  if (breaksSchema)
    return failure(`the values do not meet the chart's schema${isQuotable ? reason.replace(/^[^:]*/, "") : ""}`, kind);
  if (isQuotable) return failure(reason, kind);
  const where = template ? `rendering fails at ${template}, and ` : "";
  return failure(`${where}Helm's reason may quote a Secret, so the reason is not shown`, kind);
}

/** Whether the template tests the cluster's APIs on the failing line, or on one of the three lines before. */
function asksForApis(chart: string, file: string, line: number): boolean {
  const path = join(chart, file);
  const lines = (isInside(chart, path) && attempt(() => readFileSync(path, "utf8").split("\n"))) || [];
  return lines.slice(Math.max(line - 4, 0), line).some((text) => text.includes(".Capabilities.APIVersions"));
}

/**
 * Whether a Secret may supply a release's values: through the release's `valuesFrom`, or through the variables or
 * replacements of whatever deploys the release.
 */
function mayHaveSecretValues({ object }: Deployable, files: Files): boolean {
  if (!object) return false;
  const { data, parent } = object;
  const references = [...listAt(data, "spec", "valuesFrom"), ...listAt(data, "spec", "postBuild", "substituteFrom")];
  return (
    references.some((reference) => get(reference, "kind") === "Secret") ||
    (parent !== undefined && (mayCopyFromSecret(parent, files) || mayHaveSecretValues(parent, files)))
  );
}

/** Whether a kustomization has a Secret, and also a replacement or a var that could copy a value out of the Secret. */
function mayCopyFromSecret({ reads: { manifests, others } }: Deployable, files: Files): boolean {
  const anyMatches = (paths: string[], pattern: RegExp): boolean =>
    paths.some((path) => pattern.test(files.textOrEmpty(path)));
  return (
    anyMatches([...others], /\b(?:replacements|vars)\b/i) &&
    anyMatches([...others, ...manifests], /kind\W+Secret\b|secretGenerator/i)
  );
}
