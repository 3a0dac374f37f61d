/** Merges Helm values, and sets a single value by its path as `--set` does. */

import { get, isMap, type Json, type JsonMap, listAt, mapAt, type Path, withField } from "../../base/data.ts";
import { InputError } from "../../base/errors.ts";
import { shortened } from "../../base/text.ts";
import type { Source } from "../../yaml/read/source.ts";

/** Merges nested mappings. For any other value `upper` wins. The result shares unmerged values with the arguments. */
export function mergedMaps(lower: JsonMap, upper: JsonMap): JsonMap {
  const merged = Object.entries(upper).map(([key, value]) => {
    const below = get(lower, key);
    return [key, isMap(below) && isMap(value) ? mergedMaps(below, value) : value];
  });
  return { ...lower, ...Object.fromEntries(merged) };
}

export function valuesIn(source: Source): JsonMap {
  return source.documents.reduce((all: JsonMap, { data }) => mergedMaps(all, mapAt(data)), {});
}

/** Helm's limits on a list index and on the depth of a path in `--set`. */
const MOST_ITEMS = 65536;
const MOST_LEVELS = 30;

/** Splits a name as `--set` does: `a.b\.c[0]` gives "a", "b.c" and 0. */
export function valuePath(name: string): Path {
  const steps = Array.from(name.matchAll(/\[(\d+)\]|((?:\\.|[^\\.[])+)/gs), ([, index, key = ""]) =>
    index === undefined ? unescaped(key) : Number(index),
  );
  if (steps.length > MOST_LEVELS || steps.some((step) => typeof step === "number" && step > MOST_ITEMS))
    throw new InputError(`Helm cannot set the value ${shortened(name)}`);
  return steps;
}

/** A copy of `root` with `value` at the path. A list that is too short for an index is padded with nulls. */
export function withValueSet(root: Json | undefined, [step, ...rest]: Path, value: Json): Json {
  if (step === undefined) return value;
  const below = withValueSet(get(root, step), rest, value);
  if (typeof step === "string") return withField(mapAt(root), step, below);
  const items = listAt(root);
  return Array.from({ length: Math.max(items.length, step + 1) }, (_, i) => (i === step ? below : (items[i] ?? null)));
}

/**
 * Parses a value as `--set` does: a list if it is in braces, or else a boolean, null, a whole number or a string. With
 * `isText`, as for `--set-string`, every scalar stays a string.
 */
export function parsedValue(text: string, isText: boolean): Json {
  function scalar(written: string): Json {
    const plain = unescaped(written);
    if (isText) return plain;
    if (/^(?:true|false|null)$/i.test(plain)) return JSON.parse(plain.toLowerCase());
    return /^(?:0|-?[1-9]\d*)$/.test(plain) ? Number(plain) : plain;
  }
  return /^\{.*\}$/s.test(text)
    ? text
        .slice(1, -1)
        .split(/(?<!\\),/)
        .map(scalar)
    : scalar(text);
}

function unescaped(text: string): string {
  return text.replace(/\\(.)/gs, "$1");
}
