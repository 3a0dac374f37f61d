/** Reads the resources of a source, both whole documents and items of a List, and points at values inside them. */

import { get, isMap, type Json, type JsonMap, listAt, mapAt, type Path, textAt } from "../../base/data.ts";
import type { Place } from "../../base/errors.ts";
import { foldCase } from "../../base/text.ts";
import { matchesMoreThan } from "../text.ts";
import { LIMITS, pastLimit } from "./limits.ts";
import type { Outline } from "./outline.ts";
import { YamlProblem } from "./parse.ts";
import type { Dialect } from "./scalars.ts";
import { type Skim, unreadEntries } from "./skim.ts";
import { type Document, Source } from "./source.ts";
import { plainKind } from "./split.ts";
import { UnknownAlias } from "./yaml.ts";

export interface Resource {
  data: JsonMap;
  document: Document;
  /** The resource's path in the document's data. Empty if the resource is the whole document. */
  root: Path;
  /** For a document that is embedded in a string, as an inline patch is: the field that holds the string. */
  host?: Field | undefined;
}

/** Chooses the resources to parse, from each resource's kind and unparsed text. */
export interface Selection {
  wants(kind: string, text: string): boolean;
  /** The fields of the resource to parse. Undefined parses all fields. */
  skim?(kind: string, text: string): Skim | undefined;
}

export const EVERYTHING: Selection = { wants: () => true };

/**
 * The resources that `selection` wants, plus any resource whose kind could be found only by parsing. A List is returned
 * too, followed by its items.
 */
export function readResources(source: Source, selection: Selection): Resource[] {
  const reader = new Reader(source, selection);
  for (const document of source.documents) reader.read(document);
  return reader.resources;
}

type Usage = Record<"resources" | "fileTokens" | "values", number>;

const ANCHOR = /&[\w-]+/g;
const ALIAS = /\*[\w-]+/g;

/** Gathers a source's resources, and enforces the limits on one file. */
class Reader {
  readonly resources: Resource[] = [];
  readonly #source: Source;
  readonly #selection: Selection;
  readonly #counted = new Set<Outline>();
  readonly #used: Usage = { resources: 0, fileTokens: 0, values: 0 };

  constructor(source: Source, selection: Selection) {
    this.#source = source;
    this.#selection = selection;
    this.#use("resources", source.documents.length);
  }

  /** If the document is an item of a List, `list` is the data of that List. */
  read(document: Document, list?: JsonMap): void {
    const kind = plainKind(document.text);
    if (kind === undefined || isListKind(kind)) {
      if (!this.#readItemByItem(document)) this.#parse(document, list);
    } else if (this.#selection.wants(kind, document.text)) {
      const skim = this.#selection.skim?.(kind, document.text);
      this.#parse(skim ? document.spliced(unreadEntries(document.text, skim)) : document, list);
    }
  }

  /**
   * Reads a List without its items, and then each item on its own. Returns false if the document must be parsed whole:
   * it is not a List in block style, or a YAML alias refers from one part of the List to another.
   */
  #readItemByItem(document: Document): boolean {
    if (!document.items || matchesMoreThan(ANCHOR, document.text, LIMITS.tokens)) return false;
    const { standIn, spans } = document.items;
    this.#require("resources", spans.length);
    const frame = document.spliced([standIn]);
    const items = spans.map(({ start, end }) => document.part(start, end));
    const anchors = new Set(document.text.match(ANCHOR)?.map((anchor) => anchor.slice(1)));
    if (anchors.size > 0 && [frame, ...items].some((part) => this.#hasOutsideAlias(part, anchors))) return false;
    const data = mapAt(frame.data);
    if (!isListKind(textAt(data, "kind"))) return false;
    this.#count(frame.outline);
    this.#use("resources", items.length);
    this.resources.push({ data, document: frame, root: [] });
    for (const item of items) this.read(item, data);
    return true;
  }

  /**
   * Whether one part of a List has an alias whose anchor is in another part. The part is parsed only if its text seems
   * to refer to one of the `anchors`.
   */
  #hasOutsideAlias(part: Document, anchors: Set<string>): boolean {
    for (const [alias] of part.text.matchAll(ALIAS)) {
      if (!anchors.has(alias.slice(1))) continue;
      const outline = part.tryOutline();
      if (outline instanceof YamlProblem) this.#use("fileTokens", part.text.length);
      else this.#count(outline);
      return outline instanceof UnknownAlias;
    }
    return false;
  }

  #parse(document: Document, list: JsonMap | undefined): void {
    this.#count(document.outline);
    this.#gather(document, document.data, [], list);
  }

  #gather(document: Document, value: Json, root: Path, list: JsonMap | undefined): void {
    if (Array.isArray(value)) {
      // A List's item that is read on its own parses as an array of one, and has been counted already.
      if (value.length > 1) this.#use("resources", value.length);
      for (const [i, item] of value.entries()) this.#gather(document, item, [...root, i], list);
    } else if (isMap(value)) {
      const data = list ? withTypeFrom(list, value) : value;
      const kind = textAt(data, "kind");
      if (kind) this.resources.push({ data, document, root });
      if (isListKind(kind)) this.#gather(document, listAt(data, "items"), [...root, "items"], data);
    }
  }

  #count(outline: Outline): void {
    if (this.#counted.has(outline)) return;
    this.#counted.add(outline);
    this.#use("fileTokens", outline.tokens);
    this.#use("values", outline.values);
  }

  #use(limit: keyof Usage, amount: number): void {
    this.#require(limit, amount);
    this.#used[limit] += amount;
  }

  #require(limit: keyof Usage, amount: number): void {
    if (this.#used[limit] + amount > LIMITS[limit]) throw pastLimit(limit, this.#source.file);
  }
}

function isListKind(kind: string | undefined): boolean {
  return kind?.endsWith("List") ?? false;
}

/** The API server's own lists, such as a ServiceList, do not repeat the type on each item. */
function withTypeFrom({ apiVersion = null, kind }: JsonMap, item: JsonMap): JsonMap {
  if (item.kind || item.apiVersion || kind === "ResourceList") return item;
  return { ...item, apiVersion, kind: String(kind).replace(/List$/, "") };
}

/** The resource's data as kubectl or kustomize reads it. This may parse the resource's text again. */
export function dataAs(resource: Resource, dialect: Dialect): JsonMap {
  return withDocument(resource, resource.document.readAs(dialect)).data;
}

/** The same resource, read from another parse of its document. A kind and apiVersion taken from its List are kept. */
export function withDocument({ data, root }: Resource, document: Document): Resource {
  return { data: { ...data, ...mapAt(document.data, ...root) }, document, root };
}

export function placeOf({ document, root }: Resource, path: Path = []): Place {
  return document.placeOf([...root, ...path]);
}

/** A value in a document, by its path. The value need not exist. */
export class Field {
  readonly document: Document;
  readonly path: Path;
  /** For a document that is embedded in a string, as an inline patch is: the field that holds the string. */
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

  /** The file in which the field is written. For a field of an inline patch, this is the file that holds the patch. */
  get outermost(): Source {
    return this.host?.outermost ?? this.document.source;
  }

  get parent(): Field {
    return new Field(this.document, this.path.slice(0, -1), this.host);
  }

  at(...path: Path): Field {
    return new Field(this.document, [...this.path, ...path], this.host);
  }

  /** Finds a child field as Go's JSON decoder does: ignoring case, and preferring the lower-case spelling. */
  named(name: string): Field {
    const spellings = Object.keys(mapAt(this.value)).filter((key) => foldCase(key) === foldCase(name));
    return this.at(spellings.sort().at(-1) ?? name);
  }

  /** The items of this list that are not null. */
  items(): Field[] {
    return listAt(this.value).flatMap((item, i) => (item === null ? [] : [this.at(i)]));
  }

  /** This field's string as a YAML source, read by kustomize's rules. Use this for an inline patch. */
  inline(): Source {
    const { file, line } = this.place;
    const inline = new Source(file, this.text ?? "", "kustomize", line);
    inline.aliases.reportTo(this.document.source.aliases, JSON.stringify([this.document.start, this.path]));
    return inline;
  }
}

export function fieldOf({ document, root }: Resource, host?: Field): Field {
  return new Field(document, root, host);
}

export function resourceAt({ document, path, value }: Field): Resource {
  return { data: mapAt(value), document, root: path };
}

/** All resources of a source. A List is left out, and its items are included. */
export function resourceFields(source: Source, host?: Field): Field[] {
  const resources = readResources(source, EVERYTHING).filter(({ data }) => !Array.isArray(data.items));
  return resources.map((resource) => fieldOf(resource, host));
}
