/** The patches that `--fix` added to a tree test their base. This finds those that stop the build once it has changed. */

import { relative } from "node:path";
import { groupBy, textAt } from "../../base/data.ts";
import { InputError, type Place } from "../../base/errors.ts";
import type { Instruction } from "../load/instructions.ts";
import type { Layer, Member, Tree } from "../load/tree.ts";
import { isAddedByFix } from "../replay/fix-comments.ts";
import { BuildFailure } from "../run.ts";

/** The test and the repair for one resource, which are deleted together. */
type Pair = Instruction[];

/** `tree` did not build. Undefined unless it builds without some patches of `--fix`. */
export async function blameAddedPatches(
  tree: Tree,
  build: (tree: Tree) => Promise<unknown>,
): Promise<InputError | undefined> {
  const pairs = tree.layers.flatMap(({ patches }) => [
    ...groupBy(patches.filter(isAdded), ({ whole }) => JSON.stringify(whole.target)).values(),
  ]);

  async function buildsWith(kept: Pair[]): Promise<boolean> {
    try {
      await build(without(tree, new Set(pairs.filter((pair) => !kept.includes(pair)).flat())));
      return true;
    } catch (error) {
      if (!(error instanceof BuildFailure)) throw error;
      return false;
    }
  }

  /** The tree builds with the pairs of `sound`, and not with the `suspects` too. */
  async function culpritsAmong(suspects: Pair[], sound: Pair[]): Promise<Pair[]> {
    if (suspects.length === 1) return suspects;
    const culprits: Pair[] = [];
    let kept = sound;
    for (const half of [suspects.slice(0, suspects.length >> 1), suspects.slice(suspects.length >> 1)]) {
      if (!(await buildsWith([...kept, ...half]))) culprits.push(...(await culpritsAmong(half, kept)));
      kept = [...kept, ...half.filter((pair) => !culprits.includes(pair))];
    }
    return culprits;
  }

  if (pairs.length === 0 || !(await buildsWith([]))) return undefined;
  const culprits = pairs.length > MOST_SEARCHED ? pairs : await culpritsAmong(pairs, []);
  const places = culprits.flat().flatMap(({ parts }) => parts.map(({ step }) => step.place));
  const remedy = `Delete ${patchesAt(places)}, and run \`portmend check --fix\` again`;
  const problem = "kustomize cannot build this: the base has changed under a patch that --fix added";
  return new InputError(problem, places[0], remedy, "kustomize");
}

/** The search may cost two builds for each pair. Beyond this many pairs, all are to be deleted and written anew. */
const MOST_SEARCHED = 64;

function isAdded({ whole }: Instruction): boolean {
  return isAddedByFix(textAt(whole, "patch") ?? "");
}

function patchesAt(places: Place[]): string {
  const byFile = Array.from(
    groupBy(places, ({ file }) => file),
    ([file, own]) => {
      const lines = [...new Set(own.map(({ line }) => line))];
      return `${lines.length > 1 ? "lines" : "line"} ${lines.join(" and ")} of ${relative(".", file)}`;
    },
  );
  return `the ${places.length > 1 ? "patches" : "patch"} at ${byFile.join(", and at ")}`;
}

function without(tree: Tree, omitted: Set<Instruction>): Tree {
  const layers: Layer[] = [];
  const member = (one: Member): Member => (one.type === "layer" ? { ...one, layer: rewritten(one.layer) } : one);
  function rewritten(layer: Layer): Layer {
    const { resources, components, patches } = layer;
    const shorter = {
      ...layer,
      resources: resources.map(member),
      components: components.map(member),
      patches: patches.filter((patch) => !omitted.has(patch)),
    };
    layers.push(shorter);
    return shorter;
  }
  return { ...tree, top: rewritten(tree.top), layers };
}
