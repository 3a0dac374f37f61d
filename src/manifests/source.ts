/** One file's text: its documents and list items, each parsed only when asked for, and written back with edits. */
import { type Json, type Path, textAt } from "../base/data.ts";
import { InputError } from "../base/errors.ts";
import { type Dialect, dialectOf } from "./dialect.ts";
import { type Edit, splicesFor } from "./edit.ts";
import { type Items, splitItems } from "./items.ts";
import { jsonOutline } from "./json.ts";
import { Lines, opensAsJson } from "./lines.ts";
import { itemsAlong, type Outline } from "./outline.ts";
import { StrayText, YamlProblem } from "./parse.ts";
import { splitDocuments } from "./split.ts";
import { applySplices, type Splice } from "./text.ts";
import { UnknownAlias, yamlOutline } from "./yaml.ts";

export class Source {
  readonly file: string;
  readonly text: string;
  readonly dialect: Dialect;
  /** Without the empty ones. */
  readonly documents: Piece[];
  readonly #hostLine: number | undefined;
  readonly #lines: Lines;

  /** Text that is a value in another file is reported at `hostLine`, the line of that value. */
  constructor(file: string, text: string, dialect: Dialect = "kubectl", hostLine?: number) {
    this.#hostLine = hostLine;
    this.file = file;
    this.text = text;
    this.dialect = dialect;
    this.#lines = new Lines(text);
    this.documents = splitDocuments(this.#lines.text).map(
      ({ start, end }) => new Piece(this, this.#lines.text.slice(start, end), (offset) => start + offset),
    );
  }

  lineAt(offset: number): number {
    return this.#hostLine ?? this.#lines.numberAt(offset);
  }

  /** The text with the edits made. Pieces that lie inside another come before it. */
  edited(edits: Iterable<[Piece, Edit[]]>): string {
    const splices = [...edits].flatMap(([piece, own]) => piece.splices(own));
    const hasLoneReturns = !this.text.includes("\n") && this.text.includes("\r");
    const withReturns = (splice: Splice): Splice => ({ ...splice, text: splice.text.replaceAll("\n", "\r") });
    return applySplices(this.text, hasLoneReturns ? splices.map(withReturns) : splices);
  }
}

/** A stretch of a source that parses on its own. */
export class Piece {
  readonly source: Source;
  readonly text: string;
  readonly #toSource: (offset: number) => number;
  /** What this piece was cut down from. */
  #whole: Piece | undefined;
  #dialect: Dialect | undefined;
  #outline: Outline | undefined;
  #items: Items | undefined;

  constructor(source: Source, text: string, toSource: (offset: number) => number) {
    this.source = source;
    this.text = text;
    this.#toSource = toSource;
  }

  get data(): Json {
    return this.outline.root.value;
  }

  /** The same text as that tool reads it. */
  readAs(dialect: Dialect): Piece {
    const piece = new Piece(this.source, this.text, this.#toSource);
    piece.#dialect = dialect;
    piece.#whole = this.#whole?.readAs(dialect);
    return piece;
  }

  get outline(): Outline {
    try {
      return this.#parsed();
    } catch (error) {
      if (!(error instanceof YamlProblem)) throw error;
      const offset = this.#toSource(Math.min(error.offset, this.text.trimEnd().length));
      throw new InputError(error.message, { file: this.source.file, line: this.source.lineAt(offset) });
    }
  }

  /** Where the entries of its `items` are, if they can be told without a parse. */
  get items(): Items | undefined {
    this.#items ??= splitItems(this.text);
    return this.#items;
  }

  /** Whether it has an alias of an anchor that lies outside it. */
  get isDependent(): boolean {
    try {
      this.#parsed();
      return false;
    } catch (error) {
      return error instanceof UnknownAlias;
    }
  }

  part(start: number, end: number): Piece {
    return new Piece(this.source, this.text.slice(start, end), (offset) => this.#toSource(start + offset));
  }

  /** This piece with some stretches, given in order, left out or replaced by a stand-in. */
  spliced(cuts: Splice[]): Piece {
    const toWhole = (offset: number): number =>
      cuts.reduce(
        (at, { start, end, text }) => (at >= start + text.length ? at + end - start - text.length : at),
        offset,
      );
    const piece = new Piece(this.source, applySplices(this.text, cuts), (offset) => this.#toSource(toWhole(offset)));
    piece.#whole = this;
    return piece;
  }

  /** The line of the value at `path`, or of the nearest one above it. */
  lineOf(path: Path): number {
    const { root } = this.outline;
    const { start } = itemsAlong(root, path).at(-1) ?? root;
    return this.source.lineAt(this.#toSource(start));
  }

  splices(edits: Edit[]): Splice[] {
    // Which text goes with a removed key depends on the keys beside it, and some of those may be left out.
    if (this.#whole && edits.some(({ value }) => value === undefined)) return this.#whole.splices(edits);
    return this.inSource(splicesFor(this.text, this.outline, edits));
  }

  /** Splices of this piece's text, as splices of the source's. */
  inSource(splices: Splice[]): Splice[] {
    return splices.map(({ start, end, text }) => ({ start: this.#toSource(start), end: this.#toSource(end), text }));
  }

  #parsed(): Outline {
    this.#outline ??= jsonOutline(this.text) ?? this.#parsedAsYaml();
    return this.#outline;
  }

  /** kubectl passes over what follows a resource in its document, except in a file of JSON. */
  #parsedAsYaml(): Outline {
    const { text, source } = this;
    const dialect = this.#dialect ?? dialectOf(text, source.dialect);
    try {
      return yamlOutline(text, dialect);
    } catch (error) {
      if (!(error instanceof StrayText) || opensAsJson(source.text)) throw error;
      const outline = yamlOutline(text.slice(0, error.offset), dialect);
      if (!textAt(outline.root.value, "kind")) throw error;
      return outline;
    }
  }
}
