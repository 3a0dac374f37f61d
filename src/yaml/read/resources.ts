/** The resources in a source, whether they stand alone or are items of a list, and the values inside them. */

import { get, isMap, type Json, type JsonMap, listAt, mapAt, type Path, textAt } from "../../base/data.ts";
import type { Place } from "../../base/errors.ts";
import { foldCase } from "../../base/text.ts";
import type { Dialect } from "./scalars.ts";
import { type Skim, unreadEntries } from "./skim.ts";
import { type Document, Source } from "./source.ts";
import { plainKind } from "./split.ts";

export interface Resource {
  data: JsonMap;
  document: Document;
  /** Where in the document's data the resource is. */
  root: Path;
  /** Where the document is itself the text of a value, as an inline patch is: that value. */
  host?: Field | undefined;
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
  return source.documents.flatMap((document) => readDocument(document, selection));
}

function readDocument(document: Document, selection: Selection, list?: JsonMap): Resource[] {
  const kind = plainKind(document.text);
  if (kind === undefined || isListKind(kind)) {
    return readItemByItem(document, selection) ?? resourcesIn(document, document.data, [], list);
  }
  if (!selection.wants(kind, document.text)) return [];
  const skim = selection.skim?.(kind, document.text);
  const read = skim ? document.spliced(unreadEntries(document.text, skim)) : document;
  return resourcesIn(read, read.data, [], list);
}

/** A list as the text around its items, then each item, unless an alias ties them together. */
function readItemByItem(document: Document, selection: Selection): Resource[] | undefined {
  if (!document.items) return undefined;
  const frame = document.spliced([document.items.standIn]);
  const items = document.items.spans.map(({ start, end }) => document.part(start, end));
  const anchors = new Set(document.text.match(/&[\w-]+/g)?.map((anchor) => anchor.slice(1)));
  const mayHaveAlias = ({ text }: Document): boolean =>
    (text.match(/\*[\w-]+/g) ?? []).some((alias) => anchors.has(alias.slice(1)));
  if ([frame, ...items].some((document) => mayHaveAlias(document) && document.isDependent)) return undefined;
  const data = mapAt(frame.data);
  if (!isListKind(textAt(data, "kind"))) return undefined;
  return [{ data, document: frame, root: [] }, ...items.flatMap((item) => readDocument(item, selection, data))];
}

function resourcesIn(document: Document, value: Json, root: Path, list?: JsonMap): Resource[] {
  if (Array.isArray(value)) return value.flatMap((item, i) => resourcesIn(document, item, [...root, i], list));
  if (!isMap(value)) return [];
  const data = list ? withTypeFrom(list, value) : value;
  const kind = textAt(data, "kind");
  if (!kind) return [];
  const items = isListKind(kind) ? resourcesIn(document, listAt(data, "items"), [...root, "items"], data) : [];
  return [{ data, document, root }, ...items];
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
  return withDocument(resource, resource.document.readAs(dialect)).data;
}

/** The resource in another reading of its document. A type that it has from its list stays. */
export function withDocument({ data, root }: Resource, document: Document): Resource {
  return { data: { ...data, ...mapAt(document.data, ...root) }, document, root };
}

export function placeOf({ document, root }: Resource, path: Path = []): Place {
  return document.placeOf([...root, ...path]);
}

export class Field {
  readonly document: Document;
  readonly path: Path;
  /** Where the document is itself the text of a value, as an inline patch is: that value. */
  readonly host: Field | undefined;

  constructor(document: Document, path: Path = [], host?: Field) {
    this.document = document;
    this.path = path;
    this.host = host;
  }

  get value(): Json | undefined {
    return get(this.document.data, ...this.path);
  }

  get text(): string | undefined {
    const { value } = this;
    return typeof value === "string" && value !== "" ? value : undefined;
  }

  get place(): Place {
    return this.document.placeOf(this.path);
  }

  /** The file that it is written in, around any inline text. */
  get outermost(): Source {
    return this.host?.outermost ?? this.document.source;
  }

  get parent(): Field {
    return new Field(this.document, this.path.slice(0, -1), this.host);
  }

  at(...path: Path): Field {
    return new Field(this.document, [...this.path, ...path], this.host);
  }

  /** As Go's JSON decoder finds a field: in any case, and the lower-case spelling wins. */
  named(name: string): Field {
    const spellings = Object.keys(mapAt(this.value)).filter((key) => foldCase(key) === foldCase(name));
    return this.at(spellings.sort().at(-1) ?? name);
  }

  /** Without the nulls. */
  items(): Field[] {
    return listAt(this.value).flatMap((item, i) => (item === null ? [] : [this.at(i)]));
  }

  /** This value's text as YAML of its own, as kustomize reads it. */
  inline(): Source {
    const { file, line } = this.place;
    return new Source(file, this.text ?? "", "kustomize", line);
  }
}

export function fieldOf({ document, root }: Resource, host?: Field): Field {
  return new Field(document, root, host);
}

export function resourceAt({ document, path, value }: Field): Resource {
  return { data: mapAt(value), document, root: path };
}

/** A source's resources, without the lists around them. */
export function resourceFields(source: Source, host?: Field): Field[] {
  const resources = readResources(source, EVERYTHING).filter(({ data }) => !Array.isArray(data.items));
  return resources.map((resource) => fieldOf(resource, host));
}
