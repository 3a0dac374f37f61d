/** The resources in a source, whether they stand alone or are items of a list. */
import { groupBy, isMap, type Json, type JsonMap, listAt, type Path, textAt } from "../base/data.ts";
import type { Place } from "../base/errors.ts";
import type { Edit } from "./edit.ts";
import { type Items, isListKind, splitItems } from "./items.ts";
import { type Skim, unreadLines } from "./skim.ts";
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
export interface Interest {
  wants(kind: string, text: string): boolean;
  /** How little of a resource is enough, where not all of it is needed. */
  skim?(kind: string, text: string): Skim | undefined;
}

export const EVERYTHING: Interest = { wants: () => true };

/** Skimming pays on many small resources. Anything else is parsed whole, so that a slip anywhere in it is reported. */
const isWorthSkimming = ({ source, text }: Piece): boolean => source.text.length > 2 ** 18 && text.length < 2 ** 16;

/** The wanted resources, and any others that had to be parsed to tell. A list is followed by its items. */
export function readResources(source: Source, { wants, skim }: Interest): Resource[] {
  const select = (piece: Piece, kind: string | undefined): Piece[] => {
    if (kind === undefined || isListKind(kind)) return [piece];
    if (!wants(kind, piece.text)) return [];
    const enough = isWorthSkimming(piece) && skim?.(kind, piece.text);
    const skimmed = enough && piece.spliced(unreadLines(piece.text, enough));
    return [skimmed && !skimmed.entangled ? skimmed : piece];
  };
  const pieces = source.documents.flatMap((document) => {
    const kind = plainKind(document.text);
    const items = splitItems(document.text, kind);
    return (items && listPieces(document, items, select)) || select(document, kind);
  });
  return pieces.flatMap((piece) => resourcesIn(piece, piece.data, []));
}

/** A list as the text around its items, then each item, unless anchors may tie them together. */
function listPieces(
  document: Piece,
  { items, standIn }: Items,
  select: (item: Piece, kind: string | undefined) => Piece[],
): Piece[] | undefined {
  const pieces = [
    document.spliced([standIn]),
    ...items.flatMap(({ start, end, kind }) => select(document.part(start, end), kind)),
  ];
  return pieces.some((piece) => piece.entangled) ? undefined : pieces;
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
    const rooted = ({ resource, path, value, from }: Change): Edit => ({
      path: resource.root.concat(path),
      value,
      from,
    });
    return source.edited(Array.from(byPiece, ([piece, own]): [Piece, Edit[]] => [piece, own.map(rooted)]));
  });
}
