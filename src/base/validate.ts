/** Turns a failed zod check into a message that says which value was given and which values are accepted. */

import * as z from "zod/mini";
import { formatPath, type Path } from "./data.ts";
import { shortened } from "./text.ts";

/** The schema of an object that refuses unknown keys. */
export function only<Shape extends z.core.$ZodLooseShape>(shape: Shape): z.ZodMiniObject<Shape, z.core.$strict> {
  return z.strictObject(shape, {
    error: (issue) =>
      issue.code === "unrecognized_keys" ? `is unknown; accepted here: ${Object.keys(shape).join(", ")}` : undefined,
  });
}

function explain(issue: z.core.$ZodRawIssue): string {
  const { input } = issue;
  if (input === undefined) return "is required";
  const given = Array.isArray(input)
    ? "a list"
    : typeof input === "object" && input
      ? "a mapping"
      : shortened(JSON.stringify(input));
  if (issue.code === "invalid_value") return `must be ${issue.values.join(" or ")}, not ${given}`;
  if (issue.code !== "invalid_type") return `cannot be ${given}`;
  const words: Record<string, string> = {
    array: "a list",
    object: "a mapping",
    record: "a mapping",
    boolean: "true or false",
  };
  return `must be ${words[issue.expected] ?? `a ${issue.expected}`}, not ${given}`;
}

export function validate<Schema extends z.ZodMiniType>(
  schema: Schema,
  value: unknown,
  fail: (problem: string, path: Path) => Error,
): z.output<Schema> {
  const result = schema.safeParse(value, { error: explain, jitless: true });
  if (result.success) return result.data;
  const [issue] = result.error.issues;
  const unknown = issue?.code === "unrecognized_keys" ? issue.keys.slice(0, 1) : [];
  const path = [...(issue?.path ?? []), ...unknown].filter((step) => typeof step !== "symbol");
  throw fail(`${formatPath(path) || "the value"} ${issue?.message}`, path);
}
