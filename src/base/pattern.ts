/**
 * Path patterns, such as `spec.rules.*.http`. Dots separate the keys, and `*` stands for each item of a list or each
 * value of a mapping.
 */

import { get, isMap, type Json, type JsonMap, mapAt, type Path } from "./data.ts";

export const EACH = "*";

export function stepsOf(pattern: string): string[] {
  return pattern.split(".");
}

/**
 * The paths in `data` that match the pattern. The pattern is relative to the path `above`. A named key whose value is
 * null is no match.
 */
export function pathsTo(data: Json, pattern: string, above: Path = []): Path[] {
  const paths: Path[] = [];
  const steps = stepsOf(pattern);
  function visit(value: Json | undefined, path: Path, depth: number): void {
    const step = steps[depth];
    if (step === undefined) {
      paths.push(path);
    } else if (step === EACH) {
      const keys: Path = Array.isArray(value) ? [...value.keys()] : Object.keys(mapAt(value));
      for (const key of keys) visit(get(value, key), [...path, key], depth + 1);
    } else if ((get(value, step) ?? null) !== null) {
      visit(get(value, step), [...path, step], depth + 1);
    }
  }
  visit(get(data, ...above), above, 0);
  return paths;
}

/** Whether the path matches the pattern, or matches the pattern's first steps. */
export function leadsTo(path: Path, pattern: string): boolean {
  const steps = stepsOf(pattern);
  return path.length <= steps.length && path.every((step, i) => steps[i] === EACH || steps[i] === step);
}

/** `parent` is the nearest mapping that encloses the value. Return true to visit the value's children too. */
type Visitor = (value: Json, path: Path, parent: JsonMap) => boolean;

export function walk(value: Json, visit: Visitor, path: Path = [], parent: JsonMap = {}): void {
  if (!visit(value, path, parent)) return;
  if (Array.isArray(value)) {
    for (const [i, item] of value.entries()) walk(item, visit, [...path, i], parent);
  } else if (isMap(value)) {
    for (const [key, item] of Object.entries(value)) walk(item, visit, [...path, key], value);
  }
}
