/** Every rule, by its public id. The tables of docs/rules.md are generated from these records. */
import { DAMAGE_RULES } from "./damage-rules.ts";
import { INPUT_RULES } from "./input-rules.ts";
import type { Rule } from "./rule.ts";
import { VALIDITY_RULES } from "./validity-rules.ts";

export type RuleId = keyof typeof DAMAGE_RULES | keyof typeof VALIDITY_RULES | keyof typeof INPUT_RULES;

export const RULES: Record<RuleId, Rule> = { ...DAMAGE_RULES, ...VALIDITY_RULES, ...INPUT_RULES };

export function isRuleId(word: string): word is RuleId {
  return Object.hasOwn(RULES, word);
}

export const RULE_IDS: RuleId[] = Object.keys(RULES).filter(isRuleId);
