/**
 * `--patch`: restores the output of another patch tool, with the replay that `build` uses. Only the two ends of a
 * list's history are known here: the list before the patches, and the list in the input.
 */

import { isMap, type JsonMap, mapAt, repeats, textAt } from "../../base/data.ts";
import { InputError } from "../../base/errors.ts";
import type { Declarations } from "../../function/krm/declared.ts";
import { formerly } from "../../function/krm/hosts.ts";
import type { Inventory, PortResource, Restorer } from "../../function/krm/inventory.ts";
import { UNMATCHED_ORIGINALS } from "../../function/krm/mistakes.ts";
import { fromOriginals, originalsOf, restoreFrom } from "../../function/originals.ts";
import type { Outcome } from "../../function/outcome.ts";
import { describe } from "../../function/ports/describe.ts";
import { keyOf, numberOf, PROTOCOLS, statesProtocol } from "../../function/ports/entry.ts";
import { type PortList, parentPath, portLists, portsIn, sameListIn } from "../../function/ports/lists.ts";
import { sameList } from "../../function/ports/match.ts";
import { withExplicitTcp } from "../../function/ports/normalize.ts";
import { entriesOf, keysOf, numbersOf, type Port, pathOf, type Repair } from "../../function/ports/port.ts";
import { LOST_PORT, OVERWRITTEN_PORT } from "../../function/ports/restore.ts";
import { restoreAll } from "../../function/restore.ts";
import type { Finding } from "../../kubernetes/findings/finding.ts";
import { isKnownToKustomize, type PodKind } from "../../kubernetes/kinds.ts";
import { groupOf, namespaceOf, resourceName, statedNamespace, title } from "../../kubernetes/resource.ts";
import { Field } from "../../yaml/read/resources.ts";
import type { Source } from "../../yaml/read/source.ts";
import { isDeletion } from "../replay/by-key.ts";
import { IGNORED_PATCH, repairFromReplay } from "../replay/repair.ts";
import { replayHistory } from "../replay/replay.ts";
import { UNSURE_LIST } from "../replay/state.ts";
import type { History, ListPatch, Snapshot, Step } from "../replay/steps.ts";

export function restoreWithPatches(inventory: Inventory, sources: Source[]): Outcome {
  const patches = sources.flatMap(mergePatchesIn);
  const { resources, declared, settings } = inventory;
  const { podKinds } = settings;
  const restorer: Restorer = (portResource, list) => {
    const { data } = portResource.resource;
    const listPatches = patches.flatMap((patch, i): ListPatch[] => {
      const patched = reaches(patch, data, declared) && sameListIn(listsOfPatch(patch, data, podKinds), list);
      return patched && bearsOn(patch, patched, data) ? [{ step: i + 1, patch, list: patched }] : [];
    });
    return listPatches.length > 0
      ? replayed(listPatches, portResource, list, declared)
      : fromOriginals(portResource, list, declared);
  };
  const { edits, findings } = restoreAll(inventory, restorer);
  const unused = patches.filter(
    (patch) => setsPorts(patch, podKinds) && !resources.some(({ data }) => reaches(patch, data, declared)),
  );
  return { edits, findings: [...findings, ...unused.map(unusedPatch)] };
}

function mergePatchesIn({ file, documents }: Source): Field[] {
  const patches = documents.map((document) => new Field(document)).filter(({ value }) => value !== null);
  const notAMap = patches.find(({ value }) => !isMap(value));
  if (notAMap)
    throw new InputError("--patch takes only merge patches, which are mappings, and no JSON patch", notAMap.place);
  if (patches.length === 0) throw new InputError("the patch is empty", { file });
  return patches;
}

/**
 * Whether a patch is for a resource. A kind, group, name or namespace that the patch omits matches anything, and a
 * former name of the resource matches too.
 */
function reaches({ value }: Field, data: JsonMap, declared: Declarations): boolean {
  const patch = mapAt(value);
  const fits = (stated: string | undefined, ...actual: (string | undefined)[]): boolean =>
    stated === undefined || actual.includes(stated);
  const originalNames = declared(data).map(({ name }) => name);
  return (
    fits(textAt(patch, "kind"), textAt(data, "kind")) &&
    fits(groupOf(patch), groupOf(data)) &&
    fits(resourceName(patch) || undefined, resourceName(data), ...formerly(data, "Names"), ...originalNames) &&
    fits(statedNamespace(patch), namespaceOf(data), ...formerly(data, "Namespaces"))
  );
}

function listsOfPatch({ value }: Field, { apiVersion = null, kind = null }: JsonMap, podKinds: PodKind[]): PortList[] {
  return portLists({ ...mapAt(value), apiVersion, kind }, podKinds);
}

/**
 * Whether a patch can change the list. In a custom kind, a patch that only names a container replaces it, ports
 * included.
 */
function bearsOn(patch: Field, list: PortList, data: JsonMap): boolean {
  const parent = mapAt(patch.at(...parentPath(list)).value);
  return "ports" in parent || "$patch" in parent || !isKnownToKustomize(data);
}

function setsPorts({ value }: Field, podKinds: PodKind[]): boolean {
  return portLists(mapAt(value), podKinds).some(({ ports }) => ports.length > 0);
}

function unusedPatch({ value, place }: Field): Finding {
  const message = `the patch of ${title(mapAt(value))} matches no resource`;
  return { rule: UNMATCHED_ORIGINALS, message, remedy: "Check the patch's kind, name and namespace", place };
}

function replayed(patches: ListPatch[], portResource: PortResource, list: PortList, declared: Declarations): Repair {
  const { resource, annotations } = portResource;
  const last: Snapshot = { ...list, parent: mapAt(resource.data, ...parentPath(list)) };
  const first: Snapshot = { ...last, ports: startOf(portResource, list, declared) };
  const merges = isKnownToKustomize(resource.data) && !wasReplaced(first.ports, patches, last.ports);
  const history = merges ? mergedHistory(first, patches, last) : replacedHistory(first, patches, last);
  const replay = replayHistory(history, merges);
  const { ports, findings } = repairFromReplay(list, replay, annotations.removed);
  const copies = copiesIn(list.ports, ports);
  const reworded = findings.map((finding) => {
    const copy = finding.rule === IGNORED_PATCH && copies.find(({ index }) => index === finding.path?.[0]);
    return ofPatchTool(copy ? copyFinding(copy) : finding);
  });
  return { ports, findings: reworded, former: replay.seen };
}

/**
 * The list that the patches started from. A resource may have been recorded several times: this is the newest record,
 * plus the entries that only an older record has. With no record and no originals, the patched input itself is the
 * start, which still shows what each patch adds, edits and deletes.
 */
function startOf(portResource: PortResource, list: PortList, declared: Declarations): Port[] {
  const [newest, ...older] = originalsOf(portResource, list, declared);
  if (!newest) return list.ports;
  const { ports } = restoreFrom(older, portResource, { ...list, ports: portsIn(newest) });
  return portsIn(entriesOf(ports));
}

/**
 * Whether the last patch replaced the list, as under `kubectl patch --type merge`. The input then equals that patch's
 * list, and lacks something that a strategic merge would have kept.
 */
function wasReplaced(before: Port[], patches: ListPatch[], after: Port[]): boolean {
  if (!sameList(patches.at(-1)?.list.ports ?? [], after)) return false;
  const accounted = numbersOf([...after, ...patches.flatMap(({ list }) => list.ports)]);
  if ([...numbersOf(before)].some((number) => !accounted.has(number))) return true;
  // A shorter list proves nothing if kustomize would drop an entry too: an alias, or a twin before an entry with no
  // protocol.
  const hasAliases = keysOf(before).size < before.length;
  const isFragile = hasAliases || withExplicitTcp(before, "later twins").some((port, i) => port !== before[i]);
  return patches.length === 1 && !isFragile && after.length < before.length;
}

function stepFor({ step, patch }: ListPatch): Step {
  return { type: "merge", id: step, patch, place: patch.place };
}

/**
 * Treats all the patches as a single step from `before` to `after`, since the lists between the patches are unknown.
 */
function mergedHistory(before: Snapshot, given: ListPatch[], after: Snapshot): History {
  const patches = given.map((patch, i) => withClosedNumbers(patch, given.slice(i + 1), after));
  return patches.slice(0, 1).map((first) => ({ step: stepFor(first), before, after, patches }));
}

/**
 * A delete with no protocol closes its number if the input has nothing left on that number. A later patch that uses the
 * number again would hide this. So such a delete is repeated for each protocol that the input lacks on the number.
 */
function withClosedNumbers(patch: ListPatch, later: ListPatch[], after: Snapshot): ListPatch {
  const added = later.flatMap(({ list }) => list.ports).filter(({ entry }) => !isDeletion(entry));
  const [reused, present] = [numbersOf(added), keysOf(after.ports)];
  const ports = patch.list.ports.flatMap((port) => {
    const { entry } = port;
    if (!isDeletion(entry) || statesProtocol(entry) || !reused.has(numberOf(entry))) return [port];
    const deletes = PROTOCOLS.map((protocol) => ({ ...port, entry: { ...entry, protocol } }));
    return [port, ...deletes.filter((deletion) => !present.has(keyOf(deletion.entry)))];
  });
  return { ...patch, list: { ...patch.list, ports } };
}

/** Without a schema each patch replaces the list, so the list after a patch is the patch's own list. */
function replacedHistory(first: Snapshot, patches: ListPatch[], last: Snapshot): History {
  const after = (i: number): Snapshot => {
    const patch = patches[i];
    if (!patch) return first;
    if (i === patches.length - 1) return last;
    return { ...last, ports: patch.list.ports };
  };
  return patches.map((patch, i) => ({ step: stepFor(patch), before: after(i - 1), after: after(i), patches: [patch] }));
}

/**
 * kubectl merges a patch entry into the first entry with the same number, which can turn that entry into a copy of its
 * twin. This finds those copies.
 */
function copiesIn(actual: Port[], repaired: Port[]): Port[] {
  const kept = new Set(repaired.map(({ index }) => index));
  const keptKeys = keysOf(repaired);
  const hasKeyTwice = new Set(repeats(actual, ({ entry }) => keyOf(entry)).flat());
  return actual.filter((port) => !kept.has(port.index) && hasKeyTwice.has(port) && keptKeys.has(keyOf(port.entry)));
}

function copyFinding(port: Port): Finding {
  const message = `the patch tool overwrote another entry with ${describe(port.entry)}`;
  return { rule: OVERWRITTEN_PORT, message, repair: "removed that copy", path: pathOf(port) };
}

const KEEP = "Keep running portmend with --patch after the patch tool";

const REMEDIES = new Map([
  [UNSURE_LIST, "Give --patch every patch that was applied to the original manifests, in order"],
  [IGNORED_PATCH, KEEP],
  [OVERWRITTEN_PORT, KEEP],
  [LOST_PORT, KEEP],
]);

/** Rewords a finding of the replay, whose message and remedy assume kustomize. With `--patch` the tool is unknown. */
function ofPatchTool(finding: Finding): Finding {
  const message = finding.message.replace(/^kustomize\b/, "the patch tool");
  return { ...finding, message, remedy: REMEDIES.get(finding.rule) ?? finding.remedy };
}
