import type { Port } from "../../ports/port.ts";
import { usesAny } from "../check/uses.ts";
import type { Builds, BuiltList } from "./builds.ts";
import { faultCount } from "./builds.ts";
import type { Cure, Result } from "./cures.ts";
import { TODAY } from "./cures.ts";
import type { SourceEdit } from "./edits.ts";
import { draftsFor, fileOf } from "./edits.ts";
import type { Harm } from "./harm.ts";
import { harmsIn } from "./harm.ts";

export interface Proved {
  cure: Cure;
  edits: SourceEdit[];
  /** How far its lists are from their goals with those. */
  faults: number;
  /** The first edits that failed their proof. */
  refused: { edits: SourceEdit[]; reason: string } | undefined;
}

interface Progress extends Proved {
  /** What it wants tried next. */
  trial: SourceEdit[] | undefined;
}

/** Builds again every target that reads one of the `changed` files. */
export type Rebuild = (drafts: Map<string, string>, changed: Set<string>) => Promise<Builds>;

export async function prove(
  cures: Cure[],
  today: Builds,
  rebuild: Rebuild,
): Promise<{ proved: Proved[]; builds: Builds }> {
  const all = cures.map(
    (cure): Progress => ({
      cure,
      edits: [],
      faults: faultsIn(cure, TODAY),
      refused: undefined,
      trial: cure.trials.next().value ?? undefined,
    }),
  );
  const builds: Builds = new Map(today);
  const harms = new Map<string, Harm[]>();
  let drafts = new Map<string, string>();

  /** With the trials of `batch`, and what is already proved of the others. */
  async function build(batch: Set<Progress>): Promise<void> {
    const next = draftsFor(all.flatMap((one) => (batch.has(one) && one.trial) || one.edits));
    const changed = new Set([...drafts.keys(), ...next.keys()].filter((file) => drafts.get(file) !== next.get(file)));
    drafts = next;
    for (const [id, trial] of changed.size > 0 ? await rebuild(drafts, changed) : []) {
      const before = today.get(id);
      builds.set(id, trial);
      harms.set(id, before ? harmsIn(before, trial) : [{ lists: [], reason: `${id} was not built before` }]);
    }
  }

  /** For each harm, those of `batch` whose edits may have done it. */
  function blame(batch: Progress[]): { suspects: Progress[]; reason: string }[] {
    const owners = new Map(batch.flatMap((one) => one.cure.lists.map(({ id }): [string, Progress] => [id, one])));
    return [...harms].flatMap(([id, own]) =>
      own.map(({ lists, reason }) => {
        const uses = builds.get(id)?.target.uses;
        const named = new Set(lists.flatMap((list) => owners.get(list) ?? []));
        const touches = ({ trial, edits }: Progress): boolean =>
          uses !== undefined && usesAny(uses, new Set((trial ?? edits).map(fileOf)));
        return { suspects: named.size > 0 ? [...named] : batch.filter(touches), reason };
      }),
    );
  }

  function portsOf({ target, id, goal }: BuiltList): Port[] {
    // A lower layer that has nothing at risk is not built.
    return builds.get(target.id)?.lists.get(id)?.list.ports ?? goal;
  }

  function conclude(one: Progress, harm: string | undefined): void {
    const now = new Map(one.cure.lists.map((built) => [built, portsOf(built)]));
    const result: Result = { portsOf: (built) => now.get(built) ?? [] };
    const faults = faultsIn(one.cure, result);
    const isBetter = harm === undefined && faults < one.faults;
    const { trial = [] } = one;
    if (isBetter) Object.assign(one, { edits: trial, faults });
    else one.refused ??= { edits: trial, reason: harm ?? "it would not cure the list" };
    one.trial = one.faults > 0 ? (one.cure.trials.next(isBetter ? result : undefined).value ?? undefined) : undefined;
  }

  const queue = [all.filter(({ trial }) => trial)];
  for (const batch of queue) {
    if (batch.length === 0) continue;
    await build(new Set(batch));
    const blamed = blame(batch);
    const guilty = new Map(
      blamed.flatMap(({ suspects: [only, another], reason }): [Progress, string][] =>
        only && !another ? [[only, reason]] : [],
      ),
    );
    const unsure = new Set(blamed.flatMap(({ suspects }) => suspects).filter((one) => !guilty.has(one)));
    for (const one of batch) if (!unsure.has(one)) conclude(one, guilty.get(one));
    // Those that share the blame for a harm are tried again in two halves.
    const half = (parity: number): Progress[] => [...unsure].filter((_, i) => i % 2 === parity);
    queue.push([...batch.filter((one) => !unsure.has(one) && one.trial), ...half(0)], half(1));
  }

  // Edits that were proved in different batches must hold together too.
  for (;;) {
    await build(new Set());
    const blamed = blame(all.filter(({ edits }) => edits.length > 0)).filter(({ suspects }) => suspects.length > 0);
    if (blamed.length === 0) return { proved: all, builds };
    for (const { suspects, reason } of blamed) {
      for (const one of suspects.filter(({ edits }) => edits.length > 0)) {
        Object.assign(one, { edits: [], faults: faultsIn(one.cure, TODAY), refused: { edits: one.edits, reason } });
      }
    }
  }
}

function faultsIn({ faulty }: Cure, result: Result): number {
  return faulty.reduce((sum, built) => sum + faultCount(result.portsOf(built), built.goal), 0);
}
