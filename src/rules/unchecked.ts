/** What `check` says of the work that it could not do. */

import { explainError, InputError, isExpected, MissingProgram, type Place } from "../base/errors.ts";
import { checking, serviceWith } from "../findings/examples.ts";
import type { Finding } from "../findings/finding.ts";
import type { Rule } from "../findings/rule.ts";

export const NOT_CHECKED: Rule = {
  id: "not-checked",
  severity: { check: "error" },
  meaning: "A file or tree cannot be read, built or followed",
  remedy: "Correct it",
  explanation:
    "A report that passes must mean that everything was looked at, so what could not be is an error. The rest is " +
    "still checked.",
  example: {
    files: {
      "app.yaml": serviceWith(["{name: web, port: 80}"]),
      "prod/kustomization.yaml": "resources: [gone.yaml]\n",
    },
    command: "portmend check .",
  },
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
  remedy: "Compare the built list with its sources. If it is right, name this rule in `portmend.dev/skip`",
};

/** `home` stands for the whole, where the error has no place. A bug is thrown on, so it never counts as a broken tree. */
export function notChecked(error: unknown, home: Place): Finding {
  if (!isExpected(error)) throw error;
  const message = explainError(error);
  if (!(error instanceof InputError)) return { rule: NOT_CHECKED, place: home, message };
  // A program that is missing is no file's fault, and is told once.
  if (error instanceof MissingProgram) return { rule: NOT_CHECKED, message, key: message, remedy: error.remedy };
  const { remedy } = error;
  return { rule: NOT_CHECKED, place: error.place ?? home, message: error.problem, remedy };
}
