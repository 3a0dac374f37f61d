/** The three-way merge of a port list, by key. */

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
  meaning: "`kpt pkg update` dropped, cloned or ignored a change to a list, and `update` merged it again by key",
  remedy: "Review the list before you commit it",
  explanation:
    "kpt merges a list by number, so it ignores upstream's change to a twin and writes one alias over another.",
  example: updating(
    serviceWith(["{name: dns, port: 53, protocol: UDP}", "{name: dns-tcp, port: 53}"]),
    serviceWith(["{name: dns, port: 53, protocol: UDP}", "{name: dns-tcp, port: 53, targetPort: 1053}"]),
    serviceWith(["{name: dns, port: 53, protocol: UDP}", "{name: dns-tcp, port: 53}", "{name: web, port: 80}"]),
  ),
};

export const UPDATE_CONFLICT: Rule = {
  id: "update-conflict",
  severity: { restore: "warning" },
  meaning: "In `update`, upstream and the local package changed the same entry, or kpt did not follow a local move",
  remedy: "Check the result, and edit it if it is not what you intend",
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

/** One entry in each version of the list that has it. */
interface EntryVersions {
  base?: CommentedEntry | undefined;
  upstream?: CommentedEntry | undefined;
  local?: CommentedEntry | undefined;
}

type MergedEntry = EntryVersions & { merged: CommentedEntry };

/** `base` is the upstream that was locked. The local order stays. */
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
    const message = `upstream now uses the name or key of the local ${notation(merged.entry)}`;
    findings.push({ rule: UPDATE_CONFLICT, message, repair: "kept upstream's entry alone" });
  }
  return { entries: rows.filter((row) => !displaced.has(row)).map(({ merged }) => merged), findings };
}

/** portmend splits a `TCP,UDP` in the local package. Upstream's changes to that entry are then for both halves. */
function splitAsIn(local: CommentedEntry[], list: CommentedEntry[], service: boolean): CommentedEntry[] {
  if (local.length === 0 || local.some(({ entry }) => halvesOf(entry).length > 0)) return list;
  const taken = new Set(list.flatMap(({ entry }) => nameOf(entry) ?? []));
  return list.flatMap((one) => {
    if (halvesOf(one.entry).length === 0) return [one];
    const { ports } = normalizeEntries(asOriginals([one.entry]), service, () => taken);
    return ports.map(({ entry }) => ({ ...one, entry }));
  });
}

/** In the local order. An entry that upstream adds comes after the one that it follows there. */
function versionsOf(
  base: CommentedEntry[],
  upstream: CommentedEntry[],
  local: CommentedEntry[],
  service: boolean,
): EntryVersions[] {
  const [inUpstream, inLocal] = [pairUp(base, upstream, service), pairUp(base, local, service)];
  const addedIn = (list: CommentedEntry[], pairs: Map<CommentedEntry, CommentedEntry>): CommentedEntry[] => {
    const old = new Set(pairs.values());
    return list.filter((one) => !old.has(one));
  };
  const [addedUpstream, addedLocally] = [addedIn(upstream, inUpstream), addedIn(local, inLocal)];
  const addedInBoth = pairUp(addedLocally, addedUpstream, service);
  const all: EntryVersions[] = [
    ...base.map((one) => ({ base: one, upstream: inUpstream.get(one), local: inLocal.get(one) })),
    ...addedLocally.map((one) => ({ upstream: addedInBoth.get(one), local: one })),
    ...addedIn(addedUpstream, addedInBoth).map((one) => ({ upstream: one })),
  ];
  const [byLocal, byUpstream] = [groupBy(all, (one) => one.local), groupBy(all, (one) => one.upstream)];
  const ordered = local.flatMap((one) => byLocal.get(one) ?? []);
  let next = 0;
  for (const versions of upstream.flatMap((one) => byUpstream.get(one) ?? [])) {
    if (!versions.local) ordered.splice(next, 0, versions);
    next = ordered.indexOf(versions) + 1;
  }
  return ordered;
}

interface PairingRule {
  /** Undefined where it says nothing of the entry. */
  by(entry: Entry): string | undefined;
  when?(was: Entry, now: Entry): boolean;
}

/** From the surest to the least sure. On one number the key tells more than the name, which twins may have swapped. */
const PAIRING_RULES: PairingRule[] = [
  { by: identityOf },
  { by: nameOf, when: (was, now) => numberOf(was) !== numberOf(now) },
  { by: keyOf },
  { by: nameOf },
];

/** For each earlier entry, the later one that it is. */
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
      const now = candidates.find((one) => free.has(one) && (when?.(was.entry, one.entry) ?? true));
      if (now && free.delete(now)) pairs.set(was, now);
    }
  }
  return pairs;
}

/** A removal wins over an edit, whichever side made it, so that no port is opened again. */
function mergeEntry({ base, upstream, local }: EntryVersions): {
  merged?: CommentedEntry | undefined;
  conflict?: string;
} {
  if (upstream && local) return mergeFields(base, upstream, local);
  const kept = upstream ?? local;
  if (!base || !kept) return { merged: kept };
  if (sameEntry(base.entry, kept.entry)) return {};
  return {
    conflict: upstream
      ? `upstream changed ${describe(base.entry)} to ${notation(kept.entry)}, but it was removed locally and stays out`
      : `upstream removed ${describe(base.entry)}, and the local change to ${notation(kept.entry)} goes with it`,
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

/** The local entries whose name or key upstream has now given to another entry. The API server would reject the two. */
function clashing(rows: MergedEntry[], by: (entry: Entry) => string | undefined): MergedEntry[] {
  return repeats(rows, ({ merged }) => by(merged.entry)).flatMap((group) => {
    const hasIt = (version: CommentedEntry | undefined): boolean =>
      version !== undefined && by(version.entry) === by(group[0].merged.entry);
    const isNew = group.some(({ upstream, local }) => hasIt(upstream) && !hasIt(local));
    return isNew ? group.filter(({ upstream }) => !hasIt(upstream)) : [];
  });
}
