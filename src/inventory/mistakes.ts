/** What is most likely a slip in the input or its config, whichever command reads them. */
import { formatPath, groupBy } from "../base/data.ts";
import { isKind } from "../base/metadata.ts";
import type { Finding } from "../findings/finding.ts";
import { PORTS } from "../krm/annotations.ts";
import type { Declared } from "../krm/settings.ts";
import { repeatedFields } from "../manifests/repeated.ts";
import { POD_KINDS, type PodKind } from "../ports/kinds.ts";
import { listsNamed, podSpecsOf, portLists } from "../ports/lists.ts";
import type { Holder, Inventory } from "./inventory.ts";

export function mistakesIn(inventory: Inventory): Finding[] {
  const { holders, settings } = inventory;
  const configured = settings.podKinds.filter((kind) => !POD_KINDS.includes(kind));
  return [
    ...unmatchedOriginals(inventory),
    ...holders.flatMap((holder) => [
      ...repeatedOnTheWay(holder),
      ...unmatchedAnnotation(holder),
      ...unmatchedPodSpecs(holder, configured),
    ]),
  ];
}

/** Several lists may lie below one repeated key. */
function repeatedOnTheWay({ resource, lists }: Holder): Finding[] {
  const paths = lists.flatMap((list) => repeatedFields(resource, list.path));
  return Array.from(groupBy(paths, formatPath).values(), ([path]) => ({
    rule: "repeated-field",
    message: `${path.at(-1)} is written more than once, and only the last counts`,
    resource,
    path,
  }));
}

const FITS_SEVERAL = "Put the pod spec's path before the container's name, as in spec.leader/app";

/** Originals that serve no list. A manifest's container may have been removed since; in config it was named by hand. */
function unmatchedOriginals({ resources, settings, declared }: Inventory): Finding[] {
  const unused = new Set(settings.originals.filter(({ entries }) => entries.length > 0));
  const ambiguous = new Set<Declared>();
  for (const { data } of unused.size > 0 ? resources : []) {
    for (const originals of declared(data)) {
      const { length } = listsNamed(portLists(data, settings.podKinds), originals.container);
      if (length > 1) ambiguous.add(originals);
      else if (length === 1 || originals.group !== undefined) unused.delete(originals);
    }
  }
  return Array.from(groupBy(unused, titleOf), ([name, [first]]): Finding => {
    const finding = { rule: "unmatched-originals", place: first.place() } as const;
    return ambiguous.has(first)
      ? { ...finding, message: `the originals of ${name} fit several containers`, remedy: FITS_SEVERAL }
      : { ...finding, message: `the originals of ${name} match no resource` };
  });
}

function titleOf({ group, kind, name, namespace, container }: Declared): string {
  const resource = namespace ? `${kind} ${namespace}/${name}` : `${kind} ${name}`;
  return group === undefined && container ? `${resource}, container ${container},` : resource;
}

function unmatchedAnnotation({ resource, lists, annotations }: Holder): Finding[] {
  return annotations.written.flatMap(({ container }): Finding[] => {
    const { length } = listsNamed(lists, container);
    const finding = { rule: "unmatched-originals", resource } as const;
    if (length === 0) return [{ ...finding, message: `${PORTS} names no container here: ${container}` }];
    if (length === 1) return [];
    return [{ ...finding, message: `${container} in ${PORTS} fits several containers`, remedy: FITS_SEVERAL }];
  });
}

function unmatchedPodSpecs({ resource }: Holder, configured: PodKind[]): Finding[] {
  const { data } = resource;
  return configured
    .filter((podKind) => isKind(data, podKind.group, podKind.kind) && podSpecsOf(data, [podKind]).length === 0)
    .map(({ path }) => ({
      rule: "unmatched-pod-spec",
      message: `it has nothing at ${path}, a path in podSpecs`,
      resource,
    }));
}
