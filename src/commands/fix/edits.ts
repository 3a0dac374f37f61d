/** Edits of the user's files. Several cures may edit one list, so an edit of a list is a function of its entries. */

import type { JsonMap } from "../../base/data.ts";
import { equal, groupBy, isMap, listAt } from "../../base/data.ts";
import type { FieldEdit } from "../../manifests/drafts.ts";
import { draftsOf, fieldId } from "../../manifests/drafts.ts";
import type { Field } from "../../manifests/field.ts";
import { describe } from "../../ports/describe.ts";
import { type Entry, protocolOf, withFieldsOf } from "../../ports/entry.ts";
import { listValue, portsIn } from "../../ports/lists.ts";
import type { Port } from "../../ports/port.ts";

interface ListEdit {
  /** A list, or a single entry that a JSON patch writes. */
  field: Field;
  /** Doing it twice does no more than doing it once. */
  update(ports: Port[]): Port[];
}

/** `says` is what it does, for the user. */
export type SourceEdit = (ListEdit | FieldEdit) & { says: string };

export function entryEdit(entry: Field, says: string, change: (entry: Entry) => Entry): SourceEdit {
  const index = entry.path.at(-1);
  const update = (ports: Port[]): Port[] =>
    ports.map((port) => (port.index === index ? { ...port, entry: change(port.entry) } : port));
  return { field: entry.parent, says, update };
}

export function appendEdit(list: Field, says: string, entry: JsonMap): SourceEdit {
  const update = (ports: Port[]): Port[] =>
    ports.some((port) => equal(port.entry, entry))
      ? ports
      : [...ports, { entry, index: undefined, origin: { type: "file" } }];
  return { field: list, says, update };
}

export function deleteEdit(patchList: Field, entry: Entry, withProtocol: boolean): SourceEdit {
  const number = withFieldsOf({}, entry, ["port", "containerPort"]);
  const protocol = withProtocol && { protocol: protocolOf(entry) };
  return appendEdit(patchList, `added a delete of ${describe(entry)}`, { ...number, ...protocol, $patch: "delete" });
}

export function portsAt({ value }: Field): Port[] {
  return portsIn(isMap(value) ? [value] : value);
}

/** The new text of each file that they change. */
export function draftsFor(edits: SourceEdit[]): Map<string, string> {
  const ofLists = groupBy(
    edits.filter((edit) => "update" in edit),
    ({ field }) => fieldId(field),
  );
  const composed = Array.from(ofLists.values(), (own): FieldEdit => {
    const [{ field }] = own;
    const ports = own.reduce((edited, { update }) => update(edited), portsAt(field));
    return isMap(field.value) ? { field, value: ports[0]?.entry } : { field, ...listValue(listAt(field.value), ports) };
  });
  return draftsOf([...composed, ...edits.filter((edit) => "value" in edit)]);
}

export function fileOf({ field }: SourceEdit): string {
  return field.piece.source.file;
}
