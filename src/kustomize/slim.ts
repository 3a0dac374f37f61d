/** CustomResourceDefinitions are most of what kustomize spends time on, and the private copy needs only their names. */
import { blockEntries } from "../manifests/block.ts";
import type { Piece } from "../manifests/source.ts";
import { Source } from "../manifests/source.ts";
import { plainKind } from "../manifests/split.ts";
import { applySplices, type Splice } from "../manifests/text.ts";

/** The text without the bodies of its definitions, or undefined if it has none. */
export function slimmed(text: string): string | undefined {
  const source = new Source("", text, "kustomize");
  const cuts = source.documents.filter(({ text }) => plainKind(text) === "CustomResourceDefinition").flatMap(bodyOf);
  return cuts.length > 0 ? applySplices(source.text, cuts) : undefined;
}

function bodyOf(definition: Piece): Splice[] {
  const { text } = definition;
  const spec = blockEntries(text)?.find(({ key }) => key === "spec");
  // What follows may have an alias of an anchor in the body.
  if (!spec || text.includes("*", spec.end)) return [];
  return definition.inSource([{ start: spec.start - spec.column, end: spec.end, text: "" }]);
}
