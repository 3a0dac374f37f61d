/**
 * Compares each port list that kpt merged with the result of `mergeLists`, and corrects the file's text where needed.
 */

import { posix } from "node:path";
import { shortened } from "../base/text.ts";
import { isIgnored, readAnnotations } from "../function/krm/annotations.ts";
import { listEdit } from "../function/outcome.ts";
import { describeAll } from "../function/ports/describe.ts";
import { type Entry, numberOf, sameEntry, statesProtocol } from "../function/ports/entry.ts";
import { isServiceList, type PortList, portLists, sameListIn } from "../function/ports/lists.ts";
import { counterparts, sameList } from "../function/ports/match.ts";
import { asOriginals, entriesOf, type Port, pathOf } from "../function/ports/port.ts";
import { withoutRemoved } from "../function/ports/removal.ts";
import { about, type Finding } from "../kubernetes/findings/finding.ts";
import { POD_KINDS } from "../kubernetes/kinds.ts";
import { isLocalConfig } from "../kubernetes/resource.ts";
import type { Edit } from "../yaml/edit/splices.ts";
import { writeSources } from "../yaml/edit/write.ts";
import type { Resource } from "../yaml/read/resources.ts";
import { Source } from "../yaml/read/source.ts";
import { applySplices } from "../yaml/text.ts";
import { commentSplices, commentsOf } from "./comments.ts";
import { type CommentedEntry, type MergedList, MISMERGED_LIST, mergeLists, UPDATE_CONFLICT } from "./merge.ts";
import { type PackageResource, type PackageVersion, portResourcesIn } from "./package.ts";
import type { UpstreamChange } from "./upstream.ts";

/** A resource's old (`base`) and new upstream version, in one of the merges that kpt made. */
interface ResourceChange {
  base: Resource | undefined;
  upstream: Resource;
  /** The resource's file upstream. Set only if the local package has moved the resource to another file. */
  movedFrom?: string;
}

/** A port list that kpt got wrong, with the edits that correct the list. */
interface ListCorrection {
  /** The position of the list's resource among the file's Services and workloads. */
  index: number;
  list: PortList;
  entries: CommentedEntry[];
  edits: Edit[];
}

interface RepairedFile {
  /** The corrected text. Undefined if kpt's text needs no change. */
  text: string | undefined;
  findings: Finding[];
}

/**
 * Corrects the port lists of one file. `results` are the file's resources after kpt's update. `before` is the local
 * package before the update.
 */
export function repairFile(results: PackageResource[], before: PackageVersion, merges: UpstreamChange[]): RepairedFile {
  const corrections: ListCorrection[] = [];
  const findings: Finding[] = [];
  for (const [index, result] of results.entries()) {
    const { resource, path, id } = result;
    if (isLocalConfig(resource.data) || isIgnored(resource)) continue;
    const local = before.find(path, id);
    const changes = merges.flatMap((merge) => changeOf(result, local, before, merge) ?? []);
    if (changes.length === 0) continue;
    const lists = portLists(resource.data, POD_KINDS);
    const { removed } = readAnnotations(resource, lists);
    for (const list of lists) {
      const merged = intendedList(list, local?.resource, changes, removed);
      if (!merged) continue;
      const { entries } = merged;
      const ports = portsFor(entries, list);
      const isRight = sameList(ports, list.ports);
      if (!isRight || isReordered(list, local?.resource) || dropsDetail(resource, list, entries, ports)) {
        corrections.push({ index, list, entries, edits: editsFor(resource, list, ports) });
      }
      const movedFrom = changes.find((change) => change.movedFrom)?.movedFrom;
      const repairs = isRight ? [] : [movedFrom ? notFollowedByKpt(movedFrom) : mismerged(list, ports)];
      findings.push(...about(resource, list.path, [...repairs, ...merged.findings]));
    }
  }
  const source = results[0]?.resource.document.source;
  // The findings name the file but no line, since the corrections move the lines.
  const placed = findings.map((finding) => ({ ...finding, place: source && { file: source.file } }));
  return { text: source && corrections.length > 0 ? corrected(source, corrections) : undefined, findings: placed };
}

/**
 * Finds the resource's old and new upstream version. kpt looks only in the same file, and so takes a moved resource for
 * a local addition. This function finds a moved resource too.
 */
function changeOf(
  { path, id }: PackageResource,
  local: PackageResource | undefined,
  before: PackageVersion,
  { folder, from, to }: UpstreamChange,
): ResourceChange | undefined {
  const inPackage = posix.relative(folder, path);
  const [base, upstream] = [from.find(inPackage, id), to.find(inPackage, id)];
  // A moved resource is not updated if it has several local copies, since upstream's changes might be meant for any
  // copy.
  const moved = !base && local && before.only(local.upstreamId) === local ? from.only(local.upstreamId) : undefined;
  if (!moved || upstream) return upstream && { base: (base ?? moved)?.resource, upstream: upstream.resource };
  const now = to.find(moved.path, moved.id) ?? to.only(moved.upstreamId);
  return now && { base: moved.resource, upstream: now.resource, movedFrom: moved.path };
}

/** The list as a correct merge gives it. Undefined if one side removed the container, so that kpt's result stands. */
function intendedList(
  list: PortList,
  local: Resource | undefined,
  changes: ResourceChange[],
  removed: Set<string>,
): MergedList | undefined {
  const localEntries = entriesIn(local, list);
  let entries = localEntries;
  const findings: Finding[] = [];
  for (const change of changes) {
    const [base, upstream] = [entriesIn(change.base, list), entriesIn(change.upstream, list)];
    if (base && (!upstream || !entries)) return undefined;
    const merged = mergeLists(
      { base: base ?? [], upstream: upstream ?? [], local: entries ?? [] },
      isServiceList(list),
    );
    entries = merged.entries;
    findings.push(...merged.findings);
  }
  const allowed = new Set(entriesOf(withoutRemoved(asPorts(entries), asPorts(localEntries), removed)));
  return entries && { entries: entries.filter(({ entry }) => allowed.has(entry)), findings };
}

function asPorts(entries: CommentedEntry[] = []): Port[] {
  return asOriginals(entries.map(({ entry }) => entry));
}

/** The same list in another version of its resource. */
function listIn(resource: Resource | undefined, list: PortList): PortList | undefined {
  return resource && sameListIn(portLists(resource.data, POD_KINDS), list);
}

function entriesIn(resource: Resource | undefined, list: PortList): CommentedEntry[] | undefined {
  const found = listIn(resource, list);
  if (!resource || !found) return undefined;
  return found.ports.map((port) => ({
    entry: port.entry,
    comments: commentsOf(resource, [...found.path, ...pathOf(port)]),
  }));
}

/** The merged entries as ports. Each port has the index of the matching entry in kpt's result, whose text is reused. */
function portsFor(entries: CommentedEntry[], list: PortList): Port[] {
  const ports = asPorts(entries);
  const inResult = counterparts(ports, list.ports);
  return ports.map((port) => ({ ...port, index: inResult.get(port)?.index }));
}

/**
 * Whether kpt changed the local order, as when kpt moves a twin to the front. The order of twins affects what
 * client-side apply does.
 */
function isReordered(list: PortList, local: Resource | undefined): boolean {
  const inLocal = counterparts(list.ports, listIn(local, list)?.ports ?? []);
  const indexes = list.ports.flatMap((port) => inLocal.get(port)?.index ?? []);
  return indexes.some((index, i) => index < (indexes[i - 1] ?? 0));
}

/**
 * Whether kpt dropped an explicit protocol or a comment. If one side states `protocol: TCP` and the other side omits
 * it, kpt replaces the whole entry.
 */
function dropsDetail(resource: Resource, list: PortList, entries: CommentedEntry[], ports: Port[]): boolean {
  const byIndex = new Map(list.ports.map(({ index, entry }) => [index, entry]));
  return (
    ports.some(({ entry, index }) => statesProtocol(entry) && !statesProtocol(byIndex.get(index) ?? {})) ||
    commentLines(entries).some((line) => !resource.document.text.includes(line))
  );
}

function commentLines(entries: CommentedEntry[]): string[] {
  return entries.flatMap(({ comments }) => Object.values(comments).flatMap((comment) => comment.split("\n")));
}

function editsFor(resource: Resource, list: PortList, ports: Port[]): Edit[] {
  return ports.length === 0 ? [{ resource, path: list.path, value: undefined }] : listEdit(resource, list, ports);
}

/**
 * The file's corrected text. The values are written first, so that every entry exists before its comments are placed.
 */
function corrected(source: Source, corrections: ListCorrection[]): string {
  const [text = ""] = writeSources(
    [source],
    corrections.flatMap(({ edits }) => edits),
  );
  const resources = portResourcesIn(new Source(source.file, text, source.dialect), "");
  const splices = corrections.flatMap(({ index, list, entries }) => {
    const resource = resources[index]?.resource;
    const written = listIn(resource, list);
    if (!resource || !written) return [];
    const placed = new Set(commentLines(entries));
    return written.ports.flatMap((port, i) =>
      commentSplices(resource, [...written.path, ...pathOf(port)], entries[i]?.comments ?? {}, placed),
    );
  });
  return applySplices(text, splices);
}

function mismerged(list: PortList, intended: Port[]): Finding {
  const unmatched = (ports: Port[], others: Port[]): Entry[] => {
    const pairs = counterparts(ports, others);
    return entriesOf(ports.filter((port) => !sameEntry(port.entry, pairs.get(port)?.entry ?? {})));
  };
  const [missing, extra] = [unmatched(intended, list.ports), unmatched(list.ports, intended)];
  const numbers = new Set([...missing, ...extra].map((entry) => shortened(numberOf(entry))));
  const message = `kpt's merge is wrong on port ${[...numbers].join(", ")}`;
  const repair = missing.length > 0 ? `wrote ${describeAll(missing)} as intended` : `removed ${describeAll(extra)}`;
  return { rule: MISMERGED_LIST, message, repair };
}

function notFollowedByKpt(path: string): Finding {
  return {
    rule: UPDATE_CONFLICT,
    message: `kpt does not update this resource, because it was moved or renamed from upstream's ${path}`,
    repair: "merged only its ports",
    remedy: "Copy upstream's other changes to this resource by hand",
  };
}
