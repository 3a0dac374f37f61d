/** Chooses the name that each group of aliases keeps, so that every reference in the input still reaches its port. */

import { distinctBy, formatPath, type JsonMap, listAt, type Path } from "../../base/data.ts";
import { walk } from "../../base/pattern.ts";
import { holdsPorts, type PodKind } from "../../kubernetes/kinds.ts";
import { groupOf, isPlaceholder, title } from "../../kubernetes/resource.ts";
import { referencesOf, unusedFields } from "../references/find.ts";
import { answeredOnce, isNumber, type Reference } from "../references/reference.ts";
import { indexBackends } from "../references/targets.ts";
import { type Aliases, type Demand, demandsOf, indexAliases, onAnotherProtocol } from "./demands.ts";
import { mentionsOf } from "./mentions.ts";

interface Rename {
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

/** A reference, with the resource that holds it. */
interface Use extends Reference {
  data: JsonMap;
}

const where = ({ data, path }: Use): string => `${title(data)} ${formatPath(path)}`;

export function chooseNames(
  groups: Aliases[],
  resources: JsonMap[],
  readOnly: Set<JsonMap>,
  podKinds: PodKind[],
): Choice {
  const index = indexAliases(groups);
  const uses = usesOf(groups, resources, readOnly, podKinds);
  const demandsOn = answeredOnce((reference) => demandsOf(reference, index));
  const misdirected = answeredOnce((reference) => onAnotherProtocol(reference, index));
  const allowed = new AllowedNames();
  const obstacles = new Map<Aliases, string>();

  function meet({ reached, names, reason }: Demand, who: string): void {
    const clash = allowed.narrow(reached, names, `${who} needs the name ${names.join(" or ")} because it ${reason}`);
    if (!clash) return;
    for (const aliases of reached)
      obstacles.set(aliases, `${clash}. Refer to the port by the same name everywhere, or by number`);
  }

  for (const aliases of groups) {
    for (const name of aliases.names.filter(isPlaceholder)) {
      meet({ reached: [aliases], names: [name], reason: "could be filled in with any name" }, "A placeholder");
    }
  }
  // Equal references share one Demand object, so each Demand is applied only once.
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

  const mergeable = groups.filter((aliases) => !obstacles.has(aliases));
  const kept = new Map(mergeable.map((aliases) => [aliases, allowed.namesFor(aliases)[0]]));
  const renames = uses.flatMap((use) => (use.pattern ? [] : renameOf(use, demandsOn(use), kept)));
  return { kept, obstacles, renames };
}

/** Every field that may reach one of the groups of aliases: the known references, and the results of `mentionsOf`. */
function usesOf(groups: Aliases[], resources: JsonMap[], readOnly: Set<JsonMap>, podKinds: PodKind[]): Use[] {
  const index = indexBackends(resources, [...podKinds, ...unknownPodKinds(resources, podKinds)]);
  const names = new Set(groups.flatMap((aliases) => aliases.names));
  function mayReach({ name, pattern, protocol = "TCP", scope }: Reference): boolean {
    // A reference by number over UDP or SCTP suggests that an alias lacks its protocol. A rule for any pod, such as a
    // NetworkPolicy's rule for DNS, suggests nothing.
    return pattern !== undefined || names.has(name) || (isNumber(name) && protocol !== "TCP" && !scope.openEnded);
  }

  return resources.flatMap((data) => {
    const references = referencesOf(data, index);
    const known = new Set(
      [...references.map(({ path }) => path), ...unusedFields(data)].map((path) => formatPath(path)),
    );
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
  return `${fact}, which suggests a forgotten protocol. State the protocol of each entry`;
}

function renameOf({ data, path, name }: Use, [demand]: Demand[], kept: Choice["kept"]): Rename[] {
  const [first] = demand?.reached ?? [];
  const to = first && kept.get(first);
  if (to === undefined || to === name || !demand?.names.includes(to)) return [];
  return demand.reached.every((aliases) => kept.get(aliases) === to) ? [{ data, path, from: name, to }] : [];
}

/** Groups of aliases that must all keep the same name, because one reference reaches them all. */
interface SharedChoice {
  members: Aliases[];
  names: string[];
  /** Describes the last demand that ruled out a name, for the error message. */
  cause?: string;
}

/** The names that each group of aliases may still keep. */
class AllowedNames {
  readonly #choices = new Map<Aliases, SharedChoice>();

  namesFor(aliases: Aliases): string[] {
    return this.#choiceOf(aliases).names;
  }

  /**
   * Requires the `reached` groups to keep the same name, which must be in `allowed`. If no name would be left, this
   * changes nothing and returns the conflicting causes as text.
   */
  narrow(reached: Aliases[], allowed: string[], cause: string): string | undefined {
    const joined = [...new Set(reached.map((aliases) => this.#choiceOf(aliases)))];
    const [choice, ...others] = joined;
    if (!choice) return undefined;
    const earlier = joined.find((shared) => shared.cause)?.cause;
    const names = choice.names.filter(
      (name) => allowed.includes(name) && others.every((shared) => shared.names.includes(name)),
    );
    if (names.length === 0) return earlier ? `${earlier}; ${cause}` : cause;

    const isNarrower = joined.every((shared) => names.length < shared.names.length);
    choice.cause = isNarrower ? cause : earlier;
    choice.names = names;
    for (const member of others.flatMap(({ members }) => members)) {
      choice.members.push(member);
      this.#choices.set(member, choice);
    }
    return undefined;
  }

  #choiceOf(aliases: Aliases): SharedChoice {
    const choice = this.#choices.get(aliases) ?? { members: [aliases], names: aliases.names };
    this.#choices.set(aliases, choice);
    return choice;
  }
}

/**
 * Finds pod specs in kinds that portmend does not know, because a Service may select their pods along with the pods of
 * known kinds.
 */
function unknownPodKinds(resources: JsonMap[], podKinds: PodKind[]): PodKind[] {
  const found: PodKind[] = [];
  for (const data of resources.filter((resource) => !holdsPorts(resource, podKinds) && !("items" in resource))) {
    walk(data, (value, path) => {
      if (listAt(value, "containers").length === 0) return true;
      const dotted = path.map((step) => (typeof step === "number" ? "*" : step)).join(".");
      found.push({ group: groupOf(data) ?? "", kind: String(data.kind), path: dotted, partial: true });
      return true;
    });
  }
  return distinctBy(found, (kind) => JSON.stringify(kind));
}
