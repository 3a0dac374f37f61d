/**
 * Measures how far YAML aliases expand before a file goes to kustomize or Helm, which expand every document's aliases.
 */

import { TooLarge } from "../../base/allowance.ts";
import { isExpected } from "../../base/errors.ts";
import { perObject } from "../../base/memo.ts";
import { matchesMoreThan } from "../text.ts";
import { LIMITS } from "./limits.ts";
import { readResources } from "./resources.ts";
import type { Source } from "./source.ts";

const ANCHOR = /&(?<![\w&]&)([\w-]+)/g;
const ALIAS = /\*(?<![\w*]\*)([\w-]+)/g;

/**
 * The bytes that a source's aliases expand to. Only documents that may hold an alias are parsed. Throws if such a
 * document is past a limit or cannot be parsed, as when an alias lies inside its own anchor.
 */
export const aliasedBytesOf = perObject((source: Source): number => {
  if (mayHaveAlias(source.text)) readResources(source, { wants: (_, text) => mayHaveAlias(text) });
  return source.aliases.bytes;
});

/** Like `aliasedBytesOf`, for a chart's values. Only excess size throws: Helm itself reports any other fault. */
export function aliasedBytesOfValues(read: () => Source): number {
  try {
    return aliasedBytesOf(read());
  } catch (error) {
    if (error instanceof TooLarge || !isExpected(error)) throw error;
    return 0;
  }
}

function mayHaveAlias(text: string): boolean {
  if (!text.includes("&") || !text.includes("*")) return false;
  if (matchesMoreThan(ANCHOR, text, LIMITS.tokens)) return true;
  const anchors = new Set(Array.from(text.matchAll(ANCHOR), ([, name]) => name));
  for (const [, name] of text.matchAll(ALIAS)) if (anchors.has(name)) return true;
  return false;
}
