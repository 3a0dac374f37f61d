/**
 * A candidate holds the proposed edits for lists that are built from the same files, and so are kept or dropped
 * together. It offers the smallest edits first.
 */

import { groupBy, isMap, listAt } from "../../base/data.ts";
import { describeAll } from "../../function/ports/describe.ts";
import { show } from "../../function/ports/entry.ts";
import { fieldOf } from "../../yaml/read/resources.ts";
import { type Attempts, treeAttempts } from "./attempts.ts";
import { type Build, type Builds, type BuiltList, indexSources, repairsIn, type Sources } from "./lists.ts";
import type { Proposal } from "./proposals.ts";
import { numbersAtFault, protocolEdits } from "./protocols.ts";

export interface Candidate {
  /** Every list that is built from its sources, faulty or not. */
  lists: BuiltList[];
  faulty: BuiltList[];
  attempts: Attempts;
}

export function candidatesFor(builds: Builds, wanted: Set<string>, canEdit: Sources["canEdit"]): Candidate[] {
  const all = [...builds.values()];
  const lists = all.flatMap((build) => [...build.lists.values()]);
  const sources = indexSources(lists, canEdit);
  // A file that was named alone is cured with the trees that use it.
  const namedSites = new Set(lists.filter(({ id, steps }) => wanted.has(id) && !steps).map(({ site }) => site));
  const faulty = lists.filter(({ id, site, isFaulty }) => wanted.has(id) || (isFaulty && namedSites.has(site)));
  const inTrees = faulty.filter(({ steps }) => steps);
  const treeSites = new Set(inTrees.map(({ site }) => site));
  const loose = groupBy(
    faulty.filter(({ isPlain, site }) => isPlain && !treeSites.has(site)),
    ({ deployable }) => deployable.id,
  );
  return [
    ...linked(inTrees, sources).map(({ own, sites }) => {
      const reached = [...sites].flatMap((site) => sources.listsAt(site));
      return { lists: reached, faulty: own, attempts: treeAttempts(own, reached, sources) };
    }),
    ...all.flatMap((build) => manifestCandidates(build, loose.get(build.checked.deployable.id) ?? [], sources)),
  ];
}

interface Group {
  own: BuiltList[];
  sites: Set<string>;
}

/** Faulty lists go together if stating their protocols would edit the same list in a file. */
function linked(faulty: BuiltList[], sources: Sources): Group[] {
  const groupOf = new Map<string, Group>();
  for (const own of groupBy(faulty, ({ site }) => site).values()) {
    const { sites } = protocolEdits(own, numbersAtFault, sources);
    const others = [...new Set([...sites].flatMap((site) => groupOf.get(site) ?? []))];
    const group = {
      own: [...others.flatMap((other) => other.own), ...own],
      sites: new Set([...others.flatMap((other) => [...other.sites]), ...sites]),
    };
    for (const site of group.sites) groupOf.set(site, group);
  }
  return [...new Set(groupOf.values())];
}

/** Plain manifests get what restore would give them. A split may rename a port, and its references go with it. */
function manifestCandidates({ checked, lists }: Build, faulty: BuiltList[], { canEdit }: Sources): Candidate[] {
  if (checked.status !== "checked" || faulty.length === 0) return [];
  const resources = new Set(faulty.map(({ resource }) => resource));
  const portResources = checked.inventory.portResources.filter(({ resource }) => resources.has(resource));
  const proposals = repairsIn({ ...checked.inventory, portResources });
  const hasRenames = proposals.some(({ from }) => from === undefined);
  const byResource = groupBy(lists.values(), ({ resource }) => resource);
  return Array.from(groupBy(proposals, ({ resource }) => hasRenames || resource).values(), (own) => {
    const proposals = own.map(({ resource, path, value, from }): Proposal => {
      const says = from
        ? `wrote the ports as ${describeAll(listAt(value).filter(isMap))}`
        : `pointed the reference at ${show(value)}`;
      return { field: fieldOf(resource).at(...path), says, revise: (edit) => ({ ...edit, value, from }) };
    });
    const reached = [...new Set(own.map(({ resource }) => resource))].flatMap(
      (resource) => byResource.get(resource) ?? [],
    );
    return {
      lists: reached,
      faulty: reached.filter(({ isFaulty }) => isFaulty),
      attempts: once(proposals.every(({ field }) => canEdit(field)) ? proposals : []),
    };
  });
}

function* once(proposals: Proposal[]): Attempts {
  if (proposals.length > 0) yield { proposals, added: proposals, numbers: [] };
}
