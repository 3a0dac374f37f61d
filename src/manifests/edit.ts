/** Turns changes to a document's data into the fewest changes to its text. */
import { equal, get, isMap, type Json, type JsonMap, type Path, withValue } from "../base/data.ts";
import { blockLayout, flowLayout, type NewItem, type Splice } from "./layout.ts";
import { childOf, type Item, inherited, isMerge, mergeSources, type Node, type Outline } from "./outline.ts";
import { YamlProblem } from "./parse.ts";
import { flow, styleOf } from "./render.ts";

export interface Edit {
  path: Path;
  /** Undefined removes a mapping's key. */
  value: Json | undefined;
  /** For a list: the index that each item had before, so that it keeps its text and comments. */
  from?: (number | undefined)[];
}

/** A collection's entries in their new order: an item that stays, or a new one. */
type Plan = ({ item: Item; value: Json } | NewItem)[];

/** The usual case on the way down to an edit, which needs no plan: one value of a mapping differs, and no key. */
function onlyChange({ items, value: was }: Node, value: Json): { item: Item; value: Json } | undefined {
  if (
    !isMap(was) ||
    !isMap(value) ||
    Object.keys(value).length !== items.length ||
    Object.keys(was).length !== items.length
  )
    return undefined;
  const [item, another] = items.filter(({ key = "", node }) => value[key] !== node.value);
  const wanted = item && !another ? get(value, item.key ?? "") : undefined;
  return item && wanted !== undefined ? { item, value: wanted } : undefined;
}

export function splicesFor(text: string, { root, anchored }: Outline, edits: Edit[]): Splice[] {
  const style = styleOf(text, root);
  const splices: Splice[] = [];
  /** What each node that is still in the text holds after the edits. An alias stays if its target suits it. */
  const held = new Map<Node, Json>();

  /** False when the node's own text cannot take the value, and its whole entry must be written anew. */
  function rewrite(node: Node, value: Json, path: Path): boolean {
    if (!anchored && Object.is(node.value, value)) return true;
    const done = node.target ? equal(held.get(node.target), value) : rewriteInside(node, value, path);
    if (!done && !node.replaceable) return false;
    if (!done) splices.push({ start: node.start, end: node.end, text: flow(value, style, node) });
    if (anchored) held.set(node, value);
    return true;
  }

  function rewriteInside(node: Node, value: Json, path: Path): boolean {
    if (node.items.length === 0) return equal(node.value, value);
    const changed = anchored ? undefined : onlyChange(node, value);
    if (changed && rewrite(changed.item.node, changed.value, [...path, changed.item.key ?? ""])) return true;
    let plan: Plan = [];
    if (isMap(node.value) && isMap(value)) plan = planMapping(node, value, path);
    if (Array.isArray(node.value) && Array.isArray(value)) plan = planSequence(node, value, path);
    return carryOut(node, plan, path);
  }

  function planSequence({ items }: Node, values: Json[], path: Path): Plan {
    const from = edits.find(
      (edit) => edit.path.length === path.length && edit.path.every((step, i) => step === path[i]),
    )?.from;
    let last = -1;
    return values.map((value, i) => {
      const index = from ? (from[i] ?? -1) : i;
      const item = items[index];
      if (!item || index <= last) return { key: undefined, value, replaced: item?.node };
      last = index;
      return { item, value };
    });
  }

  function planMapping(node: Node, wanted: JsonMap, path: Path): Plan {
    const own = new Map(node.items.filter((item) => !isMerge(item)).map((item) => [item.key, item]));
    const plan: Plan = [];
    const merged = keptInheritance(node, wanted);
    for (const item of node.items) {
      const value = get(wanted, item.key ?? "");
      if (isMerge(item)) {
        if (merged) plan.push({ item, value: item.node.value });
      } else if (own.get(item.key) === item) {
        if (value !== undefined) plan.push({ item, value });
      } else if (equal(value, own.get(item.key)?.node.value)) {
        plan.push({ item, value: item.node.value });
      } else {
        throw new YamlProblem(`the key ${[...path, item.key].join(".")} is repeated; keep one`, item.start);
      }
    }
    for (const [key, value] of Object.entries(wanted)) {
      if (!own.has(key) && !equal(get(merged, key), value))
        plan.push({ key, value, replaced: childOf(node, key)?.node });
    }
    return plan;
  }

  /** What a mapping's merge keys bring after the edits, or nothing if they must go. */
  function keptInheritance({ items }: Node, wanted: JsonMap): JsonMap | undefined {
    const now = (source: Node): Json | undefined => (source.target ? held.get(source.target) : source.value);
    if (!mergeSources(items).every((source) => isMap(now(source)))) return undefined;
    const merged = inherited(items, now);
    return Object.keys(merged).every((key) => Object.hasOwn(wanted, key)) ? merged : undefined;
  }

  /** A merge key's aliases stay whatever their targets now hold, as `keptInheritance` has allowed for it. */
  function keepMerge(item: Item, path: Path): void {
    for (const source of mergeSources([item])) if (!source.target) rewrite(source, source.value, path);
  }

  function carryOut(node: Node, plan: Plan, path: Path): boolean {
    const kept = new Set(plan.flatMap((step) => ("item" in step ? [step.item] : [])));
    const [first] = kept;
    if (!first) return false;
    const layout = (node.form === "flow" ? flowLayout : blockLayout)(node, style);
    let previous: Item | undefined;
    for (const [index, step] of plan.entries()) {
      if (!("item" in step)) {
        splices.push(previous ? layout.insertAfter(previous, step) : layout.insertBefore(first, step));
        continue;
      }
      previous = step.item;
      const below = [...path, previous.key ?? index];
      if (isMerge(previous)) keepMerge(previous, below);
      else if (!rewrite(previous.node, step.value, below)) splices.push(layout.replace(previous, step.value));
    }
    for (const [index, item] of node.items.entries()) {
      if (kept.has(item)) continue;
      const [above = first, below = first] = [node.items[index - 1], node.items[index + 1]];
      splices.push(item.start < first.start ? layout.removeBefore(item, below) : layout.removeAfter(item, above));
    }
    return true;
  }

  const wanted = edits.reduce<Json>((data, { path, value }) => withValue(data, path, value) ?? null, root.value);
  if (!rewrite(root, wanted, [])) splices.push({ start: root.start, end: root.end, text: flow(wanted, style, root) });
  return splices;
}
