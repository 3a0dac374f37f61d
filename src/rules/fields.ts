/** Judges the fields of a mapping, each by its syntax. */
import { get, isMap, type Json, type JsonMap, listAt, type Path } from "../base/data.ts";
import type { Finding } from "../findings/finding.ts";
import { isPlaceholder } from "../ports/entry.ts";
import type { Syntax } from "./syntax.ts";

export type Fields = Record<string, Syntax>;

/** `subject` is how the message speaks of `holder`. A field that is left out has no fault. */
export function fieldFault(subject: string, holder: Json | undefined, field: string, syntax: Syntax): Finding[] {
  const value = get(holder, field) ?? null;
  const fault = value === null || isPlaceholder(value) ? undefined : syntax(value);
  if (!fault) return [];
  const message = `${subject} has ${field}: ${JSON.stringify(value)}, which the API server rejects`;
  return [{ rule: fault.rule, message, remedy: `It must ${fault.must}`, path: [field] }];
}

export function fieldFaults(subject: string, holder: JsonMap, fields: Fields): Finding[] {
  return Object.keys(holder).flatMap((field): Finding[] => {
    const syntax = Object.hasOwn(fields, field) && fields[field];
    if (syntax) return fieldFault(subject, holder, field, syntax);
    return [unknownField(subject, field, `The fields are ${Object.keys(fields).join(", ")}`)];
  });
}

/** Fields that a slip in the indentation has put into `holder`, which has none of that name. */
export function misplaced(subject: string, holder: Json | undefined, fields: string[], home: string): Finding[] {
  return fields
    .filter((field) => get(holder, field) !== undefined)
    .map((field) => unknownField(subject, field, `Move it into ${home}`));
}

function unknownField(subject: string, field: string, remedy: string): Finding {
  const message = `${subject} has the unknown field ${field}, which strict validation rejects`;
  return { rule: "unknown-field", message, remedy, path: [field] };
}

export function missingNumber(subject: string, holder: Json | undefined, field: string): Finding[] {
  return (get(holder, field) ?? 0) === 0 ? [{ rule: "port-number", message: `${subject} has no ${field}` }] : [];
}

/** `ports` must be a list, and its entries mappings. */
export function listShape(list: Json | undefined): Finding[] {
  if (!Array.isArray(list ?? []) && !isPlaceholder(list)) {
    return [{ rule: "field-type", message: "ports is not a list", remedy: "Start each entry with a dash" }];
  }
  return listAt(list).flatMap((entry, i): Finding[] => {
    if (isMap(entry) || isPlaceholder(entry)) return [];
    const remedy = "Write it as fields, with the number under its key";
    return [{ rule: "field-type", message: "an entry is not a mapping", remedy, path: [i] }];
  });
}

/** Findings about a part of a value, as findings about the value. */
export function below(above: Path, findings: Finding[]): Finding[] {
  return findings.map((finding) => ({ ...finding, path: [...above, ...(finding.path ?? [])] }));
}
