/**
 * Finds mentions: port names outside the fields that portmend knows, such as in annotations, arguments, config files
 * and unknown kinds. A word counts only if the key or text around it says "port". A mention's meaning is a guess, so
 * portmend never rewrites a mention.
 */

import { get, isMap, type Json, type JsonMap, mapAt, type Path, textAt } from "../../base/data.ts";
import { walk } from "../../base/pattern.ts";
import { isService } from "../../kubernetes/kinds.ts";
import { groupOf, isKind } from "../../kubernetes/resource.ts";
import { ALL_NAMESPACES } from "../../kubernetes/selectors.ts";
import { nameOf } from "../ports/entry.ts";
import { podsBehind } from "../references/endpoints.ts";
import { asPattern, namesIn, type Reference } from "../references/reference.ts";
import { type Backends, entriesIn, exactly, podsOf, type Scope } from "../references/targets.ts";

/**
 * API groups that never mention a container port: their kinds declare their own ports, or reach a pod only through a
 * Service's port.
 */
const SERVICE_LEVEL =
  /^(?:(?:discovery|gateway\.networking|apiextensions)\.k8s\.io|networking\.istio\.io|route\.openshift\.io|traefik\.(?:io|containo\.us))$/;

/**
 * Keys to skip: those that hold a copy of the resource itself, and the load balancer annotations, which name the
 * Service's ports and not the pod's.
 */
const NO_MENTIONS =
  /^(?:managedFields$|portmend\.dev\/|kubectl\.kubernetes\.io\/last-applied|service\.(?:beta\.)?kubernetes\.io\/)/;

/** Matches a value that looks like a regular expression. Brackets count unless they hold a list, as in `["a", "b"]`. */
const PATTERN = /[*+?|]|^[^,"']*[[{][^,"']*$/;

/** Whether an unparsed resource could mention a port. A Secret always could, because base64 hides its text. */
export function mayMentionPorts(kind: string, text: string): boolean {
  return kind === "Secret" || (kind !== "CustomResourceDefinition" && PORT_KEY.test(text));
}

/**
 * Finds each place in a resource that may mention a port's name. The search does not skip known references, so the
 * caller must filter out the fields that `referencesOf` finds.
 */
export function mentionsOf(data: JsonMap, index: Backends): Reference[] {
  const isList = String(data.kind).endsWith("List") && "items" in data;
  if (isList || data.kind === "Ingress" || SERVICE_LEVEL.test(groupOf(data) ?? "")) return [];
  const ownPods = exactly(podsOf(data, index.podKinds));
  const ownNames = new Set(ownPods.sure.flatMap(entriesIn).map(nameOf));

  function scopeOf(name: string, path: Path): Scope {
    if (isService(data)) return podsBehind(data, index);
    const isAboutItself = ownNames.has(name) || (ownPods.sure.length > 0 && path.includes("annotations"));
    return isAboutItself ? ownPods : index.pods({}, ALL_NAMESPACES);
  }

  const references: Reference[] = [];
  walk(readable(data), (value, path, parent) => {
    if (NO_MENTIONS.test(String(path.at(-1)))) return false;
    for (const mention of mentionsAt(value, path, parent)) {
      references.push({ ...mention, path, scope: scopeOf(mention.name, path) });
    }
    return true;
  });
  return references;
}

function readable({ status: _, ...data }: JsonMap): JsonMap {
  if (!isKind(data, "", "Secret")) return data;
  const encoded = Object.entries(mapAt(data, "data"));
  const decoded = encoded.map(([key, value]) => [key, Buffer.from(String(value), "base64").toString()]);
  return { ...data, data: Object.fromEntries(decoded) };
}

function mentionsAt(value: Json, path: Path, parent: JsonMap): Mention[] {
  if (isMap(value)) return keysThatNamePorts(value, path);
  if (typeof value !== "string") return [];
  if (path.at(-1) === "regex" && JSON.stringify(parent).includes(PORT_NAME_LABEL)) {
    return [relabeling(value, /^drop$/i.test(textAt(parent, "action") ?? ""))];
  }
  if (!isPortValue(path, parent) || value.trim().includes("\n")) return mentionsInText(value);
  if (PATTERN.test(value)) return [{ name: value, pattern: asPattern(value) }];
  return namesIn(value).map((name) => ({ name }));
}

/** A mapping that has a port number declares a port, so a name in the mapping is not a mention. */
function declaresPort(value: Json | undefined): boolean {
  return ["port", "containerPort", "number"].some((field) => get(value, field));
}

/** Finds port names that are used as keys, as in `ports: {web: {path: /}}`. */
function keysThatNamePorts(map: JsonMap, path: Path): Mention[] {
  if (!PORT_KEY.test(String(path.at(-1)))) return [];
  const names = Object.keys(map).filter((name) => typeof map[name] !== "number" && !declaresPort(map[name]));
  return names.map((name) => ({ name }));
}

function isPortValue(path: Path, parent: JsonMap): boolean {
  const [key = "", above = ""] = path.filter((step) => typeof step === "string").reverse();
  if (PORT_KEY.test(key) || followsPortFlag(path, parent[key])) return true;
  // An environment variable, or any other `name` and `value` pair, such as `{name: METRICS_PORT, value: web}`.
  if (key === "value" && PORT_KEY.test(textAt(parent, "name") ?? "")) return true;
  // `port: {name: web}` or `ports: {include: [web]}`
  return PORT_KEY.test(above) && !declaresPort(parent);
}

/** Whether a list item follows a flag for a port, as in `args: [--port, web]`. */
function followsPortFlag(path: Path, list: Json | undefined): boolean {
  const position = path.at(-1);
  const flag = typeof position === "number" ? (textAt(list, position - 1) ?? "") : "";
  return /^-[\w.-]+$/.test(flag) && PORT_KEY.test(flag);
}

type Mention = Pick<Reference, "name" | "pattern">;

/** The first letters of unrelated words that end in "port", such as "transport" and "report". */
const OTHER_WORDS = "[Tt]rans|(?<![a-z])re|Re|[Ee]x|[Ii]m|[Ss]up|[Tt]ele";
/**
 * Matches "port" as a word in a key: `targetPort`, `metricsport`, `opaque-ports` or `PORT_NAME`, but not `transport` or
 * `portal`.
 */
const PORT_WORD = `(?:(?<!${OTHER_WORDS})ports?(?:name)?|Ports?|(?<![A-Z])PORTS?)(?![a-z])`;
const PORT_KEY = new RegExp(PORT_WORD);

/** A space alone may separate "port" from its value only in a flag, as in `--port web`. Elsewhere the text is prose. */
const NO_PROSE = String.raw`(?:(?<=--[\w.-]{1,40})|(?! +\w))`;
/** What may stand between "port" and its value: punctuation, and the word "name". */
const BETWEEN = String.raw`(?:[\s"'\\:=~\[(?@]|[._](?!\s)|(?<=\s)-\s|-?(?:[Nn]ames?|NAMES?)\b){1,40}`;
/** The value: one word, or a list of words that ends before the next key. */
const VALUES = String.raw`[a-z\d-]+(?:["']?(?:\s*[,|]\s*|\s+-\s+)["']?[a-z\d-]+(?![\w-]|["']?:))*`;
/** `--port=web`, `"ports": ["a", "b"]`, `%%port_web%%`, `ports[?(@.name=="web")]` or `ports.web` */
const PORT_IN_TEXT = new RegExp(String.raw`${PORT_WORD}${NO_PROSE}${BETWEEN}(?<!\n *)(${VALUES})(?![\w-]|:/)`, "g");

/** Prometheus and compatible agents select ports with a relabeling rule that has this label and a `regex`. */
const PORT_NAME_LABEL = "__meta_kubernetes_pod_container_port_name";

function mentionsInText(text: string): Mention[] {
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

/**
 * A relabeling rule as a mention. A `drop` rule scrapes the ports whose names do not match, so its pattern is inverted.
 */
function relabeling(regex: string, drops: boolean): Mention {
  const matches = asPattern(regex);
  return { name: regex, pattern: (name) => matches(name) !== drops };
}
