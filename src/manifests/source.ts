/** One file's text: its documents and list items, each parsed only when asked for, and written back with edits. */
import type { Json, Path } from "../base/data.ts";
import { InputError } from "../base/errors.ts";
import { type Dialect, dialectOf } from "./dialect.ts";
import { type Edit, splicesFor } from "./edit.ts";
import { type Items, splitItems } from "./items.ts";
import { jsonOutline } from "./json.ts";
import { itemsAlong, type Outline } from "./outline.ts";
import { YamlProblem } from "./parse.ts";
import { opening, splitDocuments } from "./split.ts";
import { applySplices, type Splice } from "./text.ts";
import { UnknownAlias, yamlOutline } from "./yaml.ts";

export class Source {
  readonly file: string;
  readonly text: string;
  readonly dialect: Dialect;
  /** Without the empty ones. */
  readonly documents: Piece[];
  readonly #hostLine: number | undefined;
  /** The text as it is read. Its offsets are those of `text`. */
  readonly #lines: string;
  /** As far as they have been asked for. */
  readonly #lineStarts = [0];

  /** Text that is a value in another file is reported at `hostLine`, the line of that value. */
  constructor(file: string, text: string, dialect: Dialect = "kubectl", hostLine?: number) {
    this.#hostLine = hostLine;
    this.file = file;
    this.text = text;
    this.dialect = dialect;
    this.#lines = withLineFeeds(text);
    this.documents = splitDocuments(this.#lines).map(
      ({ start, end }) => new Piece(this, this.#lines.slice(start, end), (offset) => start + offset),
    );
  }

  lineAt(offset: number): number {
    if (this.#hostLine) return this.#hostLine;
    const starts = this.#lineStarts;
    for (let last = starts.at(-1) ?? 0; last <= offset; starts.push(last)) {
      last = this.#lines.indexOf("\n", last) + 1 || Number.POSITIVE_INFINITY;
    }
    let [low, high] = [0, starts.length];
    while (high - low > 1) {
      const middle = (low + high) >> 1;
      if ((starts[middle] ?? 0) <= offset) low = middle;
      else high = middle;
    }
    return high;
  }

  /** The text with the edits made. Pieces that lie inside another come before it. */
  edited(edits: Iterable<[Piece, Edit[]]>): string {
    const splices = [...edits].flatMap(([piece, own]) => piece.splices(own));
    const hasLoneReturns = !this.text.includes("\n") && this.text.includes("\r");
    const withReturns = (splice: Splice): Splice => ({ ...splice, text: splice.text.replaceAll("\n", "\r") });
    return applySplices(this.text, hasLoneReturns ? splices.map(withReturns) : splices);
  }
}

/**
 * Go's YAML readers also end a line at a lone carriage return, and at Unicode's line breaks. The last two of those stay
 * in a value, so they count only before what may be an entry.
 */
const OTHER_LINE_ENDS = /\r(?!\n)|\x85|[\u2028\u2029](?= *(?:[-#\r\n]|[^\s:]+:\s|$))/g;

function withLineFeeds(text: string): string {
  const isJson = opening(text).startsWith("{");
  return text.replace(isJson ? /\r(?!\n)/g : OTHER_LINE_ENDS, "\n");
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
    const { text, source } = this;
    this.#outline ??= jsonOutline(text) ?? yamlOutline(text, this.#dialect ?? dialectOf(text, source.dialect));
    return this.#outline;
  }
}
