/** A cure is the edits for lists that share their sources, and so stand or fall together. It tries the least first. */
import { groupBy, isMap, listAt } from "../../base/data.ts";
import { fieldOf } from "../../manifests/field.ts";
import { align } from "../../merges/align.ts";
import { describeAll } from "../../ports/describe.ts";
import { show } from "../../ports/entry.ts";
import type { Port } from "../../ports/port.ts";
import { addedPatch } from "./added-patch.ts";
import type { Build, Builds, BuiltList } from "./builds.ts";
import { repairsIn } from "./builds.ts";
import type { SourceEdit } from "./edits.ts";
import type { Scope } from "./scope.ts";
import { canEditBase, scopeOf } from "./scope.ts";
import { allNumbers, numbersAtFault, spellingFor } from "./spelling.ts";

/** What a trial of some edits showed: each list as it is built with them. */
export type Result = (built: BuiltList) => Port[];

/** Yields edits to try, and gets their result if they are harmless and the best so far. */
export type Trials = Generator<SourceEdit[], void, Result | undefined>;

export interface Cure {
  /** Every list that is built from its sources, faulty or not. */
  lists: BuiltList[];
  faulty: BuiltList[];
  trials: Trials;
}

export const TODAY: Result = ({ list }) => list.ports;

export function curesFor(builds: Builds, wanted: Set<string>, canEdit: Scope["canEdit"]): Cure[] {
  const all = [...builds.values()];
  const lists = all.flatMap((build) => [...build.lists.values()]);
  const scope = scopeOf(lists, canEdit);
  // A file that was named alone is cured with the trees that use it.
  const namedSites = new Set(lists.filter(({ id, steps }) => wanted.has(id) && !steps).map(({ site }) => site));
  const faulty = lists.filter(({ id, site, isFaulty }) => wanted.has(id) || (isFaulty && namedSites.has(site)));
  const inTrees = faulty.filter(({ steps }) => steps);
  const treeSites = new Set(inTrees.map(({ site }) => site));
  const loose = groupBy(
    faulty.filter(({ target, site }) => target.recipe.type === "manifests" && !treeSites.has(site)),
    ({ target }) => target.id,
  );
  return [
    ...linked(inTrees, scope).map(({ own, sites }) => {
      const reached = [...sites].flatMap((site) => scope.listsAt(site));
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
  let best: SourceEdit[] = [];
  let portsOf = TODAY;

  function* attempt(edits: SourceEdit[]): Generator<SourceEdit[], boolean, Result | undefined> {
    const result = yield edits;
    if (result) [best, portsOf] = [edits, result];
    return result !== undefined;
  }

  function patchFor(built: BuiltList): SourceEdit[] {
    const patch = addedPatch(built, portsOf(built), built.target.isDeployed && !canEditBase(built, scope));
    return patch && scope.canEdit(patch.field) ? [patch] : [];
  }

  const least = spellingFor(faulty, numbersAtFault, scope);
  if (least.edits.length > 0) yield* attempt(least.edits);

  // kustomize also trips over a list in which only some entries state their protocol.
  const whole = spellingFor(faulty, allNumbers, scope);
  const isLeftWrong = faulty.some((built) => {
    const ports = portsOf(built);
    return numbersAtFault(built, ports).size > 0 || align(ports, built.goal).wrong.length > 0;
  });
  if (isLeftWrong && whole.edits.length > least.edits.length && whole.sites.size === least.sites.size) {
    yield* attempt(whole.edits);
  }

  // A patch in a lower layer may be all that those above it need, so the layers get theirs from the bottom up.
  let untried = lists.filter((built) => faulty.some((one) => one === built || isBelow(built, one)));
  for (;;) {
    const needy = untried.filter((built) => patchFor(built).length > 0);
    const lowest = needy.filter((built) => !needy.some((other) => isBelow(other, built)));
    if (lowest.length === 0) return;
    untried = untried.filter((built) => !lowest.includes(built));
    const holdTogether = lowest.length > 1 && (yield* attempt([...best, ...lowest.flatMap(patchFor)]));
    if (holdTogether) continue;
    for (const built of lowest) yield* attempt([...best, ...patchFor(built)]);
  }
}

function isBelow(lower: BuiltList, upper: BuiltList): boolean {
  if (lower.target.sync || lower.target === upper.target || lower.site !== upper.site) return false;
  const layers = upper.steps?.trace.tree.layers ?? [];
  return layers.some(({ folder }) => folder === lower.target.recipe.folder);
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
