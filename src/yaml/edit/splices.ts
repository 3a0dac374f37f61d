/** Turns changes to a document's data into the fewest splices. A splice replaces one span of the document's text. */

import {
  equal,
  get,
  groupBy,
  isMap,
  type Json,
  type JsonMap,
  mapAt,
  type Path,
  withFields,
  withValue,
} from "../../base/data.ts";
import { byPrecedence, childOf, type Item, mergeSources, type Node, type Outline } from "../read/outline.ts";
import type { Resource } from "../read/resources.ts";
import { applySplices, countUpTo, type Span, type Splice, skip, skipBack } from "../text.ts";
import { flow, holdsLines, styleOf } from "./format.ts";
import { blockLayout, flowLayout, type Layout, type NewItem } from "./layout.ts";

export interface Edit {
  resource: Resource;
  /** The path of the value to set, from the top of the resource. */
  path: Path;
  /** Undefined removes a mapping's key. */
  value: Json | undefined;
  /**
   * For a list: each item's index before the edit, so that the item keeps its text and comments. If an index is
   * repeated, the later item is written as a copy of the earlier item, with its comments.
   */
  from?: (number | undefined)[];
}

interface Kept {
  item: Item;
  value: Json;
}

interface Copied {
  original: Item;
  value: Json;
}

/** A collection's entries in their new order. */
type NewOrder = (Kept | Copied | NewItem)[];

/** The splices that make the edits in one document. Each edit's path must start at the document's root. */
export function splicesFor(text: string, { root, anchors }: Outline, edits: Edit[]): Splice[] {
  const style = styleOf(text, root);
  const hasAnchors = anchors.length > 0;
  const anchorStarts = anchors.map(({ start }) => start);
  const byPath = new Map(edits.map((edit) => [edit.path.join("\0"), edit]));
  let splices: Splice[] = [];
  /**
   * The value of each surviving node after the edits. A YAML alias is kept only if its anchor ends up with the value
   * that the alias must have.
   */
  const newValues = new Map<Node, Json>();
  let isCopying = false;

  /**
   * Edits the node's text to hold the value. Returns false if the caller must rewrite the node's whole entry instead.
   */
  function rewrite(node: Node, value: Json, path: Path): boolean {
    if (!hasAnchors && Object.is(node.value, value)) return true;
    const done = node.target ? equal(newValues.get(node.target), value) : rewriteInside(node, value, path);
    if (!done && (!node.replaceable || (node !== root && holdsLines(value)))) return false;
    if (!done) splices.push({ start: node.start, end: node.end, text: flow(value, style, node) });
    if (hasAnchors && !isCopying) newValues.set(node, value);
    return true;
  }

  function rewriteInside(node: Node, value: Json, path: Path): boolean {
    if (node.items.length === 0) return equal(node.value, value);
    const changed = hasAnchors ? undefined : onlyChange(node, value);
    if (changed && rewrite(changed.item.node, changed.value, [...path, changed.item.key ?? ""])) return true;
    let plan: NewOrder = [];
    if (isMap(node.value) && isMap(value)) plan = planMapping(node, value);
    if (Array.isArray(node.value) && Array.isArray(value)) plan = planSequence(node, value, path);
    return applyPlan(node, plan, path);
  }

  function planSequence({ items }: Node, values: Json[], path: Path): NewOrder {
    const from = byPath.get(path.join("\0"))?.from;
    let last = -1;
    return values.map((value, i) => {
      const index = from ? (from[i] ?? -1) : i;
      const item = items[index];
      if (!item) return { key: undefined, value };
      if (index <= last) return { original: item, value };
      last = index;
      return { item, value };
    });
  }

  function planMapping(node: Node, wanted: JsonMap): NewOrder {
    const ranks = new Map(byPrecedence(node.items).map((item, rank) => [item, rank]));
    const merges = new Set(keptMerges(node, wanted));
    const inherited = inheritedFrom(merges);
    const ownItems = new Map(node.items.filter((item) => !item.merge).map((item) => [item.key, item]));
    const settled = new Set<string>();
    const plan: NewOrder = [];
    for (const item of node.items) {
      const { key = "" } = item;
      const value = get(wanted, key);
      const untouched = { item, value: item.node.value };
      if (merges.has(item)) plan.push(untouched);
      if (item.merge || value === undefined) continue;
      const brought = inherited.get(key);
      const override = brought && (ranks.get(brought.item) ?? 0) > (ranks.get(item) ?? 0) ? brought.value : undefined;
      if (ownItems.get(key) !== item || equal(override, value)) {
        plan.push(untouched);
      } else if (override === undefined) {
        plan.push({ item, value });
        settled.add(key);
      }
    }
    for (const [key, value] of Object.entries(wanted)) {
      if (settled.has(key) || equal(inherited.get(key)?.value, value)) continue;
      plan.push({ key, value, replaced: childOf(node, key)?.node });
    }
    return plan;
  }

  function newValueOf(source: Node): Json | undefined {
    return source.target ? newValues.get(source.target) : source.value;
  }

  /**
   * The fields that a mapping will inherit through the `<<` entries in `merges`, once the anchors have their new
   * values. Maps each field's name to its value, and to the `<<` entry that supplies the field.
   */
  function inheritedFrom(merges: Iterable<Item>): Map<string, Kept> {
    const inherited = new Map<string, Kept>();
    for (const item of merges) {
      for (const source of mergeSources([item])) {
        for (const [key, value] of Object.entries(mapAt(newValueOf(source)))) inherited.set(key, { item, value });
      }
    }
    return inherited;
  }

  /**
   * The merge keys (`<<`) that stay in a mapping. All of them are removed if any has lost its anchor, or would supply a
   * key that the mapping must not have.
   */
  function keptMerges({ items }: Node, wanted: JsonMap): Item[] {
    const merges = items.filter((item) => item.merge);
    const isWanted = (source: Json | undefined): boolean =>
      isMap(source) && Object.keys(source).every((key) => Object.hasOwn(wanted, key));
    return mergeSources(merges).map(newValueOf).every(isWanted) ? merges : [];
  }

  function rewriteItem({ item, value }: Kept, layout: Layout, path: Path): void {
    if (item.merge) {
      // A merge key's aliases are not rewritten, since `planMapping` has allowed for the new values of their anchors.
      for (const source of mergeSources([item]).reverse()) if (!source.target) rewrite(source, source.value, path);
    } else if (!rewrite(item.node, value, path)) {
      splices.push(layout.replace(item, value));
    }
  }

  /** The text of a copied entry: the original's text up to `end`, with the copy's value and without anchors. */
  function copyText({ original, value }: Copied, end: number, layout: Layout, path: Path): string {
    const outer = { splices, isCopying };
    splices = anchors
      .slice(countUpTo(anchorStarts, original.start - 1), countUpTo(anchorStarts, end - 1))
      .map(withoutAnchor);
    isCopying = true;
    rewriteItem({ item: original, value }, layout, path);
    const copy = applySplices(text, splices, { start: original.start, end });
    ({ splices, isCopying } = outer);
    return copy;
  }

  /** Removes an anchor and the spaces after it. An anchor that ends its line takes the spaces before it instead. */
  function withoutAnchor({ start, end }: Span): Splice {
    const spaceEnd = skip(/ +(?!\s)/y, text, end);
    return { start: spaceEnd > end ? start : skipBack(text, start, " "), end: spaceEnd, text: "" };
  }

  function applyPlan(node: Node, plan: NewOrder, path: Path): boolean {
    const kept = new Set(plan.flatMap((step) => ("item" in step ? [step.item] : [])));
    const [first] = kept;
    if (!first) return false;
    const layout = (node.form === "flow" ? flowLayout : blockLayout)(node, style);
    let previous: Item | undefined;
    for (const [index, step] of plan.entries()) {
      if ("item" in step) {
        previous = step.item;
        rewriteItem(step, layout, [...path, previous.key ?? index]);
      } else if ("original" in step) {
        const edited = (end: number): string => copyText(step, end, layout, [...path, index]);
        splices.push(layout.copyAfter(previous ?? first, step.original, edited));
      } else {
        splices.push(previous ? layout.insertAfter(previous, step) : layout.insertBefore(node.items[0] ?? first, step));
      }
    }
    for (const [index, item] of node.items.entries()) {
      if (kept.has(item)) continue;
      const [above = first, below = first] = [node.items[index - 1], node.items[index + 1]];
      splices.push(item.start < first.start ? layout.removeBefore(item, below) : layout.removeAfter(item, above));
    }
    return true;
  }

  const wanted = withEdits(root.value, edits) ?? null;
  if (!rewrite(root, wanted, [])) splices.push({ start: root.start, end: root.end, text: flow(wanted, style, root) });
  return splices;
}

/**
 * The only item whose value changes, if the mapping keeps the same keys. This is a fast path for the mappings that
 * merely enclose an edit.
 */
function onlyChange({ items, value: was }: Node, value: Json): Kept | undefined {
  if (!isMap(was) || !isMap(value)) return undefined;
  if (Object.keys(value).length !== items.length || Object.keys(was).length !== items.length) return undefined;
  const [item, another] = items.filter(({ key = "", node }) => value[key] !== node.value);
  const wanted = item && !another && !item.merge ? get(value, item.key ?? "") : undefined;
  return item && wanted !== undefined ? { item, value: wanted } : undefined;
}

/** The data with the edits applied in order. Each list or mapping is copied once, however many edits lie inside. */
export function withEdits(data: Json | undefined, edits: Edit[], depth = 0): Json | undefined {
  if (
    edits.length <= 1 ||
    typeof data !== "object" ||
    data === null ||
    edits.some(({ path }) => path.length === depth)
  ) {
    return edits.reduce((edited, { path, value }) => withValue(edited, path.slice(depth), value), data);
  }
  const byStep = groupBy(edits, ({ path }) => path[depth] ?? "");
  if (Array.isArray(data)) return data.map((item, i) => withEdits(item, byStep.get(i) ?? [], depth + 1) ?? null);
  return withFields(
    mapAt(data),
    Array.from(byStep, ([step, below]) => [String(step), withEdits(get(data, step), below, depth + 1)]),
  );
}
