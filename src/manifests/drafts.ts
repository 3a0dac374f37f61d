/** Turns edits of fields into the new texts of their files, also where a field lies in the text of another. */
import { groupBy } from "../base/data.ts";
import type { Edit } from "./edit.ts";
import type { Field } from "./field.ts";
import { itemsAlong } from "./outline.ts";
import { applySplices, lineStart, type Splice } from "./text.ts";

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

/** Splices of the source that a field lies in. */
interface Spliced {
  field: Field;
  splices: Splice[];
}

/** By file. The innermost texts are edited first, and each then is a change to its host. */
export function draftsOf(all: FieldEdit[]): Map<string, string> {
  const edits = [...all];
  const spliced: Spliced[] = [];
  const drafts = new Map<string, string>();
  for (let depth = Math.max(0, ...all.map(({ field }) => depthOf(field))); depth >= 0; depth--) {
    const isHere = ({ field }: FieldEdit | Spliced): boolean => depthOf(field) === depth;
    for (const own of groupBy(edits.filter(isHere), ({ field }) => pieceId(field)).values()) {
      const [{ field }] = own;
      spliced.push({ field, splices: field.piece.splices(own.map((edit) => ({ ...edit, path: edit.field.path }))) });
    }
    for (const own of groupBy(spliced.filter(isHere), ({ field }) => sourceId(field)).values()) {
      const { piece, host } = own[0].field;
      const splices = own.flatMap((one) => one.splices);
      const text = applySplices(piece.source.text, splices);
      const inBlock = host && inLiteralBlock(host, splices);
      if (!host) drafts.set(piece.source.file, text);
      else if (inBlock) spliced.push({ field: host, splices: inBlock });
      else edits.push({ field: host, value: text });
    }
  }
  return drafts;
}

/** Below `|`, each line of a value is a line of the file, so the lines that stay need not be written again. */
function inLiteralBlock({ piece, path, text: value = "" }: Field, splices: Splice[]): Splice[] | undefined {
  const { text } = piece;
  const node = itemsAlong(piece.outline.root, path).at(-1)?.node;
  const [header, lineEnd] = (node && /^\|[^\r\n]*(\r?\n)/.exec(text.slice(node.start, node.end))) ?? [];
  if (!node || !header) return undefined;
  const top = node.start + header.length;
  const lines = text.slice(top, node.end).split("\n");
  const valueLines = value.split("\n");
  const first = valueLines.findIndex((line) => line.trim() !== "");
  const indent = (lines[first] ?? "").search(/\S/) - (valueLines[first] ?? "").search(/\S/);

  function inFile(offset: number): number {
    const line = value.slice(0, offset).split("\n").length - 1;
    const above = lines.slice(0, line).reduce((length, one) => length + one.length + 1, 0);
    return top + above + indent + offset - lineStart(value, offset);
  }

  const indented = (added: string): string => added.replaceAll("\n", lineEnd + " ".repeat(indent));
  return piece.inSource(
    splices.map((one) => ({ start: inFile(one.start), end: inFile(one.end), text: indented(one.text) })),
  );
}
