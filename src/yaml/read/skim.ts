/** Leaves the entries that nothing reads, such as `env`, out of the parse. They are most of a workload's text. */

import { EACH, stepsOf } from "../../base/pattern.ts";
import type { Splice } from "../text.ts";
import { type BlockEntry, blockEntries, isDash } from "./block.ts";

/** What is read of a mapping: for each key, all that is below it (true) or some of it. */
export type Skim = Map<string, Skim | true>;

/** Reads all that lies at these path patterns. */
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

/** What to leave out of a document. Only simple entries go, so the parser still sees every fault and every anchor. */
export function unreadEntries(text: string, skim: Skim): Splice[] {
  const cuts: Splice[] = [];

  function visit(entries: BlockEntry[], read: Skim): void {
    // What a merge key brings depends on which keys the mapping has.
    if (entries.some(({ key }) => key?.includes("<<"))) return;
    // The keys that `*` stands for are not known here, so all of such a mapping is read.
    if (read.has(EACH) && !entries.every(isDash)) return;
    const isKept = ({ key, isSimple }: BlockEntry): boolean => key === undefined || !isSimple || read.has(key);
    // An emptied mapping would read as null.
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
