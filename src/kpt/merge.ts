/**
 * The three-way merge of a port list. Unlike kpt's merge, this merge tells entries apart by name, number and protocol.
 */

import { groupBy, repeats } from "../base/data.ts";
import { shortened } from "../base/text.ts";
import { describe, notation } from "../function/ports/describe.ts";
import {
  differingFields,
  type Entry,
  halvesOf,
  identityOf,
  keyOf,
  meaningOf,
  nameOf,
  numberOf,
  sameEntry,
  show,
  withFieldsOf,
} from "../function/ports/entry.ts";
import { normalizeEntries } from "../function/ports/normalize.ts";
import { asOriginals } from "../function/ports/port.ts";
import { serviceWith, updating } from "../kubernetes/findings/examples.ts";
import type { Finding } from "../kubernetes/findings/finding.ts";
import type { Rule } from "../kubernetes/findings/rule.ts";
import { type Comments, mergeComments } from "./comments.ts";

export const MISMERGED_LIST: Rule = {
  id: "mismerged-list",
  severity: { restore: "warning" },
  meaning: "`kpt pkg update` dropped or duplicated a port, or ignored a change. `portmend update` corrected the list",
  remedy: "Review the port list before you commit the package",
  explanation:
    "kpt merges a port list by number alone. So kpt ignores upstream's change to a twin, and overwrites one alias " +
    "with another.",
  example: updating(
    serviceWith(["{name: dns, port: 53, protocol: UDP}", "{name: dns-tcp, port: 53}"]),
    serviceWith(["{name: dns, port: 53, protocol: UDP}", "{name: dns-tcp, port: 53, targetPort: 1053}"]),
    serviceWith(["{name: dns, port: 53, protocol: UDP}", "{name: dns-tcp, port: 53}", "{name: web, port: 80}"]),
  ),
};

export const UPDATE_CONFLICT: Rule = {
  id: "update-conflict",
  severity: { restore: "warning" },
  meaning: "Upstream and the local package changed the same port entry, or kpt skipped a resource that you moved",
  remedy: "Check the merged port list, and edit the list if it is not what you intend",
  explanation:
    "As in kpt, upstream wins where both sides changed a field. A removal wins over an edit, so that no closed port " +
    "opens again.",
  example: updating(
    serviceWith(["{name: web, port: 80, targetPort: 80}"]),
    serviceWith(["{name: web, port: 80, targetPort: 8080}"]),
    serviceWith(["{name: web, port: 80, targetPort: 9090}"]),
  ),
};

export interface CommentedEntry {
  entry: Entry;
  comments: Comments;
}

export interface MergedList {
  entries: CommentedEntry[];
  findings: Finding[];
}

/**
 * The same entry in three lists: the old upstream (`base`), the new upstream and the local list. The field for a list
 * that lacks the entry is undefined.
 */
interface EntryVersions {
  base?: CommentedEntry | undefined;
  upstream?: CommentedEntry | undefined;
  local?: CommentedEntry | undefined;
}

type MergedEntry = EntryVersions & { merged: CommentedEntry };

/**
 * Merges upstream's changes into the local list, and keeps the local order of entries. `base` is the list in the
 * upstream version that the package was last fetched from.
 */
export function mergeLists(
  lists: Record<"base" | "upstream" | "local", CommentedEntry[]>,
  service: boolean,
): MergedList {
  const { local } = lists;
  const [base, upstream] = [splitAsIn(local, lists.base, service), splitAsIn(local, lists.upstream, service)];
  const findings: Finding[] = [];
  const rows = versionsOf(base, upstream, local, service).flatMap((versions): MergedEntry[] => {
    const { merged, conflict } = mergeEntry(versions);
    if (conflict) findings.push({ rule: UPDATE_CONFLICT, message: conflict });
    return merged ? [{ ...versions, merged }] : [];
  });
  const displaced = new Set([...clashing(rows, nameOf), ...(service ? clashing(rows, keyOf) : [])]);
  for (const { merged } of displaced) {
    const message = `an upstream port now has the name, or number and protocol, of the local ${notation(merged.entry)}`;
    findings.push({ rule: UPDATE_CONFLICT, message, repair: "kept only upstream's entry" });
  }
  return { entries: rows.filter((row) => !displaced.has(row)).map(({ merged }) => merged), findings };
}

/**
 * Splits each `TCP,UDP` entry of an upstream list into twins, unless the local list still has such an entry. portmend
 * splits those entries in the local package, so upstream's changes must reach both halves.
 */
function splitAsIn(local: CommentedEntry[], list: CommentedEntry[], service: boolean): CommentedEntry[] {
  if (local.length === 0 || local.some(({ entry }) => halvesOf(entry).length > 0)) return list;
  const taken = new Set(list.flatMap(({ entry }) => nameOf(entry) ?? []));
  return list.flatMap((commented) => {
    if (halvesOf(commented.entry).length === 0) return [commented];
    const { ports } = normalizeEntries(asOriginals([commented.entry]), service, () => taken);
    return ports.map(({ entry }) => ({ ...commented, entry }));
  });
}

/**
 * Finds each entry in the old upstream (`base`), new upstream and local lists. The result is in the local order, and an
 * entry that upstream adds goes after the entry that precedes it upstream.
 */
function versionsOf(
  base: CommentedEntry[],
  upstream: CommentedEntry[],
  local: CommentedEntry[],
  service: boolean,
): EntryVersions[] {
  const [inUpstream, inLocal] = [pairUp(base, upstream, service), pairUp(base, local, service)];
  const addedIn = (list: CommentedEntry[], pairs: Map<CommentedEntry, CommentedEntry>): CommentedEntry[] => {
    const old = new Set(pairs.values());
    return list.filter((entry) => !old.has(entry));
  };
  const [addedUpstream, addedLocally] = [addedIn(upstream, inUpstream), addedIn(local, inLocal)];
  const addedInBoth = pairUp(addedLocally, addedUpstream, service);
  const rows: EntryVersions[] = [
    ...base.map((entry) => ({ base: entry, upstream: inUpstream.get(entry), local: inLocal.get(entry) })),
    ...addedLocally.map((entry) => ({ upstream: addedInBoth.get(entry), local: entry })),
    ...addedIn(addedUpstream, addedInBoth).map((entry) => ({ upstream: entry })),
  ];
  const [byLocal, byUpstream] = [
    groupBy(rows, (versions) => versions.local),
    groupBy(rows, (versions) => versions.upstream),
  ];
  const ordered = local.flatMap((entry) => byLocal.get(entry) ?? []);
  let next = 0;
  for (const versions of upstream.flatMap((entry) => byUpstream.get(entry) ?? [])) {
    if (!versions.local) ordered.splice(next, 0, versions);
    next = ordered.indexOf(versions) + 1;
  }
  return ordered;
}

interface PairingRule {
  /** The value that two entries must share to be paired. Undefined if this rule does not apply to the entry. */
  by(entry: Entry): string | undefined;
  when?(was: Entry, now: Entry): boolean;
}

/**
 * The ways to recognise an entry in another version of the list, most reliable first. While the number stays the same,
 * the protocol is better evidence than the name, since twins may have swapped names.
 */
const PAIRING_RULES: PairingRule[] = [
  { by: identityOf },
  { by: nameOf, when: (was, now) => numberOf(was) !== numberOf(now) },
  { by: keyOf },
  { by: nameOf },
];

/** Maps each entry of the earlier list to the same entry in the later list, if the later list still has the entry. */
function pairUp(
  earlier: CommentedEntry[],
  later: CommentedEntry[],
  service: boolean,
): Map<CommentedEntry, CommentedEntry> {
  // A Service's only entry needs no name.
  const isSole = service && earlier.length === 1 && later.length === 1;
  const bothUnnamed: PairingRule = { by: (entry) => (isSole && nameOf(entry) === undefined ? "" : undefined) };
  const pairs = new Map<CommentedEntry, CommentedEntry>();
  const free = new Set(later);
  for (const { by, when } of [...PAIRING_RULES, bothUnnamed]) {
    const groups = groupBy(free, ({ entry }) => by(entry));
    for (const was of earlier) {
      const value = pairs.has(was) ? undefined : by(was.entry);
      const candidates = value === undefined ? [] : (groups.get(value) ?? []);
      const now = candidates.find((candidate) => free.has(candidate) && (when?.(was.entry, candidate.entry) ?? true));
      if (now && free.delete(now)) pairs.set(was, now);
    }
  }
  return pairs;
}

/** Merges one entry. A removal wins over an edit, whichever side made the removal, so that no port is opened again. */
function mergeEntry({ base, upstream, local }: EntryVersions): {
  merged?: CommentedEntry | undefined;
  conflict?: string;
} {
  if (upstream && local) return mergeFields(base, upstream, local);
  const kept = upstream ?? local;
  if (!base || !kept) return { merged: kept };
  if (sameEntry(base.entry, kept.entry)) return {};
  const [was, changed] = [describe(base.entry), notation(kept.entry)];
  return {
    conflict: upstream
      ? `upstream changed ${was} to ${changed}, but the port was removed locally and stays out`
      : `upstream removed ${was}, so the locally changed ${changed} is removed too`,
  };
}

function mergeFields(
  base: CommentedEntry | undefined,
  upstream: CommentedEntry,
  local: CommentedEntry,
): { merged: CommentedEntry; conflict?: string } {
  const changedIn = ({ entry }: CommentedEntry): string[] =>
    base ? differingFields(base.entry, entry) : Object.keys(meaningOf(entry));
  const differing = differingFields(local.entry, upstream.entry);
  const taken = changedIn(upstream).filter((field) => differing.includes(field));
  const merged = {
    entry: withFieldsOf(local.entry, upstream.entry, taken),
    comments: mergeComments(base?.comments ?? {}, upstream.comments, local.comments),
  };
  const lost = changedIn(local).filter((field) => taken.includes(field));
  if (lost.length === 0) return { merged };
  const values = ({ entry }: CommentedEntry): string =>
    lost.map((field) => shortened(show(meaningOf(entry)[field] ?? "none"))).join(" and ");
  const subject = `the ${lost.join(" and ")} of ${describe(local.entry)}`;
  return {
    merged,
    conflict: `both sides changed ${subject}, and upstream's ${values(upstream)} wins over ${values(local)}`,
  };
}

/**
 * The local entries whose name, or number and protocol, upstream now gives to another entry. `by` chooses what to
 * compare. The API server would reject a list with both entries.
 */
function clashing(rows: MergedEntry[], by: (entry: Entry) => string | undefined): MergedEntry[] {
  return repeats(rows, ({ merged }) => by(merged.entry)).flatMap((group) => {
    const hasValue = (version: CommentedEntry | undefined): boolean =>
      version !== undefined && by(version.entry) === by(group[0].merged.entry);
    const isNew = group.some(({ upstream, local }) => hasValue(upstream) && !hasValue(local));
    return isNew ? group.filter(({ upstream }) => !hasValue(upstream)) : [];
  });
}
