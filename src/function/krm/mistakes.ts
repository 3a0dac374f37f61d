/**
 * Reports likely mistakes in the input or the config, such as originals that match nothing. Every command reports these
 * mistakes.
 */

import { formatPath, groupBy } from "../../base/data.ts";
import { checking, manifestOf, podWith, restoring, serviceWith } from "../../kubernetes/findings/examples.ts";
import type { Finding } from "../../kubernetes/findings/finding.ts";
import type { Rule } from "../../kubernetes/findings/rule.ts";
import { POD_KINDS, type PodKind } from "../../kubernetes/kinds.ts";
import { isKind, resourceName } from "../../kubernetes/resource.ts";
import { repeatedFields } from "../../yaml/read/repeated.ts";
import { listsNamed, podSpecsOf, portLists } from "../ports/lists.ts";
import { PORTS } from "./annotations.ts";
import type { RenamedResource } from "./declared.ts";
import type { Inventory, PortResource } from "./inventory.ts";
import type { Declared } from "./settings.ts";

export const REPEATED_FIELD: Rule = {
  id: "repeated-field",
  severity: { restore: "warning", check: "warning" },
  meaning: "A YAML key is written twice, inside a port list or above one, and only the last value counts",
  remedy: "Write the key only once",
  explanation:
    "YAML forbids a repeated key, but kubectl and kustomize accept it without a warning. The earlier value is lost.",
  example: checking(serviceWith(["{name: web, port: 80, port: 8080}"])),
};

export const UNMATCHED_ORIGINALS: Rule = {
  id: "unmatched-originals",
  severity: { restore: "warning", check: "warning" },
  meaning:
    "The originals (port lists from before the patches) or a `--patch` match no resource or container in the input, " +
    "or the originals match several containers",
  remedy: "Correct the kind, name, namespace or container, so that they match the input",
  explanation:
    "portmend does not use originals or a patch that it cannot match, so a port that the intended resource lost " +
    "stays lost.",
  example: restoring(podWith(["{containerPort: 80}"]), serviceWith(["{name: web, port: 80}"])),
};

export const UNMATCHED_POD_SPEC: Rule = {
  id: "unmatched-pod-spec",
  severity: { restore: "warning", check: "warning" },
  meaning: "A resource has no pod spec at the path that `podSpecs` gives for its kind",
  remedy: "Correct the path in `podSpecs`. A `*` stands for each item of a list or each value of a mapping",
  explanation: "portmend finds no pod spec at the path, so it neither restores nor checks the resource's ports.",
  example: {
    files: {
      "app.yaml": manifestOf("example.com/v1", "Widget", ["pod: {containers: []}"]),
      ".portmend.yaml": manifestOf("portmend.dev/v1alpha1", "PortMend", [
        "podSpecs: [{group: example.com, kind: Widget, path: spec.template}]",
      ]),
    },
    command: "portmend check .",
  },
};

export function mistakesIn(inventory: Inventory): Finding[] {
  const { portResources, settings } = inventory;
  const configured = settings.podKinds.filter((kind) => !POD_KINDS.includes(kind));
  return [
    ...inventory.renamed.flatMap(renamedOriginals),
    ...unmatchedOriginals(inventory),
    ...portResources.flatMap((portResource) => [
      ...repeatedOnTheWay(portResource),
      ...unmatchedAnnotation(portResource),
      ...unmatchedPodSpecs(portResource, configured),
    ]),
  ];
}

/** Reports the YAML keys that are repeated in or above a port list. A key above several lists is reported once. */
function repeatedOnTheWay({ resource, lists }: PortResource): Finding[] {
  const paths = lists.flatMap((list) => repeatedFields(resource, list.path));
  return Array.from(groupBy(paths, formatPath).values(), ([path]) => ({
    rule: REPEATED_FIELD,
    message: `${path.at(-1)} is written more than once, and only the last value counts`,
    resource,
    path,
  }));
}

function renamedOriginals({ originals, resource }: RenamedResource): Finding[] {
  if (originals.every(({ entries }) => entries.length === 0)) return [];
  const [first] = originals;
  const name = titleOf({ ...first, container: undefined });
  const message =
    `the originals of ${name} match no resource, ` +
    "so portmend used them for this resource, which has the same name with a prefix or suffix";
  const remedy = `If this is the right resource, change the name in the originals to ${resourceName(resource.data)}`;
  return [{ rule: UNMATCHED_ORIGINALS, message, remedy, resource, place: first.place(), key: name }];
}

const FITS_SEVERAL = "Put the pod spec's path before the container's name, as in spec.leader/app";

/**
 * Reports the originals that match no port list. A missing container is reported only for originals from the config,
 * where the user typed its name. A container in an `--originals` manifest may simply have been removed since.
 */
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
    const finding = { rule: UNMATCHED_ORIGINALS, place: first.place(), key: name } as const;
    return ambiguous.has(first)
      ? { ...finding, message: `the original ports given for ${name} match several containers`, remedy: FITS_SEVERAL }
      : { ...finding, message: `the original ports given for ${name} match no resource` };
  });
}

function titleOf({ group, kind, name, namespace, container }: Declared): string {
  const resource = namespace ? `${kind} ${namespace}/${name}` : `${kind} ${name}`;
  return group === undefined && container ? `${resource}, container ${container},` : resource;
}

function unmatchedAnnotation({ resource, lists, annotations }: PortResource): Finding[] {
  return annotations.written.flatMap(({ container }): Finding[] => {
    const { length } = listsNamed(lists, container);
    const finding = { rule: UNMATCHED_ORIGINALS, resource } as const;
    if (length === 0)
      return [{ ...finding, message: `${PORTS} names the container ${container}, which this resource does not have` }];
    if (length === 1) return [];
    return [
      { ...finding, message: `the name ${container} in ${PORTS} matches several containers`, remedy: FITS_SEVERAL },
    ];
  });
}

function unmatchedPodSpecs({ resource }: PortResource, configured: PodKind[]): Finding[] {
  const { data } = resource;
  return configured
    .filter((podKind) => isKind(data, podKind.group, podKind.kind) && podSpecsOf(data, [podKind]).length === 0)
    .map(({ path }) => ({
      rule: UNMATCHED_POD_SPEC,
      message: `podSpecs gives the path ${path}, but this resource has no pod spec there`,
      resource,
    }));
}
