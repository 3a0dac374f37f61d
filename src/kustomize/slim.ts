/** CustomResourceDefinitions are most of what kustomize spends time on, and the private copy needs only their names. */
import { readSource } from "../manifests/files.ts";
import { applySplices } from "../manifests/layout.ts";
import { skimFor, unreadLines } from "../manifests/skim.ts";
import { plainKind } from "../manifests/split.ts";

const IDENTITY = skimFor(["apiVersion", "kind", "metadata"]);

/** The file's text without the bodies of its definitions, or undefined if it has none. */
export function slimmed(file: string): string | undefined {
  const source = readSource(file);
  const definitions = source.documents.filter(({ text }) => plainKind(text) === "CustomResourceDefinition");
  const cuts = definitions.flatMap((piece) => piece.inSource(unreadLines(piece.text, IDENTITY)));
  return cuts.length > 0 ? applySplices(source.text, cuts) : undefined;
}
