/**
 * The edits that `--fix` proposes. Several proposals may edit one list, so each proposal is a function that revises the
 * result of the proposals before it.
 */

import { equal, groupBy, isMap, type JsonMap, listAt } from "../../base/data.ts";
import { describe } from "../../function/ports/describe.ts";
import { type Entry, protocolOf, withFieldsOf } from "../../function/ports/entry.ts";
import { listValue, portsIn } from "../../function/ports/lists.ts";
import type { Port } from "../../function/ports/port.ts";
import type { Edit } from "../../yaml/edit/splices.ts";
import { editedTexts, editOf, fieldId } from "../../yaml/edit/write.ts";
import { Field } from "../../yaml/read/resources.ts";

export interface Proposal {
  field: Field;
  /** Describes the edit to the user, in the past tense: "stated the protocol of 53/TCP". */
  says: string;
  /**
   * Adds this proposal to the field's edit so far. It must be idempotent, since several overlays may propose the same.
   */
  revise(edit: Edit): Edit;
}

/**
 * `field` is a list, or a single entry that a JSON patch writes. In the ports that `update` gets, `index` is the
 * entry's position in the unedited file.
 */
export function listProposal(field: Field, says: string, update: (ports: Port[]) => Port[]): Proposal {
  function revise(edit: Edit): Edit {
    if (isMap(field.value)) return { ...edit, value: update(portsIn([edit.value ?? null]))[0]?.entry };
    const ports = portsIn(edit.value).map((port) => ({
      ...port,
      index: edit.from ? edit.from[port.index ?? 0] : port.index,
    }));
    return { ...edit, ...listValue(listAt(field.value), update(ports)) };
  }
  return { field, says, revise };
}

export function entryProposal(entry: Field, says: string, change: (entry: Entry) => Entry): Proposal {
  const index = entry.path.at(-1);
  return listProposal(entry.parent, says, (ports) =>
    ports.map((port) => (port.index === index ? { ...port, entry: change(port.entry) } : port)),
  );
}

export function addProposal(list: Field, says: string, entry: JsonMap, where: "first" | "last" = "last"): Proposal {
  const added: Port = { entry, index: undefined, origin: { type: "file" } };
  return listProposal(list, says, (ports) => {
    if (ports.some((port) => equal(port.entry, entry))) return ports;
    return where === "first" ? [added, ...ports] : [...ports, added];
  });
}

export function deleteProposal(patchList: Field, entry: Entry, withProtocol: boolean): Proposal {
  const number = withFieldsOf({}, entry, ["port", "containerPort"]);
  const protocol = withProtocol && { protocol: protocolOf(entry) };
  const says = `added a \`$patch: delete\` entry for ${describe(entry)}`;
  return addProposal(patchList, says, { ...number, ...protocol, $patch: "delete" });
}

export function portsAt({ value }: Field): Port[] {
  return portsIn(isMap(value) ? [value] : value);
}

/** The new text of each file that the proposals change. */
export function draftsFor(proposals: Proposal[]): Map<string, string> {
  const edits = Array.from(groupBy(proposals, ({ field }) => fieldId(field)).values(), (group) =>
    group.reduce((edit, { revise }) => revise(edit), editOf(group[0].field, group[0].field.value)),
  );
  const lists = new Map(
    edits.map(({ resource: { document, host }, path, from }) => [fieldId(new Field(document, path, host)), from]),
  );
  const moved = edits.map((edit) => ({
    ...edit,
    resource: { ...edit.resource, host: movedHost(edit.resource.host, lists) },
  }));
  return new Map(Array.from(editedTexts(moved), ([{ file }, text]) => [file, text]));
}

/**
 * Corrects the path to an inline patch. The patch's text is written back after its `patches` list is edited, and an
 * entry that was added to the front of that list has moved the patch down.
 */
function movedHost(host: Field | undefined, lists: Map<string, Edit["from"]>): Field | undefined {
  if (!host) return undefined;
  const path = host.path.map((step, i) => {
    const from = lists.get(fieldId(new Field(host.document, host.path.slice(0, i), host.host)));
    return from && typeof step === "number" ? from.indexOf(step) : step;
  });
  return new Field(host.document, path, movedHost(host.host, lists));
}
