/** Turns edits of resources into the new text of their files. Every edit of YAML text goes through this module. */

import { groupBy, type Json, type JsonMap, mapAt, type Path } from "../../base/data.ts";
import { Field } from "../read/resources.ts";
import { Source } from "../read/source.ts";
import { opening } from "../read/split.ts";
import { applySplices, type Splice } from "../text.ts";
import { type Edit, splicesFor, withEdits } from "./splices.ts";

export function editOf({ document, path, host }: Field, value: Json | undefined): Edit {
  return { resource: { data: mapAt(document.data), document, root: [], host }, path, value };
}

/** A resource's data after the edits. */
export function editedData(data: JsonMap, edits: Edit[]): JsonMap {
  return mapAt(withEdits(data, edits));
}

/** The text of each source after the edits, in the order of `sources`. */
export function writeSources(sources: Source[], edits: Edit[]): string[] {
  const texts = new Map(Array.from(editedTexts(edits), ([source, text]) => [sourceId(source), text]));
  return sources.map((source) => texts.get(sourceId(source)) ?? source.text);
}

/**
 * The new text of each file that the edits change. Embedded YAML, such as an inline patch, is edited first, and its new
 * text then becomes an edit of the string that holds it.
 */
export function editedTexts(requested: Edit[]): Map<Source, string> {
  const edits = [...requested];
  const texts = new Map<Source, string>();
  const deepest = requested.reduce((depth, { resource }) => Math.max(depth, depthOf(resource.host)), 0);
  for (let depth = deepest; depth >= 0; depth--) {
    const here = edits.filter(({ resource }) => depthOf(resource.host) === depth);
    for (const ofSource of groupBy(here, ({ resource }) =>
      sourceId(resource.document.source, resource.host),
    ).values()) {
      const { document, host } = ofSource[0].resource;
      const text = editedText(document.source, ofSource);
      if (host) edits.push(editOf(host, text));
      else texts.set(document.source, text);
    }
  }
  return texts;
}

function editedText({ text }: Source, edits: Edit[]): string {
  const byDocument = groupBy(edits, ({ resource: { document } }) => `${document.start} ${document.text.length}`);
  const splices = [...byDocument.values()].flatMap((ofDocument) => {
    const { document } = ofDocument[0].resource;
    // Removing a key needs the whole document: the text to cut depends on the neighbouring keys, which may have been
    // left out of the parse (see skim.ts).
    const edited = ofDocument.some(({ value }) => value === undefined) ? document.whole : document;
    const rooted = ofDocument.map((edit) => ({ ...edit, path: edit.resource.root.concat(edit.path) }));
    return edited.inSource(splicesFor(edited.text, edited.outline, rooted));
  });
  const hasLoneReturns = !text.includes("\n") && text.includes("\r");
  const withReturns = (splice: Splice): Splice => ({ ...splice, text: splice.text.replaceAll("\n", "\r") });
  return applySplices(text, hasLoneReturns ? splices.map(withReturns) : splices);
}

/** An id for the field, which stays the same when the field's file is read again. */
export function fieldId({ document, path, host }: Field): string {
  return `${sourceId(document.source, host)}@${document.start} ${JSON.stringify(path)}`;
}

function sourceId({ file, text }: Source, host?: Field): string {
  return host ? fieldId(host) : `${file} ${text.length}`;
}

function depthOf(host: Field | undefined): number {
  return host ? depthOf(host.host) + 1 : 0;
}

/** Joins the texts of several files into one YAML stream. */
export function joinStreams(texts: string[]): string {
  if (texts.length === 1) return texts.join("");
  const lineEnd = texts[0]?.includes("\r\n") ? "\r\n" : "\n";
  const parts = texts.map((whole, i) => {
    const text = whole.replace(/^\uFEFF/, "");
    const start = opening(text);
    // kubectl would read the whole stream as JSON if it started with a brace.
    const marked = i === 0 ? !start.startsWith("{") : /^---(?:\s|$)/.test(start);
    const marker = marked ? "" : (start.startsWith("%") ? "..." : "---") + lineEnd;
    return marker + text + (text.endsWith("\n") ? "" : lineEnd);
  });
  return parts.join("");
}

/**
 * Sets values in a JSON text, or removes those that are undefined. The rest of the text stays byte for byte, so a
 * 64-bit number keeps its precision.
 */
export function editedJson(text: string, changes: [path: Path, value: Json | undefined][]): string {
  const source = new Source("JSON", text);
  const edits = source.documents.flatMap((document) =>
    changes.map(([path, value]) => editOf(new Field(document, path), value)),
  );
  return writeSources([source], edits).join("");
}
