/** Which resources of an input are parsed, and how much of each. */

import { groupBy, hasValue, type Json } from "../../base/data.ts";
import { onDemand } from "../../base/memo.ts";
import { EACH } from "../../base/pattern.ts";
import {
  holdsPorts,
  isService,
  kindNames,
  namesGitOpsGroup,
  POD_KINDS,
  type PodKind,
  portKindNames,
} from "../../kubernetes/kinds.ts";
import { LIVE_FIELDS } from "../../kubernetes/managed-fields.ts";
import { type Resource, readResources, type Selection, withDocument } from "../../yaml/read/resources.ts";
import { type Skim, skimFor } from "../../yaml/read/skim.ts";
import type { Source } from "../../yaml/read/source.ts";
import { mayMentionPorts } from "../aliases/mentions.ts";
import { aliasGroups } from "../ports/aliases.ts";
import { portLists } from "../ports/lists.ts";
import { isNumber } from "../references/reference.ts";
import { PREFIX } from "./annotations.ts";
import { KUSTOMIZE_ID } from "./hosts.ts";
import type { Settings } from "./settings.ts";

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
  if (mode === "record") return read(podReferrers(podKinds));
  if (mode === "check") {
    const resources = read(checked(podKinds));
    return hasAliases(resources, podKinds) ? read(withMentions(checked(podKinds))) : resources;
  }
  const resources = read(portsOnly(podKinds));
  const values = [...resources.map(({ data }) => data), ...originals.map(({ entries }) => entries)];
  // A split renames a port, and to follow the references to it takes whole resources.
  return hasValue(values, listsProtocols) ? read(podReferrers(podKinds)) : resources;
}

/**
 * kubectl refuses a bare `name: no`, so a deploy that works has kustomize read it later, as text.
 * Read as a boolean, it would be recorded, copied and split as `false`.
 */
function withNamesAsText(resources: Resource[]): Resource[] {
  const documents = new Set(
    resources.filter(({ data }) => hasValue(data, isBooleanName)).map(({ document }) => document),
  );
  const reread = new Map(Array.from(documents, (document) => [document, document.readAs("kustomize")]));
  return resources.map((resource) => {
    const document = reread.get(resource.document);
    return document ? withDocument(resource, document) : resource;
  });
}

/** The kinds that references come from or depend on. */
const REFERRING_KINDS = [...kindNames(({ references }) => references), "Namespace"];

/** Every resource that bears on ports, parsed whole. Of a CRD, which is large, that is only its webhook. */
function wholeResources(podKinds: PodKind[], more: string[] = []): Selection {
  const { wants } = ofKinds([...portKindNames(podKinds), ...REFERRING_KINDS, ...more]);
  const webhook = skimFor(["apiVersion", "kind", "metadata", "spec.conversion"]);
  const isDefinition = (kind: string): boolean => kind === "CustomResourceDefinition";
  return {
    wants: (kind, text) =>
      isDefinition(kind) ? text.includes("clientConfig") || text.includes(PREFIX) : wants(kind, text),
    skim: (kind) => (isDefinition(kind) ? webhook : undefined),
  };
}

/** Those, and the other kinds whose ports `check` validates. */
function checked(podKinds: PodKind[]): Selection {
  return wholeResources(
    podKinds,
    kindNames(({ validates }) => validates),
  );
}

/** What restore and record follow by name are container ports, so they need not parse routes and webhooks. */
function podReferrers(podKinds: PodKind[]): Selection {
  return ofKinds([...portKindNames(podKinds), ...kindNames(({ refersAs }) => refersAs), "Namespace"]);
}

/** Whether the files of these resources may hold one of that kind, parsed or not. */
export function mayHaveKind(resources: Resource[], kind: string): boolean {
  const asWord = new RegExp(`\\b${kind}\\b`);
  return [...new Set(resources.map(({ document }) => document.source))].some(({ text }) => asWord.test(text));
}

/**
 * Restore parses little more than port lists. This gives the rest of what it takes to find the references to some
 * numbers and names of `owners`: each resource as it was read, or else a new one, mapped to the same resource parsed whole.
 */
export function withReferrers(
  resources: Resource[],
  { podKinds, mode }: Settings,
  ports: string[],
  owners: Set<Resource>,
): Map<Resource, Resource> {
  const wanted = new Set(ports);
  const words = ports.every(isNumber) ? /\d+/g : /\w[\w-]*/g;
  const hasPort = (text: string): boolean => text.match(words)?.some((word) => wanted.has(word)) ?? false;
  const bySource = groupBy(resources, ({ document }) => document.source);
  // These reach their pods through the selector of a Service.
  const needsServices = ["ServiceMonitor", "Route"].some((kind) => mayHaveKind(resources, kind));
  const whole = new Map<Resource, Resource>();
  for (const resource of resources) {
    const { data, document } = resource;
    const isSkimmed = document.whole !== document && holdsPorts(data, podKinds);
    const isNeeded =
      isSkimmed && (owners.has(resource) || hasPort(document.whole.text) || (needsServices && isService(data)));
    // A workload whose text lacks the ports neither refers to them nor declares them, so it is left out.
    if (isNeeded) whole.set(resource, withDocument(resource, document.whole));
    else if (!isSkimmed || isService(data)) whole.set(resource, resource);
  }
  if (mode === "check") return whole;

  const portKinds = portKindNames(podKinds);
  const { wants, skim } = wholeResources(podKinds);
  const others = { wants: (kind: string, text: string) => !portKinds.has(kind) && wants(kind, text), skim };
  const position = ({ document, root }: Resource): string => `${document.start} ${root.join()}`;
  for (const [source, read] of bySource) {
    const positions = new Set(read.map(position));
    for (const resource of readResources(source, others)) {
      if (!positions.has(position(resource)) && !holdsPorts(resource.data, podKinds)) whole.set(resource, resource);
    }
  }
  return whole;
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
  const paths = [
    "apiVersion",
    "kind",
    ...metadata,
    ...more,
    "spec.ports",
    ...podKinds.map(({ path }) => `${path}.hostNetwork`),
    // A pod spec in a list is known by its item's name.
    ...podKinds.filter(({ path }) => path.includes(EACH)).map(({ path }) => path.slice(0, path.indexOf(EACH) + 1)),
    ...containers.flatMap((path) => [`${path}.*.name`, `${path}.*.ports`]),
  ];
  const skim = skimFor(paths);
  // Under kustomize, a patch in a higher layer may select a resource by its labels.
  const withLabels = onDemand(() => skimFor([...paths, "metadata.labels"]));
  const skimOf = (text: string): Skim => (text.includes(KUSTOMIZE_ID) ? withLabels() : skim);
  return {
    ...ofKinds([...portKinds]),
    skim: (kind, text) => (portKinds.has(kind) && !text.includes(PREFIX) ? skimOf(text) : undefined),
  };
}

function isBooleanName(value: Json, key: string): boolean {
  return typeof value === "boolean" && ["name", "namespace", "targetPort", "appProtocol"].includes(key);
}

/** Such as `TCP,UDP`, alone or in the text of an annotation. */
function listsProtocols(value: Json): boolean {
  return typeof value === "string" && /(?:tcp|udp|sctp)\s*[,/]\s*(?:tcp|udp|sctp)\b/i.test(value);
}

/** The Flux and Argo CD objects of a file. */
export function gitOpsResources(source: Source): Resource[] {
  const kinds = kindNames(({ gitOps }) => gitOps);
  return namesGitOpsGroup(source.text) ? readResources(source, { wants: (kind) => kinds.includes(kind) }) : [];
}
