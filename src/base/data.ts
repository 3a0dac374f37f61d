/** Plain data, as YAML and JSON hold it. Values are never changed in place. */
export type Json = null | boolean | number | string | Json[] | JsonMap;
export type JsonMap = { [key: string]: Json };
export type Path = readonly (string | number)[];

export function isMap(value: Json | undefined): value is JsonMap {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

export function get(root: Json | undefined, ...path: Path): Json | undefined {
  return path.reduce(child, root);
}

function child(parent: Json | undefined, step: Path[number]): Json | undefined {
  if (typeof parent !== "object" || parent === null) return undefined;
  if (Array.isArray(parent)) return typeof step === "number" ? parent[step] : undefined;
  return Object.hasOwn(parent, step) ? parent[step] : undefined;
}

export function textAt(root: Json | undefined, ...path: Path): string | undefined {
  const value = path.reduce(child, root);
  return typeof value === "string" ? value : undefined;
}

export function listAt(root: Json | undefined, ...path: Path): Json[] {
  const value = path.reduce(child, root);
  return Array.isArray(value) ? value : [];
}

export function mapAt(root: Json | undefined, ...path: Path): JsonMap {
  const value = path.reduce(child, root);
  return isMap(value) ? value : {};
}

/** A copy of `map` with `key` set to `value`. An undefined `value` removes the key. */
export function withField(map: JsonMap, key: string, value: Json | undefined): JsonMap {
  if (value !== undefined) return { ...map, [key]: value };
  const { [key]: _, ...rest } = map;
  return rest;
}

/** Like `withField`, for any number of keys. With no changes, the result is `map` itself and not a copy. */
export function withFields(map: JsonMap, changes: [key: string, value: Json | undefined][]): JsonMap {
  if (changes.length === 0) return map;
  const fields = new Map(Object.entries(map));
  for (const [key, value] of changes) {
    if (value === undefined) fields.delete(key);
    else fields.set(key, value);
  }
  return Object.fromEntries(fields);
}

/** A copy of `root` with the value at `path` set or removed. Values outside the path are shared, not copied. */
export function withValue(root: Json | undefined, path: Path, value: Json | undefined): Json | undefined {
  const step = path[0];
  if (step === undefined) return value;
  const below = withValue(child(root, step), path.slice(1), value);
  if (typeof step === "number") return listAt(root).with(step, below ?? null);
  return withField(isMap(root) ? root : {}, step, below);
}

/** Deep equality. The order of a map's keys does not count. */
export function equal(a: Json | undefined, b: Json | undefined): boolean {
  if (Object.is(a, b)) return true;
  if (Array.isArray(a)) return Array.isArray(b) && a.length === b.length && a.every((item, i) => equal(item, b[i]));
  if (!isMap(a) || !isMap(b)) return false;
  const keys = Object.keys(a);
  return keys.length === Object.keys(b).length && keys.every((key) => equal(a[key], child(b, key)));
}

/** JSON text with each map's keys sorted, so that `equal` values give the same text. */
export function sortedJson(value: Json): string {
  if (Array.isArray(value)) return `[${value.map(sortedJson).join()}]`;
  if (!isMap(value)) return JSON.stringify(value);
  const keys = Object.keys(value).sort();
  return `{${keys.map((key) => `${JSON.stringify(key)}:${sortedJson(value[key] ?? null)}`).join()}}`;
}

export function groupBy<Item, Key>(items: Iterable<Item>, keyOf: (item: Item) => Key): Map<Key, [Item, ...Item[]]> {
  const groups = new Map<Key, [Item, ...Item[]]>();
  for (const item of items) {
    const key = keyOf(item);
    if (!groups.get(key)?.push(item)) groups.set(key, [item]);
  }
  return groups;
}

/** The groups of two or more items that share a key. Items without a key are left out. */
export function repeats<Item>(items: Item[], keyOf: (item: Item) => string | undefined): [Item, ...Item[]][] {
  if (items.length < 2) return [];
  return [...groupBy(items, keyOf)].flatMap(([key, group]) => (key !== undefined && group.length > 1 ? [group] : []));
}

/** A path as messages show it: `spec.ports[0].name`. */
export function formatPath(path: readonly PropertyKey[]): string {
  return path.map((step, i) => (typeof step === "number" ? `[${step}]` : `${i ? "." : ""}${String(step)}`)).join("");
}

/** A path as a JSON patch writes it: `/spec/ports/0/name`. */
export function pointerTo(path: Path): string {
  return path.map((step) => `/${String(step).replaceAll("~", "~0").replaceAll("/", "~1")}`).join("");
}

/** Whether two sets have an item in common. For speed, only the smaller set is iterated. */
export function overlaps<Item>(a: Set<Item>, b: Set<Item>): boolean {
  return a.size > b.size ? overlaps(b, a) : [...a].some((item) => b.has(item));
}

/** Keeps the first item for each key. */
export function distinctBy<Item>(items: Iterable<Item>, keyOf: (item: Item) => unknown): Item[] {
  return Array.from(groupBy(items, keyOf).values(), ([first]) => first);
}

/** Whether any scalar in `data`, at any depth, passes `test`. In a map, `test` also gets the scalar's key. */
export function hasValue(data: Json, test: (value: Json, key: string) => boolean, key = ""): boolean {
  if (Array.isArray(data)) return data.some((item) => hasValue(item, test));
  if (isMap(data)) return Object.keys(data).some((key) => hasValue(data[key] ?? null, test, key));
  return test(data, key);
}
