/** `record` saves each port list in an annotation on its resource, so that a later `restore` has the originals. */

import { mapAt, repeats } from "../base/data.ts";
import { InputError } from "../base/errors.ts";
import { KUSTOMIZE_BUILD, serviceWith, transformerIn } from "../kubernetes/findings/examples.ts";
import { about, type Finding } from "../kubernetes/findings/finding.ts";
import type { Rule } from "../kubernetes/findings/rule.ts";
import { title } from "../kubernetes/resource.ts";
import { placeOf, type Resource } from "../yaml/read/resources.ts";
import { RECORDED, setRecord } from "./krm/annotations.ts";
import { isUnderKustomize } from "./krm/hosts.ts";
import type { Inventory, PortResource } from "./krm/inventory.ts";
import { formatRecord, type RecordLayer } from "./krm/record.ts";
import { listEdit, type Outcome } from "./outcome.ts";
import { describe } from "./ports/describe.ts";
import { numberOf } from "./ports/entry.ts";
import { withExplicitTcp } from "./ports/normalize.ts";
import { entriesOf, type Port, pathOf } from "./ports/port.ts";

export const SPELLED_TWIN: Rule = {
  id: "spelled-twin",
  severity: { restore: "info" },
  meaning:
    "`record` added `protocol: TCP` to the second of two entries with the same number, so that kustomize keeps both " +
    "entries",
  remedy: "State `protocol: TCP` in every later patch of this entry",
  explanation:
    "Stating `protocol: TCP` keeps kustomize from dropping the first entry. From then on, kustomize applies a patch " +
    "to the second entry only if the patch also states `protocol: TCP`.",
  example: {
    files: {
      "app.yaml": serviceWith(["{name: dns, port: 53, protocol: UDP}", "{name: dns-tcp, port: 53}"]),
      "ports.yaml": transformerIn("record"),
      "kustomization.yaml": "resources: [app.yaml]\ntransformers: [ports.yaml]\n",
    },
    command: KUSTOMIZE_BUILD,
  },
};

/** The API server's limit on the total size of a resource's annotations. */
const ANNOTATION_BYTES = 256 * 1024;

export function recordAll({ portResources }: Inventory): Outcome {
  const outcomes = portResources.map(record);
  return {
    edits: outcomes.flatMap(({ edits }) => edits),
    findings: outcomes.flatMap(({ findings }) => findings),
  };
}

function record(portResource: PortResource): Outcome {
  const { resource } = portResource;
  const inKustomize = isUnderKustomize(resource.data);
  const noted = portResource.lists
    .filter((list) => list.ports.length > 0)
    .map((list) => ({ list, ports: withExplicitTcp(list.ports, inKustomize ? "later twins" : "none") }));
  if (noted.length === 0) return { edits: [], findings: [] };
  const layer = { inKustomize, lists: new Map(noted.map(({ list, ports }) => [list.id, entriesOf(ports)])) };
  return {
    edits: [
      ...noted.flatMap(({ list, ports }) => listEdit(resource, list, ports)),
      setRecord(resource, recordWith(layer, portResource)),
    ],
    findings: noted.flatMap(({ list, ports }) => about(resource, list.path, explicitTwins(list.ports, ports))),
  };
}

function explicitTwins(before: Port[], after: Port[]): Finding[] {
  return after
    .filter((port, i) => port !== before[i])
    .map((port) => ({
      rule: SPELLED_TWIN,
      message: `${describe(port.entry)} states no protocol, so kustomize would drop an earlier entry on that number`,
      repair: "added `protocol: TCP`",
      path: pathOf(port),
    }));
}

/**
 * The text of `portmend.dev/recorded` with this run's lists (`layer`) appended, unless the last run saved equal lists.
 */
function recordWith(layer: RecordLayer, { resource, annotations: { recorded: layers } }: PortResource): string {
  const isLast = (latest: RecordLayer): boolean => formatRecord(layers.slice(-1)) === formatRecord([latest]);
  const recordOf = (latest: RecordLayer): string => formatRecord(isLast(latest) ? layers : [...layers, latest]);
  const fits = (record: string): boolean => Buffer.byteLength(RECORDED + record) <= roomIn(resource);
  const text = [layer, sharedNumbersOnly(layer)].map(recordOf).find(fits);
  if (text === undefined) {
    const remedy =
      "list the ports under `originals` in the function config, or mark the resource with portmend.dev/ignore";
    throw new InputError(
      `${title(resource.data)}: recording the ports would take the annotations over the limit of 256 KiB; ${remedy}`,
      placeOf(resource),
    );
  }
  return text;
}

/**
 * Keeps only the twins and aliases of the lists to save, for lists that are too large for the annotation. Twins and
 * aliases are the only entries that a merge loses.
 */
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
