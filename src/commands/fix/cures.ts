/** A cure is the edits for lists that share their sources, and so stand or fall together. It tries the least first. */
import { groupBy, isMap, listAt } from "../../base/data.ts";
import { fieldOf } from "../../manifests/field.ts";
import { describeAll } from "../../ports/describe.ts";
import { show } from "../../ports/entry.ts";
import type { Port } from "../../ports/port.ts";
import { addedPatch } from "./added-patch.ts";
import type { Build, Builds, BuiltList } from "./builds.ts";
import { repairsIn } from "./builds.ts";
import type { SourceEdit } from "./edits.ts";
import type { Scope } from "./spelling.ts";
import { allNumbers, numbersAtFault, scopeOf, spellingFor } from "./spelling.ts";

/** What a trial of some edits showed. */
export interface Result {
  /** A list as it is built with them. */
  portsOf(built: BuiltList): Port[];
}

/** Yields edits to try, and gets their result if they are harmless and the best so far. */
export type Trials = Generator<SourceEdit[], void, Result | undefined>;

export interface Cure {
  /** Every list that is built from its sources, faulty or not. */
  lists: BuiltList[];
  faulty: BuiltList[];
  trials: Trials;
}

export const TODAY: Result = { portsOf: ({ list }) => list.ports };

/** An overlay above another can get its patch only once that one has its own. */
const MOST_PATCH_ROUNDS = 5;

export function curesFor(builds: Builds, wanted: Set<string>, canEdit: Scope["canEdit"]): Cure[] {
  const all = [...builds.values()];
  const lists = all.flatMap((build) => [...build.lists.values()]);
  const scope = scopeOf(lists, canEdit);
  const faulty = lists.filter(({ id }) => wanted.has(id));
  const inTrees = faulty.filter(({ steps }) => steps);
  const treeSites = new Set(inTrees.map(({ site }) => site));
  const loose = groupBy(
    faulty.filter(({ target, site }) => target.recipe.type === "manifests" && !treeSites.has(site)),
    ({ target }) => target.id,
  );
  return [
    ...linked(inTrees, scope).map(({ own, sites }) => {
      const reached = [...sites].flatMap((site) => scope.bySite.get(site) ?? []);
      return { lists: reached, faulty: own, trials: treeTrials(own, reached, scope) };
    }),
    ...all.flatMap((build) => manifestCures(build, loose.get(build.target.id) ?? [], scope)),
  ];
}

interface Group {
  own: BuiltList[];
  sites: Set<string>;
}

/** Faulty lists go together where their spellings reach one site. */
function linked(faulty: BuiltList[], scope: Scope): Group[] {
  const groupOf = new Map<string, Group>();
  for (const own of groupBy(faulty, ({ site }) => site).values()) {
    const { sites } = spellingFor(own, numbersAtFault, scope);
    const others = [...new Set([...sites].flatMap((site) => groupOf.get(site) ?? []))];
    const group = {
      own: [...others.flatMap((other) => other.own), ...own],
      sites: new Set([...others.flatMap((other) => [...other.sites]), ...sites]),
    };
    for (const site of group.sites) groupOf.set(site, group);
  }
  return [...new Set(groupOf.values())];
}

function* treeTrials(faulty: BuiltList[], lists: BuiltList[], scope: Scope): Trials {
  let edits: SourceEdit[] = [];
  let result = TODAY;
  const least = spellingFor(faulty, numbersAtFault, scope);
  const whole = spellingFor(faulty, allNumbers, scope);
  if (least.edits.length > 0) {
    const tried = yield least.edits;
    if (tried) [edits, result] = [least.edits, tried];
  }
  // kustomize also trips over a list in which only some entries state their protocol.
  const isLeftWrong = (built: BuiltList): boolean => numbersAtFault(built, result.portsOf(built)).size > 0;
  if (faulty.some(isLeftWrong) && whole.edits.length > least.edits.length && whole.sites.size === least.sites.size) {
    const tried = yield whole.edits;
    if (tried) [edits, result] = [whole.edits, tried];
  }
  for (let round = 0; round < MOST_PATCH_ROUNDS; round++) {
    const patches = lowestPatches(faulty, lists, result, scope);
    const tried = patches.length > 0 ? yield [...edits, ...patches] : undefined;
    if (!tried) return;
    [edits, result] = [[...edits, ...patches], tried];
  }
}

/** A patch in a lower layer may be all that those above it need. */
function lowestPatches(faulty: BuiltList[], lists: BuiltList[], result: Result, { canEdit }: Scope): SourceEdit[] {
  const isBelow = (lower: BuiltList, upper: BuiltList): boolean => {
    const folder = lower.steps?.tree.top.folder;
    const isPlain = lower.target.sync === undefined && lower.target !== upper.target;
    return (
      isPlain && lower.site === upper.site && (upper.steps?.tree.layers ?? []).some((layer) => layer.folder === folder)
    );
  };
  const needs = lists
    .filter((built) => faulty.some((one) => one === built || isBelow(built, one)))
    .flatMap((built) => {
      const isBaseForeign = !(built.base && canEdit(built.base.field));
      const edit = addedPatch(built, result.portsOf(built), isBaseForeign && built.target.isDeployed);
      return edit && canEdit(edit.field) ? [{ built, edit }] : [];
    });
  return needs.filter(({ built }) => !needs.some((other) => isBelow(other.built, built))).map(({ edit }) => edit);
}

/** Plain manifests get what restore would give them. A split may rename a port, and its references go with it. */
function manifestCures({ examined, lists }: Build, faulty: BuiltList[], { canEdit }: Scope): Cure[] {
  if (examined.type !== "manifests" || faulty.length === 0) return [];
  const resources = new Set(faulty.map(({ resource }) => resource));
  const holders = examined.inventory.holders.filter(({ resource }) => resources.has(resource));
  const changes = repairsIn({ ...examined.inventory, holders });
  const hasRenames = changes.some(({ from }) => from === undefined);
  const byResource = groupBy(lists.values(), ({ resource }) => resource);
  return Array.from(groupBy(changes, ({ resource }) => hasRenames || resource).values(), (own) => {
    const edits = own.map(({ resource, path, value, from }): SourceEdit => {
      const says = from
        ? `wrote the ports as ${describeAll(listAt(value).filter(isMap))}`
        : `pointed the reference at ${show(value)}`;
      return { field: fieldOf(resource).at(...path), value, from, says };
    });
    const reached = [...new Set(own.map(({ resource }) => resource))].flatMap(
      (resource) => byResource.get(resource) ?? [],
    );
    return {
      lists: reached,
      faulty: reached.filter(({ isFaulty }) => isFaulty),
      trials: once(edits.every(({ field }) => canEdit(field)) ? edits : []),
    };
  });
}

function* once(edits: SourceEdit[]): Trials {
  if (edits.length > 0) yield edits;
}
