/** Leaves the entries that nothing reads, such as `env`, out of the parse. They are most of a workload's text. */
import type { Splice } from "./layout.ts";

/** What is read of a mapping: for each key, all that is below it (true) or some of it. */
export type Skim = Map<string, Skim | true>;

/** Dotted paths that pass through any list on their way, such as `spec.containers.ports`. */
export function skimFor(paths: string[]): Skim {
  const root: Skim = new Map();
  for (const path of paths) {
    const keys = path.split(".");
    keys.reduce((level, key, i) => {
      const below = level.get(key);
      const next: Skim = below instanceof Map ? below : new Map();
      level.set(key, below === true || i === keys.length - 1 || next);
      return next;
    }, root);
  }
  return root;
}

const KEY_LINE = /(?:[ \t]*(?:#[^\n]*)?\r?\n){0,99}( *(?:- +)?)(\w+):(?:([ \t]*(?:(?<=\s)#[^\n]*)?\r?\n)|[ \t])/y;
const entryEnds: RegExp[] = [];

/** An entry lasts until a line that is no deeper than its key, other than one of its own dashes or a comment. */
function entryEnd(text: string, from: number, column: number): number {
  entryEnds[column] ??= new RegExp(`\\n(?! {${column}}-\\s) {0,${column}}[^\\s#]`, "g");
  entryEnds[column].lastIndex = from;
  return (entryEnds[column].exec(text)?.index ?? text.length - 1) + 1;
}

/**
 * The lines to leave out of a block mapping, or none if a line on the way is not a plain key. Only the lines below a
 * bare key are looked into, so none of them can be inside a quoted or literal text.
 */
export function unreadLines(text: string, skim: Skim): Splice[] {
  const cuts: Splice[] = [];
  const open: { end: number; skim: Skim }[] = [];
  for (let at = 0; at < text.length; ) {
    KEY_LINE.lastIndex = at;
    const match = KEY_LINE.exec(text);
    if (!match) return [];
    const { 0: line, 1: lead = "", 2: key = "", 3: isBare } = match;
    while (open.length > 0 && (open.at(-1)?.end ?? 0) <= at) open.pop();
    const read = (open.at(-1)?.skim ?? skim).get(key);
    const end = entryEnd(text, at + line.length - 1, lead.length);
    if (isBare && read instanceof Map) {
      open.push({ end, skim: read });
      at += line.length;
      continue;
    }
    if (!read && !lead.includes("-")) cuts.push({ start: at, end, text: "" });
    at = end;
  }
  return cuts;
}
