/** Restores, then normalizes, every list of an input. */

import { RULES } from "../../findings/catalogue.ts";
import { type Finding, finding } from "../../findings/finding.ts";
import { listChange, type Outcome, type Subject, subjectsOf } from "../../inventory/inventory.ts";
import {
  type Declarations,
  indexDeclared,
  originalsOf,
  restoreList,
  unmatchedOriginals,
} from "../../inventory/originals.ts";
import { removeRecord } from "../../krm/annotations.ts";
import { isUnderKustomize, upstreamTest } from "../../krm/hosts.ts";
import type { Settings } from "../../krm/settings.ts";
import type { Resource } from "../../manifests/resources.ts";
import { mergeAliases } from "../../ports/aliases.ts";
import { conflicts } from "../../ports/conflicts.ts";
import { entriesOf, statesProtocol } from "../../ports/entry.ts";
import type { PortList } from "../../ports/locate.ts";
import { namesOf } from "../../ports/match.ts";
import { respell, type Spelling, spellTcp } from "../../ports/normalize.ts";
import type { Mended } from "../../ports/settle.ts";
import { followRenames, type MendedList } from "./renames.ts";

export type Restorer = (subject: Subject, list: PortList) => Mended;

/** `restorer` is how `build`, which has seen the patches, takes the place of a plain restore. */
export function mendAll(
  resources: Resource[],
  settings: Settings,
  restorer?: Restorer,
): Outcome & { subjects: Subject[] } {
  const { podKinds, originals, explicitProtocols } = settings;
  const subjects = subjectsOf(resources, podKinds);
  const declared = indexDeclared(originals);
  const tracksUpstream = upstreamTest(resources.map(({ data }) => data));
  const spellingOf = ({ data }: Resource): Spelling =>
    explicitProtocols === false ? "none" : explicitProtocols === undefined && tracksUpstream(data) ? "twins" : "all";

  const restore: Restorer = restorer ?? ((subject, list) => restoreList(subject, list, declared));
  const mended = subjects.flatMap((subject) => mendSubject(subject, restore, spellingOf(subject.resource), settings));
  const changes = mended.flatMap(({ resource, list, ports }) => listChange(resource, list, ports));
  const renames = followRenames(resources, mended, changes, settings);

  const isLeftUnspelt = ({ resource, ports }: MendedList): boolean =>
    spellingOf(resource) === "twins" && !entriesOf(ports).every(statesProtocol);
  const findings = [
    ...mended.flatMap(({ resource, list, notes }) => notes.map((note) => finding(note, resource, list.path))),
    ...renames.findings,
    ...unmatchedOriginals(resources, subjects, originals, podKinds),
    ...(mended.some(isLeftUnspelt) ? [UPSTREAM] : []),
    ...(lacksOriginals(subjects, declared) ? [NO_ORIGINALS] : []),
  ];
  return { changes: [...changes, ...renames.changes, ...resources.flatMap(removeRecord)], findings, subjects };
}

function mendSubject(subject: Subject, restore: Restorer, spelling: Spelling, { aliases }: Settings): MendedList[] {
  const all = subject.lists.map((list) => ({ list, restored: restore(subject, list) }));
  // A new name is unique in the pod, as the API server warns of one that two containers use.
  let names: Set<string> | undefined;
  const taken = (): Set<string> => (names ??= namesOf(all.flatMap(({ restored }) => restored.ports)));
  return all.map(({ list, restored }) => {
    const service = list.container === undefined;
    const respelt = respell(restored.ports, service, taken);
    const explicit = spellTcp(respelt.ports, spelling);
    const { ports, notes: merges } =
      aliases === "merge" && !service ? mergeAliases(explicit) : { ports: explicit, notes: [] };
    const notes = restored.notes.concat(respelt.notes, merges);
    if (!notes.some((note) => RULES[note.rule] === "error")) notes.push(...conflicts(ports, service));
    return { resource: subject.resource, list, before: restored.ports, ports, notes };
  });
}

/** Only under kustomize: in a pipe, to normalize alone is a usual wish. */
function lacksOriginals(subjects: Subject[], declared: Declarations): boolean {
  const hasPorts = ({ lists }: Subject): boolean => lists.some(({ ports }) => ports.length > 0);
  return (
    subjects.some((subject) => isUnderKustomize(subject.resource.data) && hasPorts(subject)) &&
    subjects.every((subject) => subject.lists.every((list) => originalsOf(subject, list, declared).length === 0))
  );
}

const UPSTREAM: Finding = finding({
  rule: "upstream-package",
  message:
    "TCP is spelt out only on twins, because `kpt pkg update` drops upstream changes to an entry spelt another way",
  remedy: "Set `explicitProtocols: true` to spell it out everywhere",
});

const NO_ORIGINALS: Finding = finding({
  rule: "no-originals",
  message: "found no originals, so ports were only normalized",
  remedy: "To get lost ports back, add a Component with `mode: record` to the lowest layer that patches",
});
