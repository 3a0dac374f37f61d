/** Follows one list through the steps that kustomize took, keeping beside kustomize's list the one that was meant. */
import { equal, get, groupBy, type JsonMap, listAt } from "../data.ts";
import type { Place } from "../errors.ts";
import { placeOf, type Resource } from "../manifests/resources.ts";
import type { Note } from "../notes.ts";
import { adopt, carryOver, counterparts, sameList, withFieldsOf } from "../ports/carry.ts";
import { describe, describeAll, type Entry, entriesOf, meaningOf, numberOf, type Port } from "../ports/entry.ts";
import type { PortList } from "../ports/locate.ts";
import { isDeletion, mergeByKey } from "../ports/merge.ts";
import { restore } from "../ports/restore.ts";
import { below, isPosition, selects } from "./address.ts";
import type { Address, Step } from "./steps.ts";

/** One step as a list went through it. */
export interface Passage {
  step: Step;
  before: PortList;
  after: Port[];
  /** What a merge patch that reached the resource has in this list's place. */
  patch: PortList | undefined;
}

export interface Replay {
  meant: Port[];
  /** Every entry that the list has held. */
  seen: Entry[];
  /** By key, the last patch entry that was about it. */
  patchEntries: Map<string, { entry: Entry; place: Place }>;
  doubts: Note[];
}

/** `merges` is whether kustomize surely knows the merge keys of this kind. */
export function replay(passages: Passage[], merges: boolean): Replay {
  const state: Replay = {
    meant: adopt(passages[0]?.before.ports ?? [], [], 0),
    seen: [],
    patchEntries: new Map(),
    doubts: [],
  };
  for (const passage of passages) {
    state.seen.push(...entriesOf(state.meant));
    const meant = take(passage, state, merges);
    state.meant = sameList(meant, passage.after) ? adopt(passage.after, meant, passage.step.id) : meant;
  }
  return state;
}

function take(passage: Passage, state: Replay, merges: boolean): Port[] {
  const { step, before } = passage;
  const inList = (addresses: Address[]): Address[] =>
    addresses.map((one) => below(one, before)).filter((one) => one !== undefined);
  switch (step.type) {
    case "merge":
      return afterMerge(passage, state, []);
    case "port merge":
      return passage.patch
        ? afterPortMerge(passage, passage.patch, step.patch, state, merges)
        : afterMerge(passage, state, []);
    case "json": {
      // Adding or removing a container moves the others, and leaves their lists alone.
      const isShift = ({ op, address }: (typeof step.operations)[number]): boolean =>
        op !== "replace" &&
        address.length < before.path.length &&
        isPosition(address.at(-1)) &&
        sameList(before.ports, passage.after);
      return afterEdit(
        passage,
        state,
        inList(step.operations.filter((one) => !isShift(one)).map(({ address }) => address)),
      );
    }
    case "replace":
      return afterEdit(passage, state, inList(step.addresses));
    case "read":
      if (inList([step.address]).length > 0 && !sameList(state.meant, before.ports))
        state.doubts.push(copiedDamage(step, before));
      return carried(passage, state);
    case "plugin":
      return step.isPortmend ? afterPortmend(passage, state) : carried(passage, state);
  }
}

function carried({ step, before, after }: Passage, { meant }: Replay): Port[] {
  if (sameList(meant, before.ports)) return adopt(after, meant, step.id);
  return carryOver(meant, before.ports, after, step.id, before.container === undefined);
}

function letStand({ step, after }: Passage, state: Replay, meant: Port[], reason: string): Port[] {
  if (!sameList(meant, after)) {
    const message = `kustomize's list stands, and may be damaged: ${reason}. It has ${describeAll(entriesOf(after))}`;
    const remedy = "State each entry's protocol in the base and in the patches, and compare the result";
    state.doubts.push({ rule: "unsure-list", message, remedy, place: step.place });
  }
  return adopt(after, state.meant, step.id);
}

/** A merge never loses a whole number unless told to, so what took one away was the patch's own doing. */
function afterMerge(passage: Passage, state: Replay, edits: Port[], meant = state.meant): Port[] {
  const { before, after } = passage;
  const numbers = (ports: Port[]): Set<string> => new Set(entriesOf(ports).map(numberOf));
  const [had, has, named] = [numbers(before.ports), numbers(after), numbers(edits)];
  const isGone = (number: string): boolean => had.has(number) && !has.has(number) && !named.has(number);
  if (after.length === 0 && edits.length === 0 && had.size > 0) return [];
  const kept = meant.filter(({ entry }) => !isGone(numberOf(entry)));
  const sources = groupBy(entriesOf([...before.ports, ...edits]).map(meaningOf), numberOf);
  const isExplained = (entry: Entry): boolean =>
    Object.entries(entry).every(([field, value]) =>
      sources.get(numberOf(entry))?.some((source) => equal(source[field], value)),
    );
  if (entriesOf(after).map(meaningOf).every(isExplained)) return kept;
  const wasAtRisk = edits.length > 0 || before.ports.length !== after.length || !sameList(kept, before.ports);
  return letStand(passage, state, wasAtRisk ? kept : after, "something other than a patch changed it after this one");
}

function afterPortMerge(passage: Passage, list: PortList, patch: Resource, state: Replay, merges: boolean): Port[] {
  const { step, before, after } = passage;
  const [edits, odd] = [
    list.ports.filter(isEdit),
    list.ports.filter((port) => !isEdit(port) && !isListDirective(port.entry)),
  ];
  const placeOfEntry = ({ at }: Port): Place => placeOf(patch, [...list.path, at ?? 0]);
  for (const port of odd) {
    const message = `kustomize ignores the patch entry ${describe(port.entry)}, and what it means is not clear`;
    const remedy = "Give it a port number and a protocol, and no $patch but delete";
    state.doubts.push({ rule: "unsure-list", message, remedy, place: placeOfEntry(port) });
  }
  // On a kind that kustomize has no schema for, a patch restates the list, and easily leaves a name or protocol out.
  if (!merges && list.ports.length > 0 && sameList(list.ports, after)) {
    const knowledge = { list: before, marks: new Set<string>(), recorded: [entriesOf(state.meant)] };
    return adopt(restore(after, entriesOf(state.meant), knowledge).ports, state.meant, step.id);
  }
  const { ports, meant } = mergeByKey(startsAnew(patch.data, list) ? [] : state.meant, edits, step.id);
  for (const [port, key] of meant) state.patchEntries.set(key, { entry: port.entry, place: placeOfEntry(port) });
  return afterMerge(passage, state, edits, ports);
}

const isListDirective = (entry: Entry): boolean => Object.keys(entry).join() === "$patch";

function isEdit({ entry }: Port): boolean {
  return (
    (entry.containerPort ?? entry.port ?? null) !== null && (isDeletion(entry) || (entry.$patch ?? "merge") === "merge")
  );
}

/** Whether the patch replaces or deletes the list, or something above it. */
function startsAnew(patch: JsonMap, { path }: PortList): boolean {
  const says = (value: ReturnType<typeof get>): boolean => ["replace", "delete"].includes(String(get(value, "$patch")));
  return (
    get(patch, ...path) === null ||
    [...path.keys(), path.length].some((length) => {
      const value = get(patch, ...path.slice(0, length));
      return says(value) || listAt(value).some((item) => says(item) && Object.keys(item ?? {}).length === 1);
    })
  );
}

/** A JSON patch or a replacement, with the addresses that it has below the list. */
function afterEdit(passage: Passage, state: Replay, addresses: Address[]): Port[] {
  const { step, before, after } = passage;
  if (sameList(state.meant, before.ports) || addresses.some((address) => address.length === 0))
    return adopt(after, state.meant, step.id);
  const meant = carried(passage, state);
  if (addresses.some(([entry]) => isPosition(entry))) {
    return letStand(passage, state, meant, "this addresses an entry by position, after a merge that went wrong");
  }
  if (step.type !== "replace") return meant;
  // A selector picks among kustomize's entries, and would have picked the ones that are missing there too.
  const replaced =
    before.ports.length === after.length ? withReplacements(state.meant, before.ports, after, addresses) : undefined;
  return replaced ?? letStand(passage, state, meant, "this replacement met a list that a merge had damaged");
}

/** Undefined when the replacement left no value to go by. */
function withReplacements(meant: Port[], before: Port[], after: Port[], addresses: Address[]): Port[] | undefined {
  const actual = counterparts(meant, before);
  const result: Port[] = [];
  for (const port of meant) {
    let { entry } = port;
    for (const [selector = "", field] of addresses.filter(([first = ""]) => selects(first, port.entry))) {
      const picked = before.filter((one) => selects(selector, one.entry));
      const model = picked.find((one) => one === actual.get(port)) ?? picked[0];
      const source = model && after[before.indexOf(model)]?.entry;
      if (!source || field === undefined) return undefined;
      entry = withFieldsOf(entry, source, [field]);
    }
    result.push({ ...port, entry });
  }
  return result;
}

/** The function in the tree has not seen the patches, so an entry that it brings back is already known better here. */
function afterPortmend(passage: Passage, { meant, seen }: Replay): Port[] {
  const { step, before, after } = passage;
  const known = new Set([...seen, ...entriesOf(meant)].map(describe));
  const earlier = counterparts(after, before.ports);
  const fresh = after.filter((port) => earlier.has(port) || !known.has(describe(port.entry)));
  return carryOver(meant, before.ports, fresh, step.id, before.container === undefined);
}

function copiedDamage({ place }: Step, { ports }: PortList): Note {
  const message = `a replacement copies a value from this list while it is damaged, with ${describeAll(entriesOf(ports))}`;
  const remedy = "Check the copied value, and state each entry's protocol in the base and in the patches";
  return { rule: "copied-damage", message, remedy, place };
}
