/**
 * Port names where no known field holds them: in annotations, arguments, config files and unknown kinds. A word counts
 * only where something says that it is a port. What such a mention means is a guess, so it is never rewritten.
 */
import { get, isMap, type Json, type JsonMap, mapAt, type Path, textAt } from "../base/data.ts";
import { groupOf, isKind } from "../base/metadata.ts";
import { nameOf } from "../ports/entry.ts";
import { isService } from "../ports/kinds.ts";
import { podsBehind } from "./find.ts";
import { walk } from "./paths.ts";
import { asPattern, namesIn, type Reference } from "./reference.ts";
import { ALL_NAMESPACES } from "./selectors.ts";
import { entriesIn, exactly, podsOf, type Scope, type Targets } from "./targets.ts";
import { type Mention, mentionsInText, PORT_KEY, PORT_NAME_LABEL, relabeling } from "./wording.ts";

/** These groups declare ports of their own, or reach a pod only through a Service's port. */
const SERVICE_LEVEL =
  /^(?:(?:discovery|gateway\.networking|apiextensions)\.k8s\.io|networking\.istio\.io|route\.openshift\.io|traefik\.(?:io|containo\.us))$/;

/** Copies of the resource itself, and the annotations in which a load balancer is told of the Service's own ports. */
const NO_MENTIONS =
  /^(?:managedFields$|portmend\.dev\/|kubectl\.kubernetes\.io\/last-applied|service\.(?:beta\.)?kubernetes\.io\/)/;

/** Brackets are a regular expression's unless they hold a list. */
const PATTERN = /[*+?|]|^[^,"']*[[{][^,"']*$/;

/** Whether a resource that is not yet parsed could mention a port. A Secret's text is encoded. */
export function mayMentionPorts(kind: string, text: string): boolean {
  return kind === "Secret" || (kind !== "CustomResourceDefinition" && PORT_KEY.test(text));
}

/** This finds the known references again. */
export function mentionsOf(data: JsonMap, index: Targets): Reference[] {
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

/** With a number beside it, a name declares a port. */
function declaresPort(value: Json | undefined): boolean {
  return ["port", "containerPort", "number"].some((field) => get(value, field));
}

/** `ports: {web: {path: /}}` */
function keysThatNamePorts(map: JsonMap, path: Path): Mention[] {
  if (!PORT_KEY.test(String(path.at(-1)))) return [];
  const names = Object.keys(map).filter((name) => typeof map[name] !== "number" && !declaresPort(map[name]));
  return names.map((name) => ({ name }));
}

function isPortValue(path: Path, parent: JsonMap): boolean {
  const [key = "", above = ""] = path.filter((step) => typeof step === "string").reverse();
  if (PORT_KEY.test(key) || followsPortFlag(path, parent[key])) return true;
  // An environment variable, or a parameter in that form.
  if (key === "value" && PORT_KEY.test(textAt(parent, "name") ?? "")) return true;
  // `port: {name: web}` or `ports: {include: [web]}`
  return PORT_KEY.test(above) && !declaresPort(parent);
}

/** `args: [--port, web]` */
function followsPortFlag(path: Path, list: Json | undefined): boolean {
  const position = path.at(-1);
  const flag = typeof position === "number" ? (textAt(list, position - 1) ?? "") : "";
  return /^-[\w.-]+$/.test(flag) && PORT_KEY.test(flag);
}
