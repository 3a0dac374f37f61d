/**
 * Flux parses a kustomization and writes it out again before the build. That drops every unknown field, so Flux builds
 * some kustomizations that plain kustomize refuses.
 */

import { isMap, type Json, type JsonMap, mapAt } from "../../base/data.ts";
import { onDemand } from "../../base/memo.ts";
import { foldCase } from "../../base/text.ts";
import type { Instruction } from "../../kustomize/load/instructions.ts";
import type { Tree } from "../../kustomize/load/tree.ts";

/**
 * The known fields of a mapping, each with the shape of its value, or undefined if the value is kept whole. A list has
 * the shape of its items.
 */
interface Shape {
  [field: string]: Shape | undefined;
}

function shape(plain: string, nested: Shape = {}): Shape {
  const fields = [...plain.split(" ").map((name): [string, undefined] => [name, undefined]), ...Object.entries(nested)];
  return Object.fromEntries(fields.map(([name, inner]) => [foldCase(name), inner]));
}

function kustomizationShape(): Shape {
  const options = shape("labels annotations disableNameSuffixHash immutable");
  const generator = "namespace name behavior literals files envs env";
  const patch = shape("path patch options", {
    target: shape("group version kind name namespace labelSelector annotationSelector"),
  });
  return shape(
    "apiVersion kind openapi namePrefix nameSuffix namespace commonLabels commonAnnotations crds vars sortOptions " +
      "imageTags helmGlobals helmCharts helmChartInflationGenerator configurations buildMetadata",
    {
      metadata: shape("name namespace labels annotations"),
      labels: shape("pairs includeSelectors includeTemplates includeVolumeClaimTemplates fields"),
      images: shape("name newName tagSuffix newTag digest"),
      replicas: shape("name count"),
      configMapGenerator: shape(generator, { options }),
      secretGenerator: shape(`${generator} type`, { options }),
      generatorOptions: options,
      patches: patch,
    },
  );
}

const KUSTOMIZATION = onDemand(kustomizationShape);

function pruned(value: Json, known: Shape | undefined): Json {
  if (!known) return value;
  if (Array.isArray(value)) return value.map((item) => pruned(item, known));
  if (!isMap(value)) return value;
  const kept = Object.entries(value).filter(([field]) => Object.hasOwn(known, foldCase(field)));
  return Object.fromEntries(kept.map(([field, inner]) => [field, pruned(inner, known[foldCase(field)])]));
}

/** Drops the unknown fields as Flux does. Flux rewrites only the top kustomization, and not its bases. */
export function withKnownFields(tree: Tree): Tree {
  const patch = (entry: JsonMap): JsonMap => mapAt(pruned(entry, KUSTOMIZATION().patches));
  const instruction = ({ whole, parts }: Instruction): Instruction => ({
    whole: patch(whole),
    parts: parts.map((part) => ({
      ...part,
      config: part.config && patch(part.config),
      target: mapAt(patch({ target: part.target }), "target"),
    })),
  });
  const top = {
    ...tree.top,
    fields: mapAt(pruned(tree.top.fields, KUSTOMIZATION())),
    patches: tree.top.patches.map(instruction),
    jsonPatches: tree.top.jsonPatches.map(instruction),
  };
  return { ...tree, top, layers: tree.layers.map((layer) => (layer === tree.top ? top : layer)) };
}
