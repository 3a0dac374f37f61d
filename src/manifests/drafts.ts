/** Turns edits of fields into the new texts of their files, also where a field lies in the text of another. */
import { groupBy } from "../base/data.ts";
import type { Edit } from "./edit.ts";
import type { Field } from "./field.ts";
import type { Piece } from "./source.ts";

export interface FieldEdit extends Omit<Edit, "path"> {
  field: Field;
}

/** The same for a field however often its file is read. */
export function fieldId(field: Field): string {
  return `${pieceId(field)} ${JSON.stringify(field.path)}`;
}

function pieceId(field: Field): string {
  const [start] = field.piece.inSource([{ start: 0, end: 0, text: "" }]);
  return `${sourceId(field)}@${start?.start}`;
}

function sourceId({ piece, host }: Field): string {
  return host ? fieldId(host) : piece.source.file;
}

function depthOf({ host }: Field): number {
  return host ? depthOf(host) + 1 : 0;
}

/** By file. The innermost texts are edited first, and each then is an edit of its host. */
export function draftsOf(all: FieldEdit[]): Map<string, string> {
  const edits = [...all];
  const drafts = new Map<string, string>();
  const deepest = all.reduce((depth, { field }) => Math.max(depth, depthOf(field)), 0);
  for (let depth = deepest; depth >= 0; depth--) {
    const here = edits.filter(({ field }) => depthOf(field) === depth);
    for (const own of groupBy(here, ({ field }) => sourceId(field)).values()) {
      const { piece, host } = own[0].field;
      const text = piece.source.edited(byPiece(own));
      if (host) edits.push({ field: host, value: text });
      else drafts.set(piece.source.file, text);
    }
  }
  return drafts;
}

function byPiece(edits: FieldEdit[]): [Piece, Edit[]][] {
  return Array.from(groupBy(edits, ({ field }) => pieceId(field)).values(), (own) => [
    own[0].field.piece,
    own.map(({ field, value, from }) => ({ path: field.path, value, from })),
  ]);
}
