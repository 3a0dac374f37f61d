/** What `check --live` says of its search: how many objects it found, and where. */

import { distinctBy, groupBy, type JsonMap } from "../../base/data.ts";
import type { Finding } from "../../kubernetes/findings/finding.ts";
import { resourceId, statedNamespace } from "../../kubernetes/resource.ts";
import type { Resource } from "../../yaml/read/resources.ts";
import type { KubeContext } from "../kubectl.ts";
import { deployedLists } from "../model/deployed.ts";
import { NOTHING_LIVE } from "./nothing-live.ts";

/** The search for one manifest's live object. */
export interface LiveLookup {
  id: string;
  context: string | undefined;
  namespace: string;
  /** False if nothing states the namespace, so that kubectl used its default. */
  isStated: boolean;
  hasPorts: boolean;
  isFound: boolean;
}

/** The caller must already have put the namespace of `-n` into `manifests`. */
export function lookupsOf(manifests: JsonMap[], live: Resource[], context: KubeContext): LiveLookup[] {
  const ids = new Set(live.map(({ data }) => resourceId(data)));
  // In a pod, kubectl's default namespace is the pod's, and only the objects that kubectl found reveal its name.
  const asked = new Set(manifests.map(statedNamespace));
  const unasked = live.map(({ data }) => statedNamespace(data)).find((namespace) => !asked.has(namespace));
  return manifests.map((data) => {
    const stated = statedNamespace(data) ?? context.namespace;
    const namespace = stated ?? unasked ?? "default";
    const id = resourceId(data, namespace);
    const hasPorts = deployedLists(data).some(({ ports }) => ports.length > 0);
    return { id, context: context.name, namespace, isStated: stated !== undefined, hasPorts, isFound: ids.has(id) };
  });
}

export function nothingLive(lookups: LiveLookup[]): Finding[] {
  const withPorts = lookups.filter(({ hasPorts }) => hasPorts);
  if (withPorts.length === 0 || withPorts.some(({ isFound }) => isFound)) return [];
  const message = `none of the input's port lists is live in ${placesOf(withPorts)}`;
  if (withPorts.some(({ isStated }) => isStated)) return [{ rule: NOTHING_LIVE, message }];
  return [
    {
      rule: { ...NOTHING_LIVE, severity: { check: "error" } },
      message: `${message}, and no flag, variable, manifest or context states a namespace`,
      remedy: "Pass the namespace that you deploy to with `-n`, for a first install too",
    },
  ];
}

/** `Found 3 of 4 objects live in namespace web of context prod.` */
export function formatSearch(lookups: LiveLookup[]): string {
  const distinct = distinctBy(lookups, ({ context, id }) => `${context} ${id}`);
  if (distinct.length === 0) return "The input has no Service or workload to look for in the cluster.";
  const found = distinct.filter(({ isFound }) => isFound);
  const objects = distinct.length === 1 ? "object" : "objects";
  const places = placesOf(found.length > 0 ? found : distinct);
  return `Found ${found.length} of ${distinct.length} ${objects} live in ${places}.`;
}

const MOST_NAMESPACES = 5;

function placesOf(lookups: LiveLookup[]): string {
  const places = Array.from(
    groupBy(lookups, ({ context }) => context),
    ([context, inContext]) => {
      const names = [...new Set(inContext.map(({ namespace }) => namespace))].sort();
      const named = `${names.length === 1 ? "namespace" : "namespaces"} ${names.join(", ")}`;
      const namespaces = names.length > MOST_NAMESPACES ? `${names.length} namespaces` : named;
      return context ? `${namespaces} of context ${context}` : namespaces;
    },
  );
  return places.sort().join(" and ");
}
