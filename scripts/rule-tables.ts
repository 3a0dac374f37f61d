import type { Rule } from "../src/findings/rule.ts";
import { RULE_GROUPS } from "../src/rules/catalogue.ts";

const MARKER = "<!-- The rest is generated from the rules in src. -->\n";

function row({ id, severity, meaning, remedy }: Rule): string {
  const inCheck = [
    severity.check,
    severity.serverSide && `${severity.serverSide} if applied server-side`,
    severity.fix && `${severity.fix} under \`--fix\``,
  ];
  return `| \`${id}\` | ${severity.restore ?? ""} | ${inCheck.filter(Boolean).join("; ")} | ${meaning} | ${remedy} |`;
}

function table([title, rules]: [string, Rule[]]): string {
  const head = ["| Id | In restore | In `check` | Means | What to do |", "|---|---|---|---|---|"];
  return ["", `### ${title}`, "", ...head, ...rules.map(row), ""].join("\n");
}

export function withRuleTables(page: string): string {
  return page.split(MARKER)[0] + MARKER + Object.entries(RULE_GROUPS).map(table).join("");
}
