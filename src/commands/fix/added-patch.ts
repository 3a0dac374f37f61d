/** A JSON patch at the end of an overlay, for what no spelling cures: an alias, a chart's port, a remote base's. */
import type { JsonMap } from "../../base/data.ts";
import { pointerTo } from "../../base/data.ts";
import { namespaceOf, resourceName, statedNamespace, title } from "../../base/metadata.ts";
import type { Field } from "../../manifests/field.ts";
import type { Style } from "../../manifests/render.ts";
import { flow } from "../../manifests/render.ts";
import { align } from "../../merges/align.ts";
import { describeAll } from "../../ports/describe.ts";
import type { Entry } from "../../ports/entry.ts";
import { differingFields, keyOf, meaningOf, protocolOf, withFieldsOf } from "../../ports/entry.ts";
import { holderPath, type PortList } from "../../ports/lists.ts";
import type { Port } from "../../ports/port.ts";
import { entriesOf } from "../../ports/port.ts";
import { misspeltFields } from "../check/curable.ts";
import type { BuiltList } from "./builds.ts";
import { fragileIn } from "./builds.ts";
import type { SourceEdit } from "./edits.ts";
import { appendEdit } from "./edits.ts";

/** An entry of kustomize's list that must change, or go if nothing is meant. */
interface Correction {
  actual: Port;
  meant: Entry | undefined;
  /** The fields that mean the right thing, but must be written another way. */
  respelt: string[];
}

const ONE_LINE: Style = { text: "", json: false, space: " " };

/** `ports` is kustomize's list with the edits so far. With `respells`, it also mends the spelling of entries. */
export function addedPatch(built: BuiltList, ports: Port[], respells: boolean): SourceEdit | undefined {
  const { list, goal, resource } = built;
  const { missing, wrong } = align(ports, goal);
  const fragile = fragileIn(ports);
  const corrections = ports.flatMap((actual): Correction[] => {
    const fault = wrong.find((one) => one.actual === actual);
    const respelt = respells
      ? [...misspeltFields(actual.entry), ...(fragile.includes(actual) ? ["protocol"] : [])]
      : [];
    if (fault) return [{ actual, meant: fault.meant?.entry, respelt }];
    return respelt.length > 0 ? [{ actual, meant: actual.entry, respelt }] : [];
  });
  const patches = patchListOf(built);
  if (!patches || missing.length + corrections.length === 0) return undefined;

  const operations = [
    ...containerTest(list),
    // The last first, so that a removal moves none that is still to come.
    ...corrections.toReversed().flatMap((correction) => correctionOf(correction, list)),
    ...additions(missing, ports, list),
  ];
  const [lost, corrected] = [entriesOf(missing), corrections.map(({ actual }) => actual.entry)];
  const patch = [commentOn(lost, corrected), ...operations.map((one) => `- ${flow(one, ONE_LINE)}`)].join("\n");
  const says = `added a patch for ${describeAll([...lost, ...corrected])} of ${title(resource.data)}`;
  return appendEdit(patches, says, { target: targetOf(built), patch });
}

function commentOn(lost: Entry[], wrong: Entry[]): string {
  const faults = [
    ...(lost.length > 0 ? [`kustomize's merge loses ${describeAll(lost)}`] : []),
    ...(wrong.length > 0 ? [`${describeAll(wrong)} would be built wrong`] : []),
  ];
  return `# ${faults.join(", and ")}; this puts that right.`.replace(/[^ -~]/g, "?");
}

/** A test fails the build if the base moves things, where the patch would otherwise hit the wrong container or entry. */
function containerTest(list: PortList): JsonMap[] {
  return list.container ? [{ op: "test", path: pointerTo([...holderPath(list), "name"]), value: list.container }] : [];
}

/** An alias goes in front and is spelt as the one that survived, so that a later merge treats the key as it does today. */
function additions(missing: Port[], ports: Port[], { path }: PortList): JsonMap[] {
  const add = (place: string, value: Entry): JsonMap => ({ op: "add", path: pointerTo([...path, place]), value });
  const aliases: JsonMap[] = [];
  const others: JsonMap[] = [];
  for (const { entry } of missing) {
    const survivor = entriesOf(ports).find((other) => keyOf(other) === keyOf(entry));
    if (survivor) aliases.unshift(add("0", withFieldsOf(entry, survivor, ["protocol"])));
    else others.push(add("-", { ...entry, protocol: protocolOf(entry) }));
  }
  return [...aliases, ...others];
}

function correctionOf({ actual: { entry, index = 0 }, meant, respelt }: Correction, list: PortList): JsonMap[] {
  const pathTo = (...field: string[]): string => pointerTo([...list.path, index, ...field]);
  const tested = ["port", "containerPort", "name"].filter((field) => field in entry);
  const tests = tested.map((field) => ({ op: "test", path: pathTo(field), value: entry[field] ?? null }));
  if (!meant) return [...tests, { op: "remove", path: pathTo() }];
  const wanted = meaningOf(meant);
  const fields = new Set([...differingFields(entry, meant), ...respelt]);
  const writes = [...fields].map((field): JsonMap => {
    const value = wanted[field];
    return value === undefined ? { op: "remove", path: pathTo(field) } : { op: "add", path: pathTo(field), value };
  });
  return [...tests, ...writes];
}

/** What a controller's own patches and components lose is put right in its object, which alone has them. */
export function patchListOf({ target: { recipe }, steps }: BuiltList): Field | undefined {
  const { patches = [], components = [] } = (recipe.type === "kustomization" && recipe.amendment) || {};
  const ofController = patches.at(-1)?.parent ?? components.at(-1)?.parent.parent.at("patches");
  return ofController ?? steps?.trace.tree.top.kustomization?.named("patches");
}

/** Patches run before their own kustomization renames anything. */
function targetOf({ resource: { data }, steps }: BuiltList): JsonMap {
  const { rest = {} } = steps?.trace.tree.top ?? {};
  const stated = (field: RegExp): string =>
    String(Object.entries(rest).findLast(([key]) => field.test(key))?.[1] ?? "");
  const builtName = resourceName(data);
  const name = builtName.slice(stated(/^namePrefix$/i).length, builtName.length - stated(/^nameSuffix$/i).length);
  // A target with no namespace selects in all of them.
  const hasNamesake = steps?.trace.resources.some(
    (other) => other.data !== data && other.data.kind === data.kind && resourceName(other.data) === builtName,
  );
  const namespace = hasNamesake ? namespaceOf(data) : !stated(/^namespace$/i) && statedNamespace(data);
  return { kind: String(data.kind), name, ...(namespace && { namespace }) };
}
