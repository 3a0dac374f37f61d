/** Chooses the name that each set of aliases keeps, so that every mention in the input still reaches its port. */
import { formatPath, type JsonMap, type Path } from "../base/data.ts";
import { title } from "../base/metadata.ts";
import { isPlaceholder } from "../ports/entry.ts";
import type { PodKind } from "../ports/kinds.ts";
import { type Aliases, type Demand, demandsOf, indexAliases, onAnotherProtocol } from "./demands.ts";
import { referencesOf } from "./find.ts";
import { mentionsOf } from "./mentions.ts";
import { answeredOnce, isNumber, type Reference } from "./reference.ts";
import { indexTargets } from "./targets.ts";
import { Ties } from "./ties.ts";
import { unknownPodKinds } from "./unknown-pods.ts";

export interface Rename {
  data: JsonMap;
  path: Path;
  from: string;
  to: string;
}

export interface Choice {
  kept: Map<Aliases, string | undefined>;
  /** For aliases that cannot be merged: why, and what to do. */
  obstacles: Map<Aliases, string>;
  renames: Rename[];
}

/** A reference in its resource. */
interface Use extends Reference {
  data: JsonMap;
}

const where = ({ data, path }: Use): string => `${title(data)} ${formatPath(path)}`;

export function chooseNames(all: Aliases[], resources: JsonMap[], readOnly: Set<JsonMap>, podKinds: PodKind[]): Choice {
  const index = indexAliases(all);
  const uses = usesOf(all, resources, readOnly, podKinds);
  const demandsOn = answeredOnce((reference) => demandsOf(reference, index));
  const misdirected = answeredOnce((reference) => onAnotherProtocol(reference, index));
  const ties = new Ties();
  const obstacles = new Map<Aliases, string>();

  function meet({ reached, names, reason }: Demand, who: string): void {
    const clash = ties.narrow(reached, names, `${who} needs the name ${names.join(" or ")}, as it ${reason}`);
    if (!clash) return;
    for (const aliases of reached) obstacles.set(aliases, `${clash}. Refer to the port by one name, or by number`);
  }

  for (const aliases of all) {
    for (const name of aliases.names.filter(isPlaceholder)) {
      meet({ reached: [aliases], names: [name], reason: "may become any name" }, "A placeholder");
    }
  }
  // Equal references get the very same demand, which need be met only once.
  const met = new Set<Demand>();
  for (const use of uses) {
    for (const demand of demandsOn(use)) {
      if (!met.has(demand)) meet(demand, where(use));
      met.add(demand);
    }
  }
  for (const use of uses) {
    for (const aliases of misdirected(use)) obstacles.set(aliases, forgottenProtocol(use));
  }

  const mergeable = all.filter((aliases) => !obstacles.has(aliases));
  const kept = new Map(mergeable.map((aliases) => [aliases, ties.namesFor(aliases)[0]]));
  const renames = uses.flatMap((use) => (use.pattern ? [] : renameOf(use, demandsOn(use), kept)));
  return { kept, obstacles, renames };
}

/** Every reference and mention that may be about these aliases. */
function usesOf(all: Aliases[], resources: JsonMap[], readOnly: Set<JsonMap>, podKinds: PodKind[]): Use[] {
  const index = indexTargets(resources, [...podKinds, ...unknownPodKinds(resources, podKinds)]);
  const names = new Set(all.flatMap((aliases) => aliases.names));
  const mayReach = ({ name, pattern, protocol = "TCP" }: Reference): boolean =>
    pattern !== undefined || names.has(name) || (isNumber(name) && protocol !== "TCP");

  return resources.flatMap((data) => {
    const references = referencesOf(data, index);
    const known = new Set(references.map(({ path }) => formatPath(path)));
    const mentions = mentionsOf(data, index).filter(({ path }) => !known.has(formatPath(path)));
    const fixed = readOnly.has(data) ? "is marked portmend.dev/ignore" : undefined;
    return [
      ...references.filter(mayReach).map((reference) => ({ ...reference, data, fixed })),
      ...mentions
        .filter(mayReach)
        .map((mention) => ({ ...mention, data, fixed: "is not a field that portmend can rewrite" })),
    ];
  });
}

function forgottenProtocol(use: Use): string {
  const fact = `${where(use)} refers to ${use.name} over ${use.protocol}`;
  return `${fact}, so a protocol looks forgotten. State the protocol that each entry serves`;
}

function renameOf({ data, path, name }: Use, [demand]: Demand[], kept: Choice["kept"]): Rename[] {
  const [first] = demand?.reached ?? [];
  const to = first && kept.get(first);
  if (to === undefined || to === name || !demand?.names.includes(to)) return [];
  return demand.reached.every((aliases) => kept.get(aliases) === to) ? [{ data, path, from: name, to }] : [];
}
