/** The edits that `--fix` proposes. Several may be for one list, so each is a function of what those before it made. */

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
  /** What it does, for the user. */
  says: string;
  /** Takes the field's edit so far. Doing it twice does no more than doing it once. */
  revise(edit: Edit): Edit;
}

/** `field` is a list, or a single entry that a JSON patch writes. Each port's index is the one that it has in the file. */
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
  return addProposal(patchList, `added a delete of ${describe(entry)}`, { ...number, ...protocol, $patch: "delete" });
}

export function portsAt({ value }: Field): Port[] {
  return portsIn(isMap(value) ? [value] : value);
}

/** The new text of each file that they change. */
export function draftsFor(proposals: Proposal[]): Map<string, string> {
  const edits = Array.from(groupBy(proposals, ({ field }) => fieldId(field)).values(), (own) =>
    own.reduce((edit, { revise }) => revise(edit), editOf(own[0].field, own[0].field.value)),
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

/** An inline patch is written back after the list that holds it is edited, which may have moved it down. */
function movedHost(host: Field | undefined, lists: Map<string, Edit["from"]>): Field | undefined {
  if (!host) return undefined;
  const path = host.path.map((step, i) => {
    const from = lists.get(fieldId(new Field(host.document, host.path.slice(0, i), host.host)));
    return from && typeof step === "number" ? from.indexOf(step) : step;
  });
  return new Field(host.document, path, movedHost(host.host, lists));
}
