/** Which findings an edit of the user's files can cure. */
import { get, isMap, listAt } from "../../base/data.ts";
import type { RuleId } from "../../findings/catalogue.ts";
import type { Finding } from "../../findings/finding.ts";
import { remedyOf } from "../../findings/finding.ts";
import type { Inventory } from "../../inventory/inventory.ts";
import { isAppliedServerSide } from "../../krm/apply-with.ts";
import type { Entry } from "../../ports/entry.ts";
import { hasNumber, keyOf, protocolsOf, respelled } from "../../ports/entry.ts";

const DAMAGE: RuleId[] = [
  "lost-port",
  "lost-field",
  "overwritten-port",
  "repeated-entry",
  "renumbered-port",
  "ignored-patch",
  "fragile-twin",
];

const SPELLING: RuleId[] = ["protocol", "field-type", "name-syntax"];

export function isCurable({ rule, resource, path = [], entry }: Finding, { settings }: Inventory): boolean {
  if (!resource) return false;
  if (SPELLING.includes(rule)) {
    const faulty = get(resource.data, ...path.slice(0, -1));
    const isEntry = isMap(faulty) && path.at(-3) === "ports" && hasNumber(faulty);
    return isEntry && misspeltFields(faulty).includes(String(path.at(-1)));
  }
  const list = listAt(resource.data, ...path.slice(0, path.indexOf("ports") + 1)).filter(isMap);
  const isAlias = entry !== undefined && list.some((other) => keyOf(other) === keyOf(entry));
  // Server-side apply would reject the list with its alias back.
  if (rule === "lost-port" && isAlias && isAppliedServerSide(resource.data, settings)) return false;
  return DAMAGE.includes(rule);
}

/** The fields that normalizing writes another way. */
export function misspeltFields(entry: Entry): string[] {
  const spelt = respelled(entry);
  return Object.keys(entry).filter(
    (field) => spelt[field] !== entry[field] || (field === "protocol" && protocolsOf(entry).length > 1),
  );
}

export function withFixAdvice(findings: Finding[], inventory: Inventory): Finding[] {
  return findings.map((finding) =>
    isCurable(finding, inventory)
      ? { ...finding, remedy: `${remedyOf(finding)}. \`portmend check --fix\` can cure it` }
      : finding,
  );
}
