/** Decides which resources of an input are parsed, and which fields of each. Parsing less is what makes a run fast. */

import { groupBy, hasValue, type Json } from "../../base/data.ts";
import { memo } from "../../base/memo.ts";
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

/**
 * Whether any container has aliases. If so, `check` tries `aliases: merge` to choose its advice, and must parse
 * everything that the merge reads.
 */
export function hasAliases(resources: Resource[], podKinds: PodKind[]): boolean {
  return resources.some(({ data }) => portLists(data, podKinds).some((list) => aliasGroups(list).length > 0));
}

/** Reads deployed objects, with only the fields that decide what an apply does to their ports. */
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
  // Splitting `TCP,UDP` gives a port a new name, and finding the references to the old name needs whole resources.
  return hasValue(values, listsProtocols) ? read(podReferrers(podKinds)) : resources;
}

/**
 * Reads a document again as kustomize does if it has an unquoted name such as `name: no`. kubectl reads that name as a
 * boolean and refuses it, so in a working deploy kustomize must come later and read it as text. As a boolean, the name
 * would be recorded, copied and split as `false`.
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

/** The kinds that hold references, and Namespace, whose labels a namespace selector needs. */
const REFERRING_KINDS = [...kindNames(({ references }) => references), "Namespace"];

/**
 * Selects every resource that holds ports or refers to them, parsed whole. A CRD is large, so only its conversion
 * webhook is parsed.
 */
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

/** Selects what `wholeResources` does, and also the other kinds whose ports `check` validates. */
function checked(podKinds: PodKind[]): Selection {
  return wholeResources(
    podKinds,
    kindNames(({ validates }) => validates),
  );
}

/**
 * Selects the kinds that hold ports, and the kinds that refer to container ports. `restore` and `record` update
 * references only to the names of container ports, so they need no routes or webhooks.
 */
function podReferrers(podKinds: PodKind[]): Selection {
  return ofKinds([...portKindNames(podKinds), ...kindNames(({ refersAs }) => refersAs), "Namespace"]);
}

/** Whether the files that these resources came from may hold a resource of `kind`, parsed or not. */
export function mayHaveKind(resources: Resource[], kind: string): boolean {
  const asWord = new RegExp(`\\b${kind}\\b`);
  return [...new Set(resources.map(({ document }) => document.source))].some(({ text }) => asWord.test(text));
}

/**
 * Restore parses little more than port lists. This function parses whatever else is needed to find the references to
 * `ports`, which are numbers and names that the `owners` had. The result maps each resource to its fully parsed
 * version. A resource that is parsed here for the first time maps to itself.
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
  // A ServiceMonitor or a Route reaches its pods through a Service's selector, so Services must then be parsed whole.
  const needsServices = ["ServiceMonitor", "Route"].some((kind) => mayHaveKind(resources, kind));
  const whole = new Map<Resource, Resource>();
  for (const resource of resources) {
    const { data, document } = resource;
    const isSkimmed = document.whole !== document && holdsPorts(data, podKinds);
    const isNeeded =
      isSkimmed && (owners.has(resource) || hasPort(document.whole.text) || (needsServices && isService(data)));
    // A workload whose text has none of the ports can neither refer to them nor declare them, so the workload is left
    // out.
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

/** Selects the resources that hold ports, with only the fields that restore reads and the fields in `more`. */
function portsOnly(podKinds: PodKind[], more: string[] = []): Selection {
  const portKinds = portKindNames(podKinds);
  const metadata = ["name", "generateName", "namespace", "annotations"].map((key) => `metadata.${key}`);
  const common = ["apiVersion", "kind", ...metadata, ...more, "spec.ports"];
  const skims = memo<Skim>();
  function skimOf(kind: string, text: string): Skim {
    // Under kustomize, a patch in an overlay that runs later may select a resource by its labels.
    const labels = text.includes(KUSTOMIZE_ID) ? ["metadata.labels"] : [];
    return skims([kind, labels], () =>
      skimFor([...common, ...labels, ...podKinds.filter((podKind) => podKind.kind === kind).flatMap(pathsInPodSpec)]),
    );
  }
  return {
    ...ofKinds([...portKinds]),
    skim: (kind, text) => (portKinds.has(kind) && !text.includes(PREFIX) ? skimOf(kind, text) : undefined),
  };
}

function pathsInPodSpec({ path }: PodKind): string[] {
  return [
    `${path}.hostNetwork`,
    // A pod spec inside a list is identified by the name of its list item, so the list is parsed too.
    ...(path.includes(EACH) ? [path.slice(0, path.indexOf(EACH) + 1)] : []),
    ...["containers", "initContainers"].flatMap((list) => [`${path}.${list}.*.name`, `${path}.${list}.*.ports`]),
  ];
}

function isBooleanName(value: Json, key: string): boolean {
  return typeof value === "boolean" && ["name", "namespace", "targetPort", "appProtocol"].includes(key);
}

/** Whether a value has several protocols, such as `TCP,UDP`, alone or inside the text of an annotation. */
function listsProtocols(value: Json): boolean {
  return typeof value === "string" && /(?:tcp|udp|sctp)\s*[,/]\s*(?:tcp|udp|sctp)\b/i.test(value);
}

/** The Flux and Argo CD objects of a file. */
export function gitOpsResources(source: Source): Resource[] {
  const kinds = kindNames(({ gitOps }) => gitOps);
  return namesGitOpsGroup(source.text) ? readResources(source, { wants: (kind) => kinds.includes(kind) }) : [];
}
