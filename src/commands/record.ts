/** `record`: notes each list's originals on its resource. */
import { mapAt, repeats } from "../base/data.ts";
import { InputError } from "../base/errors.ts";
import { title } from "../base/metadata.ts";
import type { Finding } from "../findings/finding.ts";
import { about } from "../findings/finding.ts";
import type { Holder, Inventory } from "../inventory/inventory.ts";
import { RECORDED, setRecord } from "../krm/annotations.ts";
import { isUnderKustomize } from "../krm/hosts.ts";
import type { RecordLayer } from "../krm/record.ts";
import { formatRecord } from "../krm/record.ts";
import { placeOf, type Resource } from "../manifests/resources.ts";
import { describe } from "../ports/describe.ts";
import { numberOf } from "../ports/entry.ts";
import { spellTcp } from "../ports/normalize.ts";
import type { Port } from "../ports/port.ts";
import { entriesOf, pathOf } from "../ports/port.ts";
import type { Outcome } from "./outcome.ts";
import { listChange } from "./outcome.ts";

/** The API server's limit on a resource's annotations, all told. */
const ANNOTATION_BYTES = 256 * 1024;

export function recordAll({ holders }: Inventory): Outcome {
  const outcomes = holders.map(record);
  return {
    changes: outcomes.flatMap(({ changes }) => changes),
    findings: outcomes.flatMap(({ findings }) => findings),
  };
}

function record(holder: Holder): Outcome {
  const { resource } = holder;
  const inKustomize = isUnderKustomize(resource.data);
  const noted = holder.lists
    .filter((list) => list.ports.length > 0)
    .map((list) => ({ list, ports: spellTcp(list.ports, inKustomize ? "later twins" : "none") }));
  if (noted.length === 0) return { changes: [], findings: [] };
  const layer = { inKustomize, lists: new Map(noted.map(({ list, ports }) => [list.id, entriesOf(ports)])) };
  return {
    changes: [
      ...noted.flatMap(({ list, ports }) => listChange(resource, list, ports)),
      setRecord(resource, recordWith(layer, holder)),
    ],
    findings: noted.flatMap(({ list, ports }) => about(resource, list.path, spelledTwins(list.ports, ports))),
  };
}

function spelledTwins(before: Port[], after: Port[]): Finding[] {
  return after
    .filter((port, i) => port !== before[i])
    .map((port) => ({
      rule: "spelled-twin",
      message: `${describe(port.entry)} follows its twin, which kustomize would drop`,
      repair: "spelt out its protocol",
      path: pathOf(port),
    }));
}

/** The resource's record with one more layer, unless that is its last already. */
function recordWith(layer: RecordLayer, { resource, annotations: { recorded: layers } }: Holder): string {
  const isLast = (latest: RecordLayer): boolean => formatRecord(layers.slice(-1)) === formatRecord([latest]);
  const recordOf = (latest: RecordLayer): string => formatRecord(isLast(latest) ? layers : [...layers, latest]);
  const fits = (record: string): boolean => Buffer.byteLength(RECORDED + record) <= roomIn(resource);
  const text = [layer, sharedNumbersOnly(layer)].map(recordOf).find(fits);
  if (text === undefined) {
    const remedy = "give its originals in the function config, or mark it portmend.dev/ignore";
    throw new InputError(
      `${title(resource.data)}: a record would take its annotations past 256 KiB; ${remedy}`,
      placeOf(resource),
    );
  }
  return text;
}

/** Twins and aliases are the entries that a merge loses, so a long list can make do with those. */
function sharedNumbersOnly({ inKustomize, lists }: RecordLayer): RecordLayer {
  return {
    inKustomize,
    lists: new Map(Array.from(lists, ([id, entries]) => [id, repeats(entries, numberOf).flat()])),
  };
}

function roomIn({ data }: Resource): number {
  const others = Object.entries(mapAt(data, "metadata", "annotations")).filter(([name]) => name !== RECORDED);
  return others.reduce((room, [name, value]) => room - Buffer.byteLength(name + String(value)), ANNOTATION_BYTES);
}
