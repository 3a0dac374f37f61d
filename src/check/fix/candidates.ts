/**
 * Groups faulty port lists into candidates. The lists of one candidate are built from the same files, so their edits
 * are tried together. A candidate's attempts start with the smallest edits.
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
  /** Every list that the candidate's edits can change, faulty or not. */
  lists: BuiltList[];
  faulty: BuiltList[];
  attempts: Attempts;
}

export function candidatesFor(builds: Builds, wanted: Set<string>, canEdit: Sources["canEdit"]): Candidate[] {
  const allBuilds = [...builds.values()];
  const lists = allBuilds.flatMap((build) => [...build.lists.values()]);
  const sources = indexSources(lists, canEdit);
  // If the user named a manifest that kustomizations read, repair it as part of those kustomizations.
  const namedSites = new Set(lists.filter(({ id, steps }) => wanted.has(id) && !steps).map(({ site }) => site));
  const faulty = lists.filter(({ id, site, isFaulty }) => wanted.has(id) || (isFaulty && namedSites.has(site)));
  const inTrees = faulty.filter(({ steps }) => steps);
  const treeSites = new Set(inTrees.map(({ site }) => site));
  const loose = groupBy(
    faulty.filter(({ isPlain, site }) => isPlain && !treeSites.has(site)),
    ({ deployable }) => deployable.id,
  );
  return [
    ...linked(inTrees, sources).map(({ members, sites }) => {
      const reached = [...sites].flatMap((site) => sources.listsAt(site));
      return { lists: reached, faulty: members, attempts: treeAttempts(members, reached, sources) };
    }),
    ...allBuilds.flatMap((build) => manifestCandidates(build, loose.get(build.checked.deployable.id) ?? [], sources)),
  ];
}

interface Group {
  members: BuiltList[];
  sites: Set<string>;
}

/** Puts faulty lists into one group if their protocol edits would change the same list in a file. */
function linked(faulty: BuiltList[], sources: Sources): Group[] {
  const groupOf = new Map<string, Group>();
  for (const members of groupBy(faulty, ({ site }) => site).values()) {
    const { sites } = protocolEdits(members, numbersAtFault, sources);
    const others = [...new Set([...sites].flatMap((site) => groupOf.get(site) ?? []))];
    const group = {
      members: [...others.flatMap((other) => other.members), ...members],
      sites: new Set([...others.flatMap((other) => [...other.sites]), ...sites]),
    };
    for (const site of group.sites) groupOf.set(site, group);
  }
  return [...new Set(groupOf.values())];
}

/**
 * Edits plain manifests as `portmend restore` would. Splitting a `TCP,UDP` entry may rename a port, and the
 * references to the port must change with it, so all the edits then form one candidate.
 */
function manifestCandidates({ checked, lists }: Build, faulty: BuiltList[], { canEdit }: Sources): Candidate[] {
  if (checked.status !== "checked" || faulty.length === 0) return [];
  const resources = new Set(faulty.map(({ resource }) => resource));
  const portResources = checked.inventory.portResources.filter(({ resource }) => resources.has(resource));
  const proposals = repairsIn({ ...checked.inventory, portResources });
  const hasRenames = proposals.some(({ from }) => from === undefined);
  const byResource = groupBy(lists.values(), ({ resource }) => resource);
  return Array.from(groupBy(proposals, ({ resource }) => hasRenames || resource).values(), (edits) => {
    const proposals = edits.map(({ resource, path, value, from }): Proposal => {
      const says = from
        ? `rewrote the port list as ${describeAll(listAt(value).filter(isMap))}`
        : `changed the port reference to ${show(value)}`;
      return { field: fieldOf(resource).at(...path), says, revise: (edit) => ({ ...edit, value, from }) };
    });
    const reached = [...new Set(edits.map(({ resource }) => resource))].flatMap(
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
