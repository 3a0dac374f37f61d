/** Which resources of an input are parsed, and how much of each. */
import { isMap, type Json } from "../base/data.ts";
import { PREFIX } from "../krm/annotations.ts";
import { LIVE_FIELDS } from "../krm/live.ts";
import type { Settings } from "../krm/settings.ts";
import { type Resource, readResources, type Selection, withPiece } from "../manifests/resources.ts";
import { skimFor } from "../manifests/skim.ts";
import type { Source } from "../manifests/source.ts";
import { aliasGroups } from "../ports/aliases.ts";
import { POD_KINDS, type PodKind, portKindNames } from "../ports/kinds.ts";
import { portLists } from "../ports/lists.ts";
import { OTHER_KINDS } from "../ports/other-kinds.ts";
import { REFERRING_KINDS } from "../references/find.ts";
import { mayMentionPorts } from "../references/mentions.ts";

export function resourcesOf(sources: Source[], settings: Settings): Resource[] {
  const resources = readEnough(sources, settings);
  return settings.mode === "check" ? resources : withNamesAsText(resources);
}

/** To advise on aliases `check` tries the merge, so it must then read all that the merge would. */
export function hasAliases(resources: Resource[], podKinds: PodKind[]): boolean {
  return resources.some(({ data }) => portLists(data, podKinds).some((list) => aliasGroups(list).length > 0));
}

/** What is deployed, with no more of each object than an apply of its ports depends on. */
export function deployedResourcesOf(sources: Source[]): Resource[] {
  const metadata = [...LIVE_FIELDS, "labels", "managedFields"].map((key) => `metadata.${key}`);
  const selection = portsOnly(POD_KINDS, [...metadata, "spec.type", "spec.allocateLoadBalancerNodePorts"]);
  return sources.flatMap((source) => readResources(source, selection));
}

function readEnough(sources: Source[], { podKinds, mode, aliases, originals }: Settings): Resource[] {
  const read = (selection: Selection): Resource[] => sources.flatMap((source) => readResources(source, selection));
  if (aliases === "merge") return read(withMentions(checked(podKinds)));
  if (mode === "record") return read(wholeResources(podKinds));
  if (mode === "check") {
    const resources = read(checked(podKinds));
    return hasAliases(resources, podKinds) ? read(withMentions(checked(podKinds))) : resources;
  }
  const resources = read(portsOnly(podKinds));
  const values = [...resources.map(({ data }) => data), ...originals.map(({ entries }) => entries)];
  // A split renames a port, and to follow the references to it takes whole resources.
  return hasValue(values, listsProtocols) ? read(wholeResources(podKinds)) : resources;
}

/**
 * kubectl refuses a bare `name: no`, so a deploy that works has kustomize read it later, as text.
 * Read as a boolean, it would be recorded, copied and split as `false`.
 */
function withNamesAsText(resources: Resource[]): Resource[] {
  const pieces = new Set(resources.filter(({ data }) => hasValue(data, isBooleanName)).map(({ piece }) => piece));
  const reread = new Map(Array.from(pieces, (piece) => [piece, piece.readAs("kustomize")]));
  return resources.map((resource) => {
    const piece = reread.get(resource.piece);
    return piece ? withPiece(resource, piece) : resource;
  });
}

/** Every resource that bears on ports, parsed whole. */
function wholeResources(podKinds: PodKind[]): Selection {
  return ofKinds([...portKindNames(podKinds), ...REFERRING_KINDS]);
}

/** Those, and the other kinds whose ports `check` judges. Of a CRD, which is large, that is only its webhook. */
function checked(podKinds: PodKind[]): Selection {
  const { wants } = ofKinds([...portKindNames(podKinds), ...REFERRING_KINDS, ...OTHER_KINDS.map(({ kind }) => kind)]);
  const webhook = skimFor(["apiVersion", "kind", "metadata", "spec.conversion"]);
  const isDefinition = (kind: string): boolean => kind === "CustomResourceDefinition";
  return {
    wants: (kind, text) =>
      isDefinition(kind) ? text.includes("clientConfig") || text.includes(PREFIX) : wants(kind, text),
    skim: (kind) => (isDefinition(kind) ? webhook : undefined),
  };
}

function withMentions(selection: Selection): Selection {
  return { ...selection, wants: (kind, text) => selection.wants(kind, text) || mayMentionPorts(kind, text) };
}

function ofKinds(kinds: string[]): Selection {
  const wanted = new Set([...kinds, "Kptfile"]);
  return { wants: (kind, text) => wanted.has(kind) || text.includes(PREFIX) };
}

/** The resources that hold ports, with no more of each than restore reads. */
function portsOnly(podKinds: PodKind[], more: string[] = []): Selection {
  const portKinds = portKindNames(podKinds);
  const metadata = ["name", "generateName", "namespace", "annotations"].map((key) => `metadata.${key}`);
  const containers = podKinds.flatMap(({ path }) => [`${path}.containers`, `${path}.initContainers`]);
  const skim = skimFor([
    "apiVersion",
    "kind",
    ...metadata,
    ...more,
    "spec.ports",
    ...podKinds.map(({ path }) => `${path}.hostNetwork`),
    ...containers.flatMap((path) => [`${path}.name`, `${path}.ports`]),
  ]);
  return {
    ...ofKinds([...portKinds]),
    skim: (kind, text) => (portKinds.has(kind) && !text.includes(PREFIX) ? skim : undefined),
  };
}

function isBooleanName(value: Json, key: string): boolean {
  return typeof value === "boolean" && ["name", "namespace", "targetPort", "appProtocol"].includes(key);
}

/** Such as `TCP,UDP`, alone or in the text of an annotation. */
function listsProtocols(value: Json): boolean {
  return typeof value === "string" && /(?:tcp|udp|sctp)\s*[,/]\s*(?:tcp|udp|sctp)\b/i.test(value);
}

function hasValue(data: Json, test: (value: Json, key: string) => boolean, key = ""): boolean {
  if (Array.isArray(data)) return data.some((item) => hasValue(item, test));
  if (isMap(data)) return Object.keys(data).some((key) => hasValue(data[key] ?? null, test, key));
  return test(data, key);
}
