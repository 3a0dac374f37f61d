/** The findings about what `check` could not check, and about edits that `--fix` could not make. */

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
  meaning:
    "portmend cannot read a file, build a kustomization or chart, or work out what the patches do to a port list",
  remedy: "Remove the cause that the finding gives",
  explanation:
    "The finding is an error for a file or tree that you named, for a tree that the change reaches under " +
    "`--since`, and when a program is missing. For any other file or tree in a folder the finding is a warning, and " +
    "the rest of the folder is still checked. `rules: {not-checked: error}` makes every such warning an error. " +
    "`--strict` also reports a chart that was skipped because a flag is missing.",
  example: {
    files: {
      "app.yaml": serviceWith(["{name: web, port: 80}"]),
      "prod/kustomization.yaml": "resources: [gone.yaml]\n",
    },
    command: "portmend check .",
  },
};

const FROM_HELM = "`helm template NAME CHART --values FILE | portmend check`";

/**
 * For each kind of cause: the `heading` that replaces the messages when the report groups several findings, and the
 * `remedy` for an error that has no remedy of its own.
 */
export const FAILURES: Record<FailureKind, { heading: string; remedy: string }> = {
  "helm flag": { heading: "Helm charts are rendered only under --enable-helm", remedy: "Pass --enable-helm" },
  "plugin flag": {
    heading: "these kustomizations have plugins, which kustomize does not run by default",
    remedy: "Pass --enable-alpha-plugins --enable-exec if you trust these files",
  },
  "cluster flag": {
    heading: "charts need the cluster's version or APIs",
    remedy: "Describe the cluster with --helm-kube-version and --helm-api-versions",
  },
  program: { heading: "a program is missing", remedy: "Install the program" },
  network: {
    heading: "remote bases, files or charts cannot be fetched",
    remedy: "Run the check with network access and any login that the server needs, or correct the address",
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
    remedy: "Correct the tree, so that `kustomize build` succeeds",
  },
  chart: {
    heading: "Helm cannot render these charts",
    remedy: `Correct the chart or its values, or check the chart with ${FROM_HELM}`,
  },
  "chart values": {
    heading: "Helm cannot render these charts with their default values",
    remedy: `Check the chart with the values that you deploy: ${FROM_HELM}`,
  },
  list: {
    heading: "portmend cannot work out what the patches do to these port lists",
    remedy:
      "Compare the built list with its base and patches. If the list is right, add `not-checked` to the resource's " +
      "`portmend.dev/skip` annotation",
  },
  other: { heading: "these files or trees cannot be checked", remedy: "Correct the fault and check again" },
};

export const UNPROVED_EDIT: Rule = {
  id: "unproved-edit",
  severity: { check: "warning" },
  meaning: "`--fix` left an edit out, because a trial build did not confirm the edit or the file must not be written",
  remedy: "Remove the cause, or make the edit by hand and compare the builds",
  explanation:
    "`--fix` first tries each edit on a copy, and builds every tree that uses the edited file. An edit is left out " +
    "if it would change anything but the intended ports, or if the trial build is not possible.",
  example: checking(
    `${serviceWith(["{name: dns, port: 53, protocol: UDP}", "{name: dns-tcp, port: 53}"])}sops: {version: 3.9.0}\n`,
    "portmend check --fix",
  ),
};

/**
 * The finding for a port list on which the effect of the patches is unknown. `portmend build` and the KRM function
 * carry on in that case, but `portmend check` must not report the list as sound.
 */
export const NOT_FOLLOWED: Finding = {
  rule: NOT_CHECKED,
  message: "portmend cannot work out what the patches do to this port list, so the list may be damaged",
  failure: "list",
};

/**
 * The finding for an error, placed at `home` if the error has no place. An unexpected error is thrown again, so that a
 * bug in portmend is never reported as a broken tree.
 */
export function notChecked(error: unknown, home: Place): Finding {
  if (!isExpected(error)) throw error;
  const message = explainError(error);
  if (!(error instanceof InputError)) return { rule: NOT_CHECKED, place: home, message };
  const { remedy, kind: failure } = error;
  // A missing program is no file's fault, so the finding has no place and is reported once.
  if (error instanceof MissingProgram) return { rule: NOT_CHECKED, message, key: message, remedy, failure };
  return { rule: NOT_CHECKED, place: error.place ?? home, message: error.problem, key: failure, remedy, failure };
}
