/** One file's text: its documents and list items, each parsed only when asked for, and written back with edits. */
import type { Json, Path } from "../data.ts";
import { InputError } from "../errors.ts";
import { type Edit, splicesFor } from "./edit.ts";
import { applySplices, type Splice } from "./layout.ts";
import { childOf, lineEndBefore, type Node, type Outline, outline, UnknownAlias } from "./outline.ts";
import { type Dialect, parseYaml, YamlProblem } from "./parse.ts";
import { opening, splitDocuments } from "./split.ts";

export class Source {
  readonly file: string;
  readonly text: string;
  readonly dialect: Dialect;
  /** Without the empty ones. */
  readonly documents: Piece[];
  #lineStarts: number[] | undefined;

  constructor(file: string, text: string, dialect: Dialect = "kustomize") {
    this.file = file;
    this.text = text;
    this.dialect = dialect;
    this.documents = splitDocuments(text)
      .map(({ start, end }) => new Piece(this, text.slice(start, end), (offset) => start + offset))
      .filter((piece) => opening(piece.text));
  }

  lineAt(offset: number): number {
    this.#lineStarts ??= [0, ...Array.from(this.text.matchAll(/\n/g), (match) => match.index + 1)];
    let [low, high] = [0, this.#lineStarts.length];
    while (high - low > 1) {
      const middle = (low + high) >> 1;
      if ((this.#lineStarts[middle] ?? 0) <= offset) low = middle;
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

  /** This piece with `standIn` in place of the whole lines from `start` to `end`. */
  without(start: number, end: number, standIn: string): Piece {
    const resume = end - lineEndBefore(this.text, end);
    const shift = resume - start - standIn.length;
    const text = this.text.slice(0, start) + standIn + this.text.slice(resume);
    return new Piece(this.source, text, (offset) => this.#toSource(offset > start ? offset + shift : offset));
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
    return this.#located(() => splicesFor(this.text, this.#parsed(), edits)).map(({ start, end, text }) => ({
      start: this.#toSource(start),
      end: this.#toSource(end),
      text,
    }));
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
