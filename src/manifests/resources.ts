/** The resources in a source, whether they stand alone or are items of a list. */
import { groupBy, isMap, type Json, type JsonMap, listAt, type Path, textAt } from "../data.ts";
import type { Place } from "../errors.ts";
import type { Edit } from "./edit.ts";
import type { Piece, Source } from "./source.ts";
import { plainKind, splitItems } from "./split.ts";

export interface Resource {
  data: JsonMap;
  piece: Piece;
  /** Where in the piece's data the resource is. */
  root: Path;
}

export interface Change extends Edit {
  resource: Resource;
}

/** Says from its kind and text whether a resource needs parsing. */
export type Wanted = (kind: string, text: string) => boolean;

const isListKind = (kind: string | undefined): boolean => kind?.endsWith("List") ?? false;

/** The wanted resources, and any others that had to be parsed to tell. A list is followed by its items. */
export function readResources(source: Source, wanted: Wanted): Resource[] {
  return source.documents.flatMap((document) => readDocument(document, wanted));
}

function readDocument(document: Piece, wanted: Wanted): Resource[] {
  const kind = plainKind(document.text);
  if (isListKind(kind)) return readListByItem(document, wanted) ?? resourcesIn(document, document.data, []);
  return kind === undefined || wanted(kind, document.text) ? resourcesIn(document, document.data, []) : [];
}

function readListByItem(document: Piece, wanted: Wanted): Resource[] | undefined {
  const spans = splitItems(document.text) ?? [];
  const [first, last] = [spans[0], spans.at(-1)];
  if (!first || !last) return undefined;
  const dash = document.text.slice(first.start, document.text.indexOf("-", first.start) + 1);
  const wrapper = document.without(first.start, last.end, `${dash} {}`);
  const items = spans
    .map(({ start, end }) => document.part(start, end))
    .filter(({ text }) => {
      const kind = plainKind(text);
      return kind === undefined || isListKind(kind) || wanted(kind, text);
    });
  if (wrapper.entangled || items.some((item) => item.entangled)) return undefined;
  return [wrapper, ...items].flatMap((piece) => resourcesIn(piece, piece.data, []));
}

function resourcesIn(piece: Piece, data: Json, root: Path): Resource[] {
  if (Array.isArray(data)) return data.flatMap((item, i) => resourcesIn(piece, item, [...root, i]));
  const kind = textAt(data, "kind");
  if (!isMap(data) || kind === undefined) return [];
  const items = isListKind(kind) ? resourcesIn(piece, listAt(data, "items"), [...root, "items"]) : [];
  return [{ data, piece, root }, ...items];
}

export function placeOf({ piece, root }: Resource, path: Path = []): Place {
  return { file: piece.source.file, line: piece.lineOf([...root, ...path]) };
}

/** Each source's text with its share of the changes made. */
export function writeSources(sources: Source[], changes: Change[]): string[] {
  const bySource = groupBy(changes, (change) => change.resource.piece.source);
  return sources.map((source) => {
    const byPiece = groupBy(bySource.get(source) ?? [], (change) => change.resource.piece);
    const rooted = ({ resource, ...edit }: Change): Edit => ({ ...edit, path: [...resource.root, ...edit.path] });
    return source.edited(Array.from(byPiece, ([piece, own]): [Piece, Edit[]] => [piece, own.map(rooted)]));
  });
}
