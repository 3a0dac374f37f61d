/**
 * The patches that `--fix` adds to an overlay test the base, and fail the build once the base has changed. This file
 * finds which of those patches fail.
 */

import { relative } from "node:path";
import { groupBy, textAt } from "../../base/data.ts";
import { InputError, type Place } from "../../base/errors.ts";
import type { Instruction } from "../load/instructions.ts";
import type { Layer, Member, Tree } from "../load/tree.ts";
import { isAddedByFix } from "../replay/fix-comments.ts";
import { BuildFailure } from "../run.ts";

/** The test patch and the repair patch for one resource. The user must delete both. */
type Pair = Instruction[];

/**
 * For a tree that failed to build: an error that names the failing patches of `--fix`. Undefined if the tree fails
 * without those patches too.
 */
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

  /** Bisects `suspects`. The tree is known to build with the `sound` pairs, and to fail once the suspects are added. */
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

/** The search may cost two builds for each pair. With more pairs than this, the user is told to delete them all. */
const MOST_SEARCHED = 64;

function isAdded({ whole }: Instruction): boolean {
  return isAddedByFix(textAt(whole, "patch") ?? "");
}

function patchesAt(places: Place[]): string {
  const byFile = Array.from(
    groupBy(places, ({ file }) => file),
    ([file, inFile]) => {
      const lines = [...new Set(inFile.map(({ line }) => line))];
      return `${lines.length > 1 ? "lines" : "line"} ${lines.join(" and ")} of ${relative(".", file)}`;
    },
  );
  return `the ${places.length > 1 ? "patches" : "patch"} at ${byFile.join(", and at ")}`;
}

function without(tree: Tree, omitted: Set<Instruction>): Tree {
  const layers: Layer[] = [];
  const member = (entry: Member): Member =>
    entry.type === "layer" ? { ...entry, layer: rewritten(entry.layer) } : entry;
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
