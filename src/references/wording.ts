/** How keys and free text say that a word is a port. */
import { asPattern, namesIn, type Reference } from "./reference.ts";

export type Mention = Pick<Reference, "name" | "pattern">;

/** What makes another word of `port`. */
const OTHER_WORDS = "[Tt]rans|(?<![a-z])re|Re|[Ee]x|[Ii]m|[Ss]up|[Tt]ele";
/** `port` as a word of a key: `targetPort`, `metricsport`, `opaque-ports` or `PORT_NAME`, but not `transport` or `portal`. */
const PORT_WORD = `(?:(?<!${OTHER_WORDS})ports?(?:name)?|Ports?|(?<![A-Z])PORTS?)(?![a-z])`;
export const PORT_KEY = new RegExp(PORT_WORD);

/** Only after a flag does a bare space lead to a value. */
const NO_PROSE = String.raw`(?:(?<=--[\w.-]{1,40})|(?! +\w))`;
/** Punctuation, and the word `name`. */
const BETWEEN = String.raw`(?:[\s"'\\:=~\[(?@]|[._](?!\s)|(?<=\s)-\s|-?(?:[Nn]ames?|NAMES?)\b){1,40}`;
/** One word, or a list of them up to the next key. */
const VALUES = String.raw`[a-z\d-]+(?:["']?(?:\s*[,|]\s*|\s+-\s+)["']?[a-z\d-]+(?![\w-]|["']?:))*`;
/** `--port=web`, `"ports": ["a", "b"]`, `%%port_web%%`, `ports[?(@.name=="web")]` or `ports.web` */
const PORT_IN_TEXT = new RegExp(String.raw`${PORT_WORD}${NO_PROSE}${BETWEEN}(?<!\n *)(${VALUES})(?![\w-]|:/)`, "g");

/** Prometheus, and the agents that copy it, pick ports with a rule that holds this label and a `regex`. */
export const PORT_NAME_LABEL = "__meta_kubernetes_pod_container_port_name";

export function mentionsInText(text: string): Mention[] {
  const names = Array.from(text.matchAll(PORT_IN_TEXT), ([, values = ""]) => namesIn(values)).flat();
  return [...names.map((name) => ({ name })), ...relabelingsInText(text)];
}

function relabelingsInText(text: string): Mention[] {
  if (!text.includes(PORT_NAME_LABEL)) return [];
  const rules = text.split(/- +(?=\w+:)|\{\s/).filter((rule) => rule.includes(PORT_NAME_LABEL));
  return rules.flatMap((rule) => {
    const [, , regex] = /regex"?\s*[:=]\s*(["']?)([^\s"']+)\1/.exec(rule) ?? [];
    return regex ? [relabeling(regex, /action\W+drop\b/i.test(rule))] : [];
  });
}

/** A rule that drops what it matches needs the names that it does not match. */
export function relabeling(regex: string, drops: boolean): Mention {
  const matches = asPattern(regex);
  return { name: regex, pattern: (name) => matches(name) !== drops };
}
