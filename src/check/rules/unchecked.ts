/** What `check` says of the work that it could not do. */

import {
  explainError,
  type FailureKind,
  InputError,
  isExpected,
  MissingProgram,
  type Place,
} from "../../base/errors.ts";
import { checking, serviceWith } from "../../kubernetes/findings/examples.ts";
import type { Finding } from "../../kubernetes/findings/finding.ts";
import type { Rule } from "../../kubernetes/findings/rule.ts";

export const NOT_CHECKED: Rule = {
  id: "not-checked",
  severity: { check: "error", walked: "warning" },
  meaning: "A file or tree cannot be read, built or followed",
  remedy: "Remove the cause that the finding gives",
  explanation:
    "It is an error for a file or tree that you named, for a tree that the change reaches under `--since`, and " +
    "when a program is missing. For whatever else lies in a folder it is a warning, and the rest is still checked. " +
    "`rules: {not-checked: error}` makes each an error. Under `--strict`, a chart that was skipped for want of a " +
    "flag is reported too.",
  example: {
    files: {
      "app.yaml": serviceWith(["{name: web, port: 80}"]),
      "prod/kustomization.yaml": "resources: [gone.yaml]\n",
    },
    command: "portmend check .",
  },
};

const FROM_HELM = "`helm template NAME CHART --values FILE | portmend check`";

/** `heading` stands for several messages of one kind. `remedy` serves where an error brings none. */
export const FAILURES: Record<FailureKind, { heading: string; remedy: string }> = {
  "helm flag": { heading: "Helm charts are rendered only under --enable-helm", remedy: "Pass --enable-helm" },
  "plugin flag": { heading: "plugins run only under your flags", remedy: "Pass the flags that kustomize needs" },
  "cluster flag": {
    heading: "charts ask about the cluster",
    remedy: "Describe the cluster with --helm-kube-version and --helm-api-versions",
  },
  program: { heading: "a program is missing", remedy: "Install it" },
  network: {
    heading: "remote bases, files or charts cannot be fetched",
    remedy: "Run the check with network access to the server and any login that it wants, or correct the address",
  },
  outside: {
    heading: "files lie outside the repository",
    remedy: "Move the file into the repository, or name its folder on the command line too",
  },
  file: {
    heading: "files cannot be read as manifests",
    remedy:
      "Correct the file. If it is a template, pipe its output to `portmend check`, and list that file under `exclude`",
  },
  kustomize: {
    heading: "kustomize cannot build these trees",
    remedy: "Correct the tree, so that `kustomize build` takes it",
  },
  chart: {
    heading: "Helm cannot render these charts",
    remedy: `Correct the chart or its values, or check it with ${FROM_HELM}`,
  },
  "chart values": {
    heading: "Helm cannot render these charts with their default values",
    remedy: `Check the chart with the values that you deploy: ${FROM_HELM}`,
  },
  list: {
    heading: "the patches of these lists cannot be followed",
    remedy: "Compare the built list with its sources. If it is right, name this rule in `portmend.dev/skip`",
  },
  other: { heading: "these cannot be checked", remedy: "Correct it" },
};

export const UNPROVED_EDIT: Rule = {
  id: "unproved-edit",
  severity: { check: "warning" },
  meaning: "`--fix` left an edit out, because it failed its proof or its file must not be written",
  remedy: "Remove the cause, or make the edit by hand and compare the builds",
  explanation:
    "`--fix` builds each edit on a copy first, for every user of the file. It leaves out an edit that would change " +
    "anything else, or that it cannot try.",
  example: checking(
    `${serviceWith(["{name: dns, port: 53, protocol: UDP}", "{name: dns-tcp, port: 53}"])}sops: {version: 3.9.0}\n`,
    "portmend check --fix",
  ),
};

/** A deploy goes on with a list that cannot be followed, but `check` must not pass it. */
export const NOT_FOLLOWED: Finding = {
  rule: NOT_CHECKED,
  message: "the patches of this list cannot be followed, and may have damaged it",
  failure: "list",
};

/** `home` stands for the whole, where the error has no place. A bug is thrown on, so it never counts as a broken tree. */
export function notChecked(error: unknown, home: Place): Finding {
  if (!isExpected(error)) throw error;
  const message = explainError(error);
  if (!(error instanceof InputError)) return { rule: NOT_CHECKED, place: home, message };
  const { remedy, kind: failure } = error;
  // A program that is missing is no file's fault, and is told once.
  if (error instanceof MissingProgram) return { rule: NOT_CHECKED, message, key: message, remedy, failure };
  return { rule: NOT_CHECKED, place: error.place ?? home, message: error.problem, key: failure, remedy, failure };
}
