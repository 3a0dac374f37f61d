/** One file's text: its documents and list items, each parsed only when asked for, and written back with edits. */
import type { Json, Path } from "../base/data.ts";
import { InputError } from "../base/errors.ts";
import { type Edit, splicesFor } from "./edit.ts";
import { applySplices, type Splice } from "./layout.ts";
import { childOf, type Node, type Outline, outline, UnknownAlias } from "./outline.ts";
import { type Dialect, parseYaml, YamlProblem } from "./parse.ts";
import { opening, splitDocuments } from "./split.ts";

export class Source {
  readonly file: string;
  readonly text: string;
  readonly dialect: Dialect;
  /** Without the empty ones. */
  readonly documents: Piece[];
  readonly #hostLine: number | undefined;
  /** As far as they have been asked for. */
  readonly #lineStarts = [0];

  /** Text that is a value in another file is reported at `hostLine`, the line of that value. */
  constructor(file: string, text: string, dialect: Dialect = "kustomize", hostLine?: number) {
    this.#hostLine = hostLine;
    this.file = file;
    this.text = text;
    this.dialect = dialect;
    this.documents = splitDocuments(text)
      .map(({ start, end }) => new Piece(this, text.slice(start, end), (offset) => start + offset))
      .filter((piece) => opening(piece.text));
  }

  lineAt(offset: number): number {
    if (this.#hostLine) return this.#hostLine;
    const starts = this.#lineStarts;
    for (let last = starts.at(-1) ?? 0; last <= offset; starts.push(last)) {
      last = this.text.indexOf("\n", last) + 1 || Number.POSITIVE_INFINITY;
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
    return applySplices(
      this.text,
      [...edits].flatMap(([piece, own]) => piece.splices(own)),
    );
  }
}

/** A stretch of a source that parses on its own. */
export class Piece {
  readonly source: Source;
  readonly text: string;
  readonly #toSource: (offset: number) => number;
  #outline: Outline | undefined;

  constructor(source: Source, text: string, toSource: (offset: number) => number) {
    this.source = source;
    this.text = text;
    this.#toSource = toSource;
  }

  get data(): Json {
    return this.#located(() => this.#parsed().root.value);
  }

  /** Whether an anchor or alias may tie this piece to the text around it. */
  get entangled(): boolean {
    return this.#located(() => {
      try {
        return this.#parsed().anchored;
      } catch (error) {
        if (error instanceof UnknownAlias) return true;
        throw error;
      }
    });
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
    return new Piece(this.source, applySplices(this.text, cuts), (offset) => this.#toSource(toWhole(offset)));
  }

  /** The line of the value at `path`, or of the nearest one above it. */
  lineOf(path: Path): number {
    let node: Node = this.#parsed().root;
    let offset = node.start;
    for (const step of path) {
      const item = childOf(node, step);
      if (!item) break;
      ({ node, start: offset } = item);
    }
    return this.source.lineAt(this.#toSource(offset));
  }

  splices(edits: Edit[]): Splice[] {
    return this.inSource(this.#located(() => splicesFor(this.text, this.#parsed(), edits)));
  }

  /** Splices of this piece's text, as splices of the source's. */
  inSource(splices: Splice[]): Splice[] {
    return splices.map(({ start, end, text }) => ({ start: this.#toSource(start), end: this.#toSource(end), text }));
  }

  #parsed(): Outline {
    this.#outline ??= outline(parseYaml(this.text, this.source.dialect), this.text);
    return this.#outline;
  }

  #located<Result>(work: () => Result): Result {
    try {
      return work();
    } catch (error) {
      if (!(error instanceof YamlProblem)) throw error;
      const offset = this.#toSource(Math.min(error.offset, this.text.trimEnd().length));
      throw new InputError(error.message, { file: this.source.file, line: this.source.lineAt(offset) });
    }
  }
}
