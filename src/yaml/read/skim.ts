/**
 * Skimming leaves the fields that portmend never reads, such as `env`, out of the parse. They are most of a workload.
 */

import { EACH, stepsOf } from "../../base/pattern.ts";
import type { Splice } from "../text.ts";
import { type BlockEntry, blockEntries, isDash } from "./block.ts";

/**
 * The keys to parse in a mapping. `true` parses a key's whole value, and a nested Skim parses only part of the value.
 */
export type Skim = Map<string, Skim | true>;

/** The Skim that parses everything at or below these path patterns. */
export function skimFor(patterns: string[]): Skim {
  const root: Skim = new Map();
  for (const pattern of patterns) add(stepsOf(pattern), root);
  return root;
}

function add([key = "", ...rest]: string[], level: Skim): void {
  const below = level.get(key) ?? new Map();
  level.set(key, rest.length === 0 ? true : below);
  if (rest.length > 0 && below !== true) add(rest, below);
}

/**
 * The splices that cut the unneeded entries from a document. Only entries with `isSimple` are cut, so the parser still
 * sees every syntax error and every anchor.
 */
export function unreadEntries(text: string, skim: Skim): Splice[] {
  const cuts: Splice[] = [];

  function visit(entries: BlockEntry[], read: Skim): void {
    // A mapping with a merge key (`<<`) is kept whole, since the merge depends on which keys the mapping has.
    if (entries.some(({ key }) => key?.includes("<<"))) return;
    // A `*` in the pattern may stand for any key, so such a mapping is kept whole.
    if (read.has(EACH) && !entries.every(isDash)) return;
    const isKept = ({ key, isSimple }: BlockEntry): boolean => key === undefined || !isSimple || read.has(key);
    // At least one entry stays, since a mapping with no entries would parse as null.
    const firstKept = entries.find(isKept) ?? entries.at(-1);
    for (const [index, entry] of entries.entries()) {
      const { key = "", start, column, end } = entry;
      if (entry === firstKept || isKept(entry)) {
        const below = isDash(entry) ? (read.get(EACH) ?? read) : read.get(key);
        if (entry.isBare && below instanceof Map) visit(entry.entries, below);
      } else if (firstKept && start < firstKept.start) {
        // The first key may share its line with a dash, so the next key moves up into its place.
        cut(start, entries[index + 1]?.start ?? end);
      } else {
        cut(start - column, end);
      }
    }
  }

  function cut(start: number, end: number): void {
    const last = cuts.at(-1);
    if (last?.end === start) last.end = end;
    else cuts.push({ start, end, text: "" });
  }

  visit(blockEntries(text) ?? [], skim);
  return cuts;
}
