/** A merge by number writes a patch onto the first entry with that number, whichever one the patch meant. */
import { groupBy } from "../base/data.ts";
import type { Finding } from "../findings/finding.ts";
import { describe, howToRemove, withRolloutAdvice } from "./describe.ts";
import { areTwins, differingFields, keyOf, nameOf, numberOf, withFieldsOf } from "./entry.ts";
import { namesOf, type Port, pathOf } from "./port.ts";
import { missing, type Work } from "./work.ts";

/** A port that is no original, and has the key of one that is. */
interface Overwrite {
  copy: Port;
  /** The port that the patch was meant for. */
  meant: Port;
  meantOriginal: Port;
}

export function undoOverwrites(work: Work): Finding[] {
  const { ports, pairs } = work;
  const findings: Finding[] = [];
  const pairsByKey = groupBy(pairs, ([port]) => keyOf(port.entry));
  const missingByNumber = groupBy(missing(work), ({ entry }) => numberOf(entry));
  // Every name that the list has had, which spares a long list most of the searches.
  const names = namesOf(ports);
  const isElsewhere = (name: string | undefined, copy: Port): boolean =>
    name !== undefined && names.has(name) && ports.some((port) => port !== copy && nameOf(port.entry) === name);

  for (const copy of ports.filter((port) => !pairs.has(port))) {
    const sharers = pairsByKey.get(keyOf(copy.entry));
    if (!sharers) continue;
    const [meant, meantOriginal] = sharers.find(([port]) => nameOf(port.entry) === nameOf(copy.entry)) ?? sharers[0];
    const overwrite = { copy, meant, meantOriginal };
    const candidates: Port[] = missingByNumber.get(numberOf(copy.entry)) ?? [];
    const victim = candidates.find((one) => !isElsewhere(nameOf(one.entry), copy) && isVictim(one, overwrite, work));
    if (!victim) continue;

    findings.push(putBothRight(victim, overwrite));
    names.add(nameOf(victim.entry) ?? "");
    pairs.set(copy, victim);
    candidates.splice(candidates.indexOf(victim), 1);
  }
  return findings;
}

function isVictim(original: Port, { copy, meant, meantOriginal }: Overwrite, { ports, originals }: Work): boolean {
  const name = nameOf(copy.entry);
  if (name === nameOf(meant.entry)) return true;
  if (!areTwins(original.entry, copy.entry)) return false;
  if (name === nameOf(original.entry)) return true;
  return ports.indexOf(copy) < ports.indexOf(meant) && originals.indexOf(original) < originals.indexOf(meantOriginal);
}

/** The patch set the fields that the copy has from neither original. */
function putBothRight(victim: Port, { copy, meant, meantOriginal }: Overwrite): Finding {
  const news = differingFields(copy.entry, meantOriginal.entry).filter((field) => field in copy.entry);
  const patched = differingFields(copy.entry, victim.entry).filter((field) => news.includes(field));
  meant.entry = withFieldsOf(meant.entry, copy.entry, patched);
  copy.entry = victim.entry;
  return {
    rule: "overwritten-port",
    message: `${describe(victim.entry)} was overwritten by ${describe(meant.entry)}`,
    repair: "put both right",
    remedy: withRolloutAdvice(howToRemove(victim.entry), victim.entry, [meant.entry]),
    path: pathOf(copy),
  };
}
