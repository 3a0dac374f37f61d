/** The parts of patches that kustomize passes over without merging anything, so that no list's history shows them. */
import { mapAt, repeats } from "../base/data.ts";
import type { Finding } from "../findings/finding.ts";
import type { Field } from "../manifests/field.ts";
import { portLists } from "../ports/lists.ts";
import type { Output } from "./output.ts";
import type { Survey } from "./risk.ts";
import { bearsOnPorts, contentsOf } from "./risk.ts";
import { partsOf, type Tree } from "./tree.ts";

export function ignoredPatches(tree: Tree, output: Output, survey: Survey): Finding[] {
  const hits = new Set([...output.values()].flatMap((traced) => traced.hits));
  return partsOf(tree).flatMap((part): Finding[] => {
    const { step } = part;
    if (step.type !== "merge" || !bearsOnPorts(part, survey) || !contentsOf(step.patch).ports) return [];
    if (step.patch.at("$patch").value === "replace" && !hits.has(step.id)) {
      const message = "kustomize ignores this whole patch, so the ports stay as they were";
      return [{ rule: "unsure-list", message, remedy: "Move `$patch: replace` down to `spec`", place: step.place }];
    }
    return repeatedContainers(step.patch, survey);
  });
}

function repeatedContainers(patch: Field, { podKinds }: Survey): Finding[] {
  const lists = portLists(mapAt(patch.value), podKinds).filter(({ container }) => container);
  const namesakes = repeats(lists, ({ podSpec, container }) => `${podSpec?.name} ${container}`);
  const ignored = namesakes.flatMap(([, ...later]) => later).filter(({ ports }) => ports.length > 0);
  return ignored.map(({ container, path }) => ({
    rule: "unsure-list",
    message: `this patch lists container ${container} again, and kustomize ignores that entry with its ports`,
    remedy: "List the container once",
    place: patch.at(...path).place,
  }));
}
