import { DAMAGE_RULES } from "../src/findings/damage-rules.ts";
import { INPUT_RULES } from "../src/findings/input-rules.ts";
import type { Rule } from "../src/findings/rule.ts";
import { VALIDITY_RULES } from "../src/findings/validity-rules.ts";

const MARKER = "<!-- The rest is generated from src/findings. -->\n";

function row([id, { severity, meaning, remedy }]: [string, Rule]): string {
  const inCheck = [
    severity.check,
    severity.serverSide && `${severity.serverSide} if applied server-side`,
    severity.fix && `${severity.fix} under \`--fix\``,
  ];
  return `| \`${id}\` | ${severity.restore ?? ""} | ${inCheck.filter(Boolean).join("; ")} | ${meaning} | ${remedy} |`;
}

function table([title, rules]: [string, Record<string, Rule>]): string {
  const head = ["| Id | In restore | In `check` | Means | What to do |", "|---|---|---|---|---|"];
  return ["", `### ${title}`, "", ...head, ...Object.entries(rules).map(row), ""].join("\n");
}

export function withRuleTables(page: string): string {
  const groups = { Damage: DAMAGE_RULES, Validity: VALIDITY_RULES, "Input and config": INPUT_RULES };
  return page.split(MARKER)[0] + MARKER + Object.entries(groups).map(table).join("");
}
