/** Which resources of an input are parsed, and how much of each. */
import { PREFIX } from "../krm/annotations.ts";
import type { Settings } from "../krm/settings.ts";
import type { Interest } from "../manifests/resources.ts";
import { skimFor } from "../manifests/skim.ts";
import type { Source } from "../manifests/source.ts";
import type { PodKind } from "../ports/kinds.ts";
import { portKindNames } from "../ports/kinds.ts";
import { REFERRING_KINDS } from "../references/find.ts";

/** Every resource that bears on ports, parsed whole. */
export function wholeResources(podKinds: PodKind[]): Interest {
  const kinds = new Set([...portKindNames(podKinds), ...REFERRING_KINDS, "Kptfile"]);
  return { wants: (kind, text) => kinds.has(kind) || text.includes(PREFIX) };
}

/** What must be parsed of these sources. Following references takes whole workloads; the rest needs a few lines. */
export function interestOf({ podKinds, mode, aliases }: Settings, sources: Source[]): Interest {
  const whole = wholeResources(podKinds);
  const maySplit = ({ text }: Source): boolean => /protocol["']? *: *["']?\w{3,4} *[,/] *[tus][cd]t?p\b/i.test(text);
  if (mode !== "restore" || aliases === "merge" || sources.some(maySplit)) return whole;
  const portKinds = portKindNames(podKinds);
  const identity = [
    "apiVersion",
    "kind",
    ...["name", "generateName", "namespace", "annotations"].map((key) => `metadata.${key}`),
  ];
  const containers = podKinds.flatMap(({ path }) => [`${path}.containers`, `${path}.initContainers`]);
  const skim = skimFor([
    ...identity,
    "spec.ports",
    ...podKinds.map(({ path }) => `${path}.hostNetwork`),
    ...containers.flatMap((path) => [`${path}.name`, `${path}.ports`]),
  ]);
  return { ...whole, skim: (kind, text) => (portKinds.has(kind) && !text.includes(PREFIX) ? skim : undefined) };
}
