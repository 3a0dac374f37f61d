/** `record`: notes each list's originals on its resource. */
import { mapAt, repeats } from "../base/data.ts";
import { InputError } from "../base/errors.ts";
import { title } from "../base/metadata.ts";
import { listChange, type Outcome, type Subject, subjectsOf } from "../inventory/inventory.ts";
import { formatRecord, type Layer, RECORDED, setRecord } from "../krm/annotations.ts";
import { isUnderKustomize } from "../krm/hosts.ts";
import type { Settings } from "../krm/settings.ts";
import { type Change, placeOf, type Resource } from "../manifests/resources.ts";
import { entriesOf, numberOf } from "../ports/entry.ts";
import { spellTcp } from "../ports/normalize.ts";

/** The API server's limit on a resource's annotations, all told. */
const ANNOTATION_BYTES = 256 * 1024;

export function recordAll(resources: Resource[], { podKinds }: Settings): Outcome {
  return { changes: subjectsOf(resources, podKinds).flatMap(record), findings: [] };
}

function record({ resource, lists, annotations: { layers } }: Subject): Change[] {
  const inKustomize = isUnderKustomize(resource.data);
  const noted = lists
    .filter((list) => list.ports.length > 0)
    .map((list) => ({ list, ports: spellTcp(list.ports, inKustomize ? "later twins" : "none") }));
  if (noted.length === 0) return [];
  const layer: Layer = {
    inKustomize,
    lists: new Map(noted.map(({ list, ports }) => [list.container, entriesOf(ports)])),
  };
  const text = [layer, sharedNumbersOnly(layer)]
    .map((latest) =>
      formatRecord(formatRecord(layers.slice(-1)) === formatRecord([latest]) ? layers : [...layers, latest]),
    )
    .find((candidate) => Buffer.byteLength(RECORDED + candidate) <= roomIn(resource));
  if (text === undefined) {
    const remedy = "give its originals in the function config, or mark it portmend.dev/ignore";
    throw new InputError(
      `${title(resource.data)}: a record would take its annotations past 256 KiB; ${remedy}`,
      placeOf(resource),
    );
  }
  return [...noted.flatMap(({ list, ports }) => listChange(resource, list, ports)), setRecord(resource, text)];
}

/** Twins and aliases are the entries that a merge loses, so a long list can make do with those. */
function sharedNumbersOnly({ inKustomize, lists }: Layer): Layer {
  return {
    inKustomize,
    lists: new Map(Array.from(lists, ([container, entries]) => [container, repeats(entries, numberOf).flat()])),
  };
}

function roomIn({ data }: Resource): number {
  const others = Object.entries(mapAt(data, "metadata", "annotations")).filter(([name]) => name !== RECORDED);
  return others.reduce((room, [name, value]) => room - Buffer.byteLength(name + String(value)), ANNOTATION_BYTES);
}
