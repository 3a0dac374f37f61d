/** A source is one file's text, split into documents and List items. Each part is parsed only when needed. */

import { TooLarge } from "../../base/allowance.ts";
import { type Json, type Path, textAt } from "../../base/data.ts";
import { InputError, type Place, type WrittenValue } from "../../base/errors.ts";
import { applySplices, columnAt, countUpTo, type Splice } from "../text.ts";
import { type Items, splitItems } from "./block.ts";
import { jsonOutline } from "./json.ts";
import { AliasLedger } from "./ledger.ts";
import { LIMITS, ORDINARY_ALIASES, pastLimit } from "./limits.ts";
import { hasTooManyLines, Lines, opensAsJson } from "./lines.ts";
import { type Item, itemsAlong, type Outline } from "./outline.ts";
import { StrayText, YamlProblem } from "./parse.ts";
import { type Dialect, dialectOf } from "./scalars.ts";
import { splitDocuments } from "./split.ts";
import { TooManyAliases, yamlOutline } from "./yaml.ts";

export class Source {
  readonly file: string;
  readonly text: string;
  readonly dialect: Dialect;
  /** The documents that are not empty. */
  readonly documents: Document[] = [];
  /** Counts what the YAML aliases expand to, in the documents and inline patches that have been parsed so far. */
  readonly aliases = new AliasLedger();
  readonly #hostLine: number | undefined;
  readonly #lines: Lines;

  /**
   * Splits a text into documents. For text that is embedded in a string, as an inline patch is, pass the string's line
   * as `hostLine`. Every place in the text is then reported at that line.
   */
  constructor(file: string, text: string, dialect: Dialect = "kubectl", hostLine?: number) {
    this.#hostLine = hostLine;
    this.file = file;
    this.text = text;
    this.dialect = dialect;
    if (hasTooManyLines(text)) throw pastLimit("lines", file);
    this.#lines = new Lines(text);
    for (const { start, end } of splitDocuments(this.#lines.text)) {
      this.documents.push(new Document(this, this.#lines.text.slice(start, end), (offset) => start + offset));
      if (this.documents.length > LIMITS.resources) throw pastLimit("resources", file);
    }
  }

  get isInline(): boolean {
    return this.#hostLine !== undefined;
  }

  lineAt(offset: number): number {
    return this.#hostLine ?? this.#lines.numberAt(offset);
  }
}

/** A part of a source that can be parsed on its own: a YAML document, or one item of a List. */
export class Document {
  readonly source: Source;
  readonly text: string;
  readonly #toSource: (offset: number) => number;
  /** The original document, if this document came from `spliced`. */
  #whole: Document | undefined;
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

  /** The same document, parsed by the rules of kubectl or of kustomize. */
  readAs(dialect: Dialect): Document {
    if (dialect === (this.#dialect ?? dialectOf(this.text, this.source.dialect))) return this;
    const document = new Document(this.source, this.text, this.#toSource);
    document.#dialect = dialect;
    document.#whole = this.#whole?.readAs(dialect);
    return document;
  }

  get outline(): Outline {
    const outline = this.tryOutline();
    if (!(outline instanceof YamlProblem)) return outline;
    const offset = this.#toSource(Math.min(outline.offset, this.text.trimEnd().length));
    const Failure = outline instanceof TooManyAliases ? TooLarge : InputError;
    throw new Failure(outline.message, { file: this.source.file, line: this.source.lineAt(offset) });
  }

  /** Where the entries of the document's `items` lie. Undefined if they cannot be found without parsing. */
  get items(): Items | undefined {
    this.#items ??= splitItems(this.text);
    return this.#items;
  }

  /** The outline, or the problem that keeps this text from being parsed on its own. */
  tryOutline(): Outline | YamlProblem {
    try {
      this.#outline ??= jsonOutline(this.text) ?? this.#counted(this.#parsedAsYaml());
      return this.#outline;
    } catch (error) {
      if (error instanceof YamlProblem) return error;
      throw error;
    }
  }

  part(start: number, end: number): Document {
    return new Document(this.source, this.text.slice(start, end), (offset) => this.#toSource(start + offset));
  }

  /**
   * A copy of this document with the splices in `cuts` applied, which remove or replace parts of the text. The copy's
   * offsets still map to the source. `cuts` must be in order.
   */
  spliced(cuts: Splice[]): Document {
    // For each cut: the offset in the new document where the text resumes, and the total length removed up to there.
    const ends: number[] = [];
    const shifts = [0];
    for (const { start, end, text } of cuts) {
      const shift = (shifts.at(-1) ?? 0) + end - start - text.length;
      ends.push(end - shift);
      shifts.push(shift);
    }
    const toWhole = (offset: number): number => offset + (shifts[countUpTo(ends, offset)] ?? 0);
    const document = new Document(this.source, applySplices(this.text, cuts), (offset) =>
      this.#toSource(toWhole(offset)),
    );
    document.#whole = this;
    return document;
  }

  /** The offset at which the document starts in the source's text. */
  get start(): number {
    return this.#whole?.start ?? this.#toSource(0);
  }

  /** The complete document from which `spliced` made this shortened copy. Any other document returns itself. */
  get whole(): Document {
    return this.#whole ?? this;
  }

  /** The place of the value at `path`. If that value does not exist, the place of its nearest parent that exists. */
  placeOf(path: Path): Place {
    const { source, outline } = this;
    const items = itemsAlong(outline.root, path);
    const offset = this.#toSource((items.at(-1) ?? outline.root).start);
    const writtenAs = ({ start, node }: Item, i: number): WrittenValue => {
      const [from, to] = [this.#toSource(start), this.#toSource(node.end)];
      const before = source.text.slice(Math.max(0, from - LIMITS.depth), from);
      const text = (): string => " ".repeat(columnAt(before, before.length)) + source.text.slice(from, to);
      return {
        path: path.slice(0, i + 1),
        value: node.value,
        text,
        firstLine: source.isInline ? undefined : source.lineAt(from),
      };
    };
    return { file: source.file, line: source.lineAt(offset), offset, written: () => items.map(writtenAs).reverse() };
  }

  /** Converts splices from offsets in this document to offsets in the source. */
  inSource(splices: Splice[]): Splice[] {
    return splices.map(({ start, end, text }) => ({ start: this.#toSource(start), end: this.#toSource(end), text }));
  }

  #counted(outline: Outline): Outline {
    const excess = outline.aliasedBytes - ORDINARY_ALIASES * this.text.length;
    if (excess > 0) this.source.aliases.enter(String(this.start), excess);
    return outline;
  }

  /** Like kubectl, this ignores stray text after a complete resource, except in a JSON file. */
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
