/**
 * Helm opens each file or URL that a chart's schema refers to. So Helm may validate values only if no schema has such a
 * reference.
 */

import { readdirSync, statSync } from "node:fs";
import { basename, join } from "node:path";
import { hasValue, type Json } from "../../base/data.ts";
import { attempt } from "../../base/errors.ts";
import { readSource } from "../../yaml/read/bytes.ts";

export const SKIP_SCHEMAS = "--skip-schema-validation";

/** Whether no schema below a folder refers to another file. False if there is an archive, which may hide a schema. */
export function hasClosedSchemas(chart: string): boolean {
  if (!statSync(chart).isDirectory()) return false;
  const leadsOut = (value: Json, key: string): boolean =>
    /^\$(?:ref|dynamicRef|recursiveRef|schema)$/.test(key) &&
    !/^(?:#|https?:\/\/json-schema\.org\/(?:draft|schema))/.test(String(value));
  const isClosed = (file: string): boolean =>
    attempt(() => !readSource(join(chart, file)).documents.some(({ data }) => hasValue(data, leadsOut))) === true;
  return readdirSync(chart, { recursive: true, encoding: "utf8" }).every(
    (file) => !file.endsWith(".tgz") && (basename(file) !== "values.schema.json" || isClosed(file)),
  );
}
