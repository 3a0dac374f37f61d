import { get, type Json, listAt, type Path } from "../base/data.ts";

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
