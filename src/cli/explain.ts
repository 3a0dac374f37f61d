/** `portmend explain` */

import { InputError } from "../base/errors.ts";
import { shortened } from "../base/text.ts";
import { RULE_IDS, RULES } from "../check/rules/catalogue.ts";
import { severitiesInCheck } from "../kubernetes/findings/rule.ts";
import type { Invocation } from "./arguments.ts";
import type { Reply } from "./reply.ts";
import { wrapped } from "./report/text.ts";

const WIDTH = 80;

export function explainCommand({ paths: [id, another] }: Invocation): Reply {
  if (id === undefined) return { stdout: RULE_IDS.map((ruleId) => `${ruleId}\n`).join(""), stderr: "", code: 0 };
  const rule = RULES.find((candidate) => candidate.id === id);
  if (another !== undefined) throw new InputError("explain takes one rule; see portmend explain --help");
  if (!rule) throw new InputError(`there is no rule ${shortened(id)}; \`portmend explain\` lists them all`);
  const { severity, meaning, explanation, remedy, example } = rule;
  const paragraph = (text: string): string => wrapped(text, WIDTH, WIDTH).join("\n");
  const files = Object.entries(example.files).map(([name, text]) => `# ${name}\n${text}`);
  const severities = [
    severity.check && `In check: ${severitiesInCheck(rule)}.`,
    severity.restore && `In restore and build: ${severity.restore}.`,
  ];
  const sections = [
    paragraph(`${id}: ${meaning}.`),
    paragraph(explanation),
    paragraph(severities.filter(Boolean).join(" ")),
    `Example\n${[...files, example.command.replace(/^/gm, "$$ ")].join("\n").replace(/^(?=.)/gm, "  ")}`,
    paragraph(`What to do: ${remedy}.${rule.fix ? " `portmend check --fix` can often make the edit." : ""}`),
  ];
  return { stdout: `${sections.join("\n\n")}\n`, stderr: "", code: 0 };
}
