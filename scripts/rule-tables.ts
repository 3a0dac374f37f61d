import { RULE_GROUPS } from "../src/check/rules/catalogue.ts";
import { REMEDIES } from "../src/cluster/model/remedies.ts";
import { type Rule, severitiesInCheck } from "../src/kubernetes/findings/rule.ts";

const MARKER = "<!-- The rest is generated from the rules in src. -->\n";

function row(rule: Rule): string {
  const { id, severity, meaning } = rule;
  return `| \`${id}\` | ${severity.restore ?? ""} | ${severitiesInCheck(rule)} | ${meaning} |`;
}

function table([title, rules]: [string, Rule[]]): string {
  const head = ["| Id | In restore | In `check` | Means |", "|---|---|---|---|"];
  return ["", `### ${title}`, "", ...head, ...rules.map(row), ""].join("\n");
}

export function withRuleTables(page: string): string {
  return page.split(MARKER)[0] + MARKER + Object.entries(RULE_GROUPS).map(table).join("");
}

const REMEDIES_MARKER = "<!-- The rest is generated from src/cluster/model/remedies.ts. -->\n";

export function withRemedyTable(page: string): string {
  const rows = REMEDIES.map(
    ({ deployers, situations, steps }) =>
      `| ${deployers.join(", ")} | ${situations.join(", ")} | ${steps.replaceAll("|", "\\|")} |`,
  );
  const lines = ["", "| Deployer | Situation | Steps |", "|---|---|---|", ...rows, ""];
  return page.split(REMEDIES_MARKER)[0] + REMEDIES_MARKER + lines.join("\n");
}
