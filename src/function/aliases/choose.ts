/** Chooses the name that each set of aliases keeps, so that every mention in the input still reaches its port. */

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
  const allowed = new AllowedNames();
  const obstacles = new Map<Aliases, string>();

  function meet({ reached, names, reason }: Demand, who: string): void {
    const clash = allowed.narrow(reached, names, `${who} needs the name ${names.join(" or ")}, as it ${reason}`);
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
  const kept = new Map(mergeable.map((aliases) => [aliases, allowed.namesFor(aliases)[0]]));
  const renames = uses.flatMap((use) => (use.pattern ? [] : renameOf(use, demandsOn(use), kept)));
  return { kept, obstacles, renames };
}

/** Every reference and mention that may be about these aliases. */
function usesOf(all: Aliases[], resources: JsonMap[], readOnly: Set<JsonMap>, podKinds: PodKind[]): Use[] {
  const index = indexBackends(resources, [...podKinds, ...unknownPodKinds(resources, podKinds)]);
  const names = new Set(all.flatMap((aliases) => aliases.names));
  function mayReach({ name, pattern, protocol = "TCP", scope }: Reference): boolean {
    // A number on another protocol hints at a forgotten one, unless it is a wide rule such as a policy's for DNS.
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
  return `${fact}, so a protocol looks forgotten. State the protocol that each entry serves`;
}

function renameOf({ data, path, name }: Use, [demand]: Demand[], kept: Choice["kept"]): Rename[] {
  const [first] = demand?.reached ?? [];
  const to = first && kept.get(first);
  if (to === undefined || to === name || !demand?.names.includes(to)) return [];
  return demand.reached.every((aliases) => kept.get(aliases) === to) ? [{ data, path, from: name, to }] : [];
}

/** Sets of aliases that must keep the same name, because one reference reaches them all. */
interface SharedChoice {
  members: Aliases[];
  names: string[];
  /** What last ruled a name out. */
  cause?: string;
}

/** The names that each set of aliases may still keep. */
class AllowedNames {
  readonly #choices = new Map<Aliases, SharedChoice>();

  namesFor(aliases: Aliases): string[] {
    return this.#choiceOf(aliases).names;
  }

  /** Ties these sets to one name out of `allowed`. If no name is left, it changes nothing and returns the reasons. */
  narrow(reached: Aliases[], allowed: string[], cause: string): string | undefined {
    const joined = [...new Set(reached.map((aliases) => this.#choiceOf(aliases)))];
    const [choice, ...others] = joined;
    if (!choice) return undefined;
    const earlier = joined.find((one) => one.cause)?.cause;
    const names = choice.names.filter(
      (name) => allowed.includes(name) && others.every((one) => one.names.includes(name)),
    );
    if (names.length === 0) return earlier ? `${earlier}; ${cause}` : cause;

    const isNarrower = joined.every((one) => names.length < one.names.length);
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

/** The pod specs of kinds that portmend does not know. A Service may select those pods along with known ones. */
function unknownPodKinds(resources: JsonMap[], podKinds: PodKind[]): PodKind[] {
  const found: PodKind[] = [];
  for (const data of resources.filter((one) => !holdsPorts(one, podKinds) && !("items" in one))) {
    walk(data, (value, path) => {
      if (listAt(value, "containers").length === 0) return true;
      const dotted = path.map((step) => (typeof step === "number" ? "*" : step)).join(".");
      found.push({ group: groupOf(data) ?? "", kind: String(data.kind), path: dotted, partial: true });
      return true;
    });
  }
  return distinctBy(found, (kind) => JSON.stringify(kind));
}
