/** Which resources of an input are parsed, and how much of each. */
import { PREFIX } from "../krm/annotations.ts";
import type { Settings } from "../krm/settings.ts";
import { type Resource, readResources, type Selection } from "../manifests/resources.ts";
import { skimFor } from "../manifests/skim.ts";
import type { Source } from "../manifests/source.ts";
import { type PodKind, portKindNames } from "../ports/kinds.ts";
import { REFERRING_KINDS } from "../references/find.ts";

export function resourcesOf(sources: Source[], settings: Settings): Resource[] {
  const read = (selection: Selection): Resource[] => sources.flatMap((source) => readResources(source, selection));
  const { podKinds, mode, aliases } = settings;
  if (mode !== "restore" || aliases === "merge") return read(wholeResources(podKinds));
  const resources = read(portsOnly(podKinds));
  // A split renames a port, and to follow the references to it takes whole resources.
  return maySplit(resources, settings) ? read(wholeResources(podKinds)) : resources;
}

/** Every resource that bears on ports, parsed whole. */
export function wholeResources(podKinds: PodKind[]): Selection {
  return ofKinds([...portKindNames(podKinds), ...REFERRING_KINDS]);
}

function ofKinds(kinds: string[]): Selection {
  const wanted = new Set([...kinds, "Kptfile"]);
  return { wants: (kind, text) => wanted.has(kind) || text.includes(PREFIX) };
}

/** The resources that hold ports, with no more of each than restore reads. */
function portsOnly(podKinds: PodKind[]): Selection {
  const portKinds = portKindNames(podKinds);
  const metadata = ["name", "generateName", "namespace", "annotations"].map((key) => `metadata.${key}`);
  const containers = podKinds.flatMap(({ path }) => [`${path}.containers`, `${path}.initContainers`]);
  const skim = skimFor([
    "apiVersion",
    "kind",
    ...metadata,
    "spec.ports",
    ...podKinds.map(({ path }) => `${path}.hostNetwork`),
    ...containers.flatMap((path) => [`${path}.name`, `${path}.ports`]),
  ]);
  return {
    ...ofKinds([...portKinds]),
    skim: (kind, text) => (portKinds.has(kind) && !text.includes(PREFIX) ? skim : undefined),
  };
}

/** Whether any value holds several protocols: in a list, in an annotation or in the originals. */
function maySplit(resources: Resource[], { originals }: Settings): boolean {
  const values = [...resources.map(({ data }) => data), ...originals.map(({ entries }) => entries)];
  return values.some((value) =>
    /(?:tcp|udp|sctp)(?:\s|\\\w)*[,/](?:\s|\\\w)*(?:tcp|udp|sctp)\b/i.test(JSON.stringify(value)),
  );
}
