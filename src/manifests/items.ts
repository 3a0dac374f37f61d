/** Finds the items of a list in block YAML, so that each is parsed on its own or not at all. */
import { blockEntries, isDash } from "./block.ts";
import { lineEndBefore, type Span, type Splice } from "./text.ts";

export interface Items {
  /** Each starts with its dash line. */
  spans: Span[];
  /** Puts one empty item in the place of all, which leaves the text around them to parse. */
  standIn: Splice;
}

export function splitItems(document: string): Items | undefined {
  const [items, another] = blockEntries(document)?.filter(({ key }) => key?.includes("items")) ?? [];
  const [first] = items?.entries ?? [];
  if (another || items?.key !== "items" || !items.isBare || !first || !isDash(first)) return undefined;
  return {
    spans: items.entries.map(({ start, column, end }) => ({ start: start - column, end })),
    standIn: { start: first.start, end: items.end - lineEndBefore(document, items.end), text: "- {}" },
  };
}
