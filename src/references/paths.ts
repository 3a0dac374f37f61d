/** Ways to the values inside a resource. */
import { get, isMap, type Json, type JsonMap, listAt, type Path } from "../base/data.ts";

/** The paths that fit a dotted pattern and hold a value. `*` is each item of a list. */
export function pathsTo(data: Json, pattern: string, above: Path = []): Path[] {
  let paths = [above];
  for (const step of pattern.split(".")) {
    paths = paths.flatMap((path): Path[] => {
      if (step === "*") return listAt(data, ...path).map((_, i) => [...path, i]);
      return (get(data, ...path, step) ?? null) === null ? [] : [[...path, step]];
    });
  }
  return paths;
}

/** `parent` is the nearest mapping above the value. The answer says whether to go on below it. */
type Visitor = (value: Json, path: Path, parent: JsonMap) => boolean;

export function walk(value: Json, visit: Visitor, path: Path = [], parent: JsonMap = {}): void {
  if (!visit(value, path, parent)) return;
  if (Array.isArray(value)) {
    for (const [i, item] of value.entries()) walk(item, visit, [...path, i], parent);
  } else if (isMap(value)) {
    for (const [key, item] of Object.entries(value)) walk(item, visit, [...path, key], value);
  }
}
