/** Says what client-side apply would make of a list, and which entry of the manifest is the cause. */
import type { Path } from "../../base/data.ts";
import { isDefault, withDefaults } from "../../merges/api-server.ts";
import { type Apply, applyClientSide, finderIn, type Outcome, wrongNumbers } from "../../merges/apply.ts";
import { type Entry, numberOf } from "../../ports/entry.ts";
import { notation } from "../../ports/notation.ts";
import { pathOf } from "../../ports/port.ts";

/** Of a longer list, a message shows only the first numbers that go wrong. */
const MOST_SHOWN = 12;

export function describeDamage(apply: Apply): { message: string; path: Path } {
  const { manifest, live } = apply;
  const outcome = applyClientSide(apply);
  const result = outcome.entries ?? live;
  const wrong = wrongNumbers(result, apply);
  // A rejected change may have no wrong number, and is then about them all.
  const isWrong = (entry: Entry): boolean => wrong.size === 0 || wrong.has(numberOf(entry));

  const isLong = manifest.length > MOST_SHOWN;
  const numbers = [...new Set([...manifest, ...live].filter(isWrong).map(numberOf))].slice(0, MOST_SHOWN);
  const more = wrong.size > numbers.length ? " (more go wrong)" : "";
  const scope = isLong ? ` on ${numbers.join(", ")}${more}` : "";

  function listed(entries: Entry[]): string {
    const shown = isLong ? entries.filter((entry) => numbers.includes(numberOf(entry))) : entries;
    return shown.map((entry) => notation(withoutDefaults(entry, apply))).join(" ") || "no ports";
  }

  return {
    message: `client-side apply would ${verbFor(outcome)} ${listed(result)}${scope}, where the manifest has ${listed(manifest)}`,
    path: changedEntry(apply, isWrong),
  };
}

function verbFor({ entries, refusal }: Outcome): string {
  if (!refusal) return "leave";
  return `be rejected ("${refusal}"), ${entries ? "for making" : "and leave"}`;
}

/** Only a nodePort that a manifest states is worth showing. */
function withoutDefaults(entry: Entry, { list, earlier, manifest }: Apply): Entry {
  const stored = withDefaults(entry);
  const isShown = (field: string): boolean =>
    field === "nodePort"
      ? [...earlier, ...manifest].some(({ nodePort }) => nodePort === entry.nodePort)
      : !isDefault(stored, field, list);
  return Object.fromEntries(Object.entries(stored).filter(([field]) => isShown(field)));
}

/** The entry that is new or edited on a number that goes wrong, or else the twin of one that was taken out. */
function changedEntry({ list, earlier }: Apply, isWrong: (entry: Entry) => boolean): Path {
  const affected = list.ports.filter(({ entry }) => isWrong(entry));
  const findEarlier = finderIn(earlier);
  const port = affected.find(({ entry }) => !findEarlier(entry)) ?? affected[0];
  return port ? pathOf(port) : [];
}
