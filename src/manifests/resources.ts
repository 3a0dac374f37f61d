/** The resources in a source, whether they stand alone or are items of a list. */
import { groupBy, isMap, type Json, type JsonMap, listAt, mapAt, type Path, textAt } from "../base/data.ts";
import type { Place } from "../base/errors.ts";
import type { Dialect } from "./dialect.ts";
import type { Edit } from "./edit.ts";
import { type Skim, unreadEntries } from "./skim.ts";
import type { Piece, Source } from "./source.ts";
import { plainKind } from "./split.ts";

export interface Resource {
  data: JsonMap;
  piece: Piece;
  /** Where in the piece's data the resource is. */
  root: Path;
}

export interface Change extends Edit {
  resource: Resource;
}

/** Which text needs parsing. */
export interface Selection {
  wants(kind: string, text: string): boolean;
  /** How little of a resource is enough, where not all of it is needed. */
  skim?(kind: string, text: string): Skim | undefined;
}

export const EVERYTHING: Selection = { wants: () => true };

/** The wanted resources, and any others that had to be parsed to tell. A list is followed by its items. */
export function readResources(source: Source, selection: Selection): Resource[] {
  return source.documents.flatMap((document) => readPiece(document, selection));
}

function readPiece(piece: Piece, selection: Selection, list?: JsonMap): Resource[] {
  const kind = plainKind(piece.text);
  if (kind === undefined || isListKind(kind)) {
    return readItemByItem(piece, selection) ?? resourcesIn(piece, piece.data, [], list);
  }
  if (!selection.wants(kind, piece.text)) return [];
  const skim = selection.skim?.(kind, piece.text);
  const read = skim ? piece.spliced(unreadEntries(piece.text, skim)) : piece;
  return resourcesIn(read, read.data, [], list);
}

/** A list as the text around its items, then each item, unless an alias ties them together. */
function readItemByItem(document: Piece, selection: Selection): Resource[] | undefined {
  if (!document.items) return undefined;
  const frame = document.spliced([document.items.standIn]);
  const items = document.items.spans.map(({ start, end }) => document.part(start, end));
  const anchors = new Set(document.text.match(/&[\w-]+/g)?.map((anchor) => anchor.slice(1)));
  const mayHaveAlias = ({ text }: Piece): boolean =>
    (text.match(/\*[\w-]+/g) ?? []).some((alias) => anchors.has(alias.slice(1)));
  if ([frame, ...items].some((piece) => mayHaveAlias(piece) && piece.isDependent)) return undefined;
  const data = mapAt(frame.data);
  if (!isListKind(textAt(data, "kind"))) return undefined;
  return [{ data, piece: frame, root: [] }, ...items.flatMap((item) => readPiece(item, selection, data))];
}

function resourcesIn(piece: Piece, value: Json, root: Path, list?: JsonMap): Resource[] {
  if (Array.isArray(value)) return value.flatMap((item, i) => resourcesIn(piece, item, [...root, i], list));
  if (!isMap(value)) return [];
  const data = list ? withTypeFrom(list, value) : value;
  const kind = textAt(data, "kind");
  if (!kind) return [];
  const items = isListKind(kind) ? resourcesIn(piece, listAt(data, "items"), [...root, "items"], data) : [];
  return [{ data, piece, root }, ...items];
}

function isListKind(kind: string | undefined): boolean {
  return kind?.endsWith("List") ?? false;
}

/** The API server's own lists, such as a ServiceList, do not repeat the type on each item. */
function withTypeFrom({ apiVersion = null, kind }: JsonMap, item: JsonMap): JsonMap {
  if (item.kind || item.apiVersion || kind === "ResourceList") return item;
  return { ...item, apiVersion, kind: String(kind).replace(/List$/, "") };
}

/** The resource's data as that tool reads it. Each call parses its text again. */
export function dataAs(resource: Resource, dialect: Dialect): JsonMap {
  return withPiece(resource, resource.piece.readAs(dialect)).data;
}

/** The resource in another reading of its piece. A type that it has from its list stays. */
export function withPiece({ data, root }: Resource, piece: Piece): Resource {
  return { data: { ...data, ...mapAt(piece.data, ...root) }, piece, root };
}

export function placeOf({ piece, root }: Resource, path: Path = []): Place {
  return { file: piece.source.file, line: piece.lineOf([...root, ...path]) };
}

/** Each source's text with its share of the changes made. */
export function writeSources(sources: Source[], changes: Change[]): string[] {
  const bySource = groupBy(changes, (change) => change.resource.piece.source);
  return sources.map((source) => {
    const byPiece = groupBy(bySource.get(source) ?? [], (change) => change.resource.piece);
    const rooted = (change: Change): Edit => ({ ...change, path: change.resource.root.concat(change.path) });
    return source.edited(Array.from(byPiece, ([piece, own]): [Piece, Edit[]] => [piece, own.map(rooted)]));
  });
}
