/** A JSON patch at the end of an overlay, for what no spelling cures: an alias, a chart's port, a remote base's. */
import type { JsonMap, Path } from "../../base/data.ts";
import { pointerTo, textAt } from "../../base/data.ts";
import { resourceName, statedNamespace, title } from "../../base/metadata.ts";
import type { Field } from "../../manifests/field.ts";
import type { Style } from "../../manifests/render.ts";
import { blockItem } from "../../manifests/render.ts";
import { align } from "../../merges/align.ts";
import { describeAll } from "../../ports/describe.ts";
import type { Entry } from "../../ports/entry.ts";
import { differingFields, keyOf, meaningOf } from "../../ports/entry.ts";
import { holderPath } from "../../ports/lists.ts";
import { spellTcp } from "../../ports/normalize.ts";
import type { Port } from "../../ports/port.ts";
import { entriesOf, keysOf } from "../../ports/port.ts";
import type { BuiltList } from "./builds.ts";
import { fragileIn } from "./builds.ts";
import type { SourceEdit } from "./edits.ts";
import { appendEdit } from "./edits.ts";

/** `ports` is kustomize's list with the edits so far. With `spellsTwins`, it also spells out a fragile twin. */
export function addedPatch(built: BuiltList, ports: Port[], spellsTwins: boolean): SourceEdit | undefined {
  const { list, goal, resource } = built;
  const patches = patchListOf(built);
  const { missing, wrong } = align(ports, goal);
  const fragile = spellsTwins ? fragileIn(ports) : [];
  const corrections = [
    ...wrong,
    ...fragile
      .filter((port) => !wrong.some(({ actual }) => actual === port))
      .map((actual) => ({ actual, meant: actual })),
  ];
  if (!patches || missing.length + corrections.length === 0) return undefined;

  const pointer = (...path: Path): string => pointerTo([...list.path, ...path]);
  // A test fails the build if the base moves things, where the patch would otherwise hit the wrong container or entry.
  const guard = list.container
    ? [{ op: "test", path: pointerTo([...holderPath(list), "name"]), value: list.container }]
    : [];
  const lastFirst = corrections.toSorted((a, b) => (b.actual.index ?? 0) - (a.actual.index ?? 0));
  const keys = keysOf(ports);
  const isAlias = ({ entry }: Port): boolean => keys.has(keyOf(entry));
  const operations: JsonMap[] = [
    ...guard,
    ...lastFirst.flatMap(({ actual, meant }) => correction(actual, meant?.entry, fragile.includes(actual), pointer)),
    // In front, so that a later merge keeps the same alias as it does today.
    ...missing
      .filter(isAlias)
      .reverse()
      .map(({ entry }) => ({ op: "add", path: pointer(0), value: entry })),
    ...spellTcp(
      missing.filter((port) => !isAlias(port)),
      "all",
    ).map(({ entry }) => ({ op: "add", path: pointer("-"), value: entry })),
  ];
  const entries = describeAll(entriesOf([...missing, ...corrections.map(({ actual }) => actual)]));
  const why = `kustomize's merge ${missing.length > 0 ? "loses" : "mishandles"} ${entries}; this puts that right.`;
  const patch = [
    `# ${why.replace(/[^ -~]/g, "?")}`,
    ...operations.flatMap((operation) => blockItem(undefined, operation, BLOCK_STYLE)),
    "",
  ].join("\n");
  return appendEdit(patches, `added a patch for ${entries} of ${title(resource.data)}`, {
    target: targetOf(built),
    patch,
  });
}

const BLOCK_STYLE: Style = { text: "", json: false, space: " " };

function correction(
  { entry, index = 0 }: Port,
  meant: Entry | undefined,
  isFragile: boolean,
  pointer: (...path: Path) => string,
): JsonMap[] {
  const tested = ["port", "containerPort", "name"].filter((field) => field in entry);
  const tests = tested.map((field) => ({ op: "test", path: pointer(index, field), value: entry[field] ?? null }));
  if (!meant) return [...tests, { op: "remove", path: pointer(index) }];
  const wanted = meaningOf(meant);
  const fields = new Set([...differingFields(entry, meant), ...(isFragile ? ["protocol"] : [])]);
  const writes = [...fields].map((field): JsonMap => {
    const value = wanted[field];
    return value === undefined
      ? { op: "remove", path: pointer(index, field) }
      : { op: "add", path: pointer(index, field), value };
  });
  return [...tests, ...writes];
}

/** A controller's patches come after those of the kustomization. */
export function patchListOf({ target: { recipe }, steps }: BuiltList): Field | undefined {
  const lastOfController = recipe.type === "kustomization" ? recipe.amendment?.patches.at(-1) : undefined;
  return lastOfController?.parent ?? steps?.tree.top.kustomization?.named("patches");
}

/** Patches run before their own kustomization renames anything. */
function targetOf({ resource: { data }, steps }: BuiltList): JsonMap {
  const own = (field: string): string => {
    const rest = steps?.tree.top.rest ?? {};
    return textAt(rest, Object.keys(rest).findLast((key) => key.toLowerCase() === field.toLowerCase()) ?? field) ?? "";
  };
  const built = resourceName(data);
  const name = built.slice(own("namePrefix").length, built.length - own("nameSuffix").length);
  const namespace = own("namespace") ? undefined : statedNamespace(data);
  return { kind: String(data.kind), name, ...(namespace && { namespace }) };
}
