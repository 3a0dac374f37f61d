/** A route is the way that the function's output takes through the overlays, with the steps that it meets there. */

import type { JsonMap } from "../../base/data.ts";
import type { Instruction } from "../load/instructions.ts";
import { type FunctionStep, type Layer, layersIn, type Tree } from "../load/tree.ts";
import type { Step } from "../replay/steps.ts";
import { afterFields, afterInstruction, NO_EDITS, type Reach, reachTest } from "./reach.ts";

/** One way from the function to a kustomization that is built. A base that is included twice has two routes. */
export interface Route {
  /**
   * The function's own kustomization, and then each kustomization that acts on the function's output, in kustomize's
   * order.
   */
  layers: Layer[];
  /** The patches and replacements after the function whose damage no later run of portmend repairs. */
  steps: { step: Step; reaches(data: JsonMap): Reach }[];
  /** Whether a later run of portmend follows the patches, and so restores what they drop. */
  isRepaired: boolean;
}

/** What the function knows of the overlays that include its kustomization. */
export interface Overlays {
  routes: Route[];
  /**
   * True if the running build takes all of the routes. False if they are the routes of every build that might be
   * running.
   */
  isThisBuild: boolean;
  /** Why the search may have missed some overlays. */
  unseen?: { reason: string; remedy: string } | undefined;
}

/** Picks the function whose routes are wanted. */
export type IsOwn = (step: FunctionStep, layer: Layer) => boolean;

export function routesIn(tree: Tree, isOwn: IsOwn): Route[] {
  function from(layer: Layer, later: Layer[]): Route[] {
    const components = componentsOf(layer);
    const after = (acting: Layer[]): Layer[] => [...acting.flatMap(withComponents), layer, ...later];
    const isOwnInstruction = ({ parts }: Instruction): boolean =>
      parts.some(({ step }) => step.type === "function" && isOwn(step, layer));
    return [
      ...layer.transformers.flatMap((transformer, i) =>
        isOwnInstruction(transformer) ? [routeFrom(layer, i, later)] : [],
      ),
      ...layersIn({ resources: layer.resources, components: [] }).flatMap((base) => from(base, after(components))),
      ...components.flatMap((component, i) => from(component, after(components.slice(i + 1)))),
    ];
  }
  return from(tree.top, []);
}

function componentsOf({ components }: Layer): Layer[] {
  return layersIn({ resources: [], components });
}

/** A kustomization's components act before its own patches do. */
function withComponents(layer: Layer): Layer[] {
  return [...componentsOf(layer).flatMap(withComponents), layer];
}

/** `index` is the function's position among the transformers of `ownLayer`. */
function routeFrom(ownLayer: Layer, index: number, later: Layer[]): Route {
  const route: Route = { layers: [ownLayer, ...later], steps: [], isRepaired: false };
  let edits = NO_EDITS;
  function pass(instructions: Instruction[]): void {
    for (const instruction of instructions) {
      for (const part of instruction.parts) {
        const { step } = part;
        if (step.type === "function" && step.seesPatches) Object.assign(route, { steps: [], isRepaired: true });
        if (["merge", "json", "replace"].includes(step.type))
          route.steps.push({ step, reaches: reachTest(part, edits) });
      }
      edits = afterInstruction(edits, instruction);
    }
  }
  pass(ownLayer.transformers.slice(index + 1));
  for (const layer of later) {
    pass(layer.patches);
    edits = afterFields(edits, layer.fields);
    pass([...layer.jsonPatches, ...layer.transformers]);
  }
  return route;
}
