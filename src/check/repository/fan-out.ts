/**
 * Limits how much Flux and Argo CD objects may deploy, since a few objects that deploy each other can multiply without
 * end.
 */

import { Allowance, MIB, TooLarge } from "../../base/allowance.ts";
import { groupBy, type JsonMap } from "../../base/data.ts";
import type { Place } from "../../base/errors.ts";
import { perObject } from "../../base/memo.ts";
import { resourceName } from "../../kubernetes/resource.ts";
import type { Deployable } from "../render/deployable.ts";
import { kustomizationOf } from "../render/stages.ts";
import { type Declaration, type GitOpsObject, placeIn } from "./objects.ts";

/** How often a folder may be deployed by objects from that same folder. Flux's bootstrap Kustomization does so once. */
const MOST_LOOPS = 50;
/**
 * The limit on variants among the deployers of one object. A variant is each further form of one YAML document, as when
 * several clusters deploy one Flux Kustomization with different variables.
 */
const MOST_VARIANTS = 250;
/**
 * The lower limit on variants where objects on three levels each have several deployers, as each level multiplies them.
 */
const MOST_NESTED_VARIANTS = 50;
/** The limit for one Application. Each source keeps a list of all the other sources, so the cost is quadratic. */
const MOST_SOURCES = 200;
const MOST_DECLARATIONS = 50_000;
const MOST_BYTES = 64 * MIB;

/** An object with its variables filled in, and what it deploys. */
export interface FollowedObject {
  data: JsonMap;
  declarations: Declaration[];
}

/** Enforces the limits during one round of `GitOps.find`. */
export class FanOut {
  /** The objects that passed a limit, by `keyOf`. They stay refused in later rounds, so that the search ends. */
  readonly #refusals: Map<string, TooLarge>;
  readonly #refusedThisRound = new Set<string>();
  /** For each folder, how often objects from that folder deploy the folder again. */
  readonly #loops = new Map<string, number>();
  /** For each object, by `keyOf`: the deployables that deploy the object, and the YAML documents that declare them. */
  readonly #deployers = new Map<string, { all: Set<Deployable>; documents: Set<string> }>();
  /** The key of each Flux or Argo CD object that any round has read, by the object's data. */
  readonly #keys: WeakMap<JsonMap, string>;
  readonly #measured = new WeakSet<JsonMap>();
  readonly #declarations = new Allowance(
    MOST_DECLARATIONS,
    `the Flux and Argo CD objects deploy more than ${MOST_DECLARATIONS} sources`,
  );
  readonly #bytes = new Allowance(
    MOST_BYTES,
    `the Flux and Argo CD objects expand to more than ${MOST_BYTES / MIB} MiB`,
  );

  constructor(lastRound?: FanOut) {
    this.#refusals = lastRound ? lastRound.#refusals : new Map();
    this.#keys = lastRound ? lastRound.#keys : new WeakMap();
  }

  /** Whether this round has refused the object already, under another deployer. */
  hasRefused(object: GitOpsObject): boolean {
    return this.#refusedThisRound.size > 0 && this.#refusedThisRound.has(keyOf(object));
  }

  /**
   * Whether the Flux or Argo CD object that declared a deployable in the last round has since passed a limit. If so,
   * the caller skips the deployable's build.
   */
  isWithdrawn({ object, stages }: Deployable): boolean {
    return stages.length > 0 && object !== undefined && this.#refusals.has(this.#keys.get(object.data) ?? "");
  }

  /** Calls `declare` for an object that `parent` deploys, and counts the result. Throws `TooLarge` beyond a limit. */
  async follow(
    object: GitOpsObject,
    parent: Deployable | undefined,
    declare: () => Promise<FollowedObject>,
  ): Promise<FollowedObject> {
    const key = keyOf(object);
    try {
      const refusal = this.#refusals.get(key);
      if (refusal) throw refusal;
      // Spending nothing throws if the round is already past a limit, which saves the work of `declare`.
      this.#bytes.spend(0);
      this.#declarations.spend(0);
      const declared = await declare();
      this.#keys.set(declared.data, key);
      this.#countSize(declared);
      if (parent && declared.declarations.some((declaration) => "stages" in declaration))
        this.#countDeployer(key, parent);
      for (const declaration of declared.declarations) this.#countLoop(declaration, parent);
      return declared;
    } catch (error) {
      if (error instanceof TooLarge) {
        this.#refusals.set(key, error);
        this.#refusedThisRound.add(key);
      }
      throw error;
    }
  }

  #countSize({ data, declarations }: FollowedObject): void {
    this.#declarations.spend(declarations.length);
    if (!this.#measured.has(data)) this.#bytes.spend(lengthOf(data));
    this.#measured.add(data);
    for (const [application, sources] of groupBy(declarations, ({ source }) => source?.application)) {
      if (sources.length > MOST_SOURCES) throw new TooLarge(`an Application has more than ${MOST_SOURCES} sources`);
      if (application) this.#bytes.spend(lengthOf(application));
    }
    for (const stage of declarations.flatMap((declaration) => ("stages" in declaration ? declaration.stages : [])))
      if (stage.type === "chart") this.#bytes.spend(stage.release?.values.length ?? 0);
  }

  #countDeployer(key: string, parent: Deployable): void {
    const { all, documents } = this.#deployers.get(key) ?? { all: new Set<Deployable>(), documents: new Set<string>() };
    this.#deployers.set(key, { all: all.add(parent), documents: documents.add(documentOf(parent)) });
    if (this.#variantsOf(key) <= MOST_NESTED_VARIANTS) return;
    const above = this.#keysAbove(parent);
    const levels = [key, ...above].filter((level) => (this.#deployers.get(level)?.documents.size ?? 0) > 1).length;
    const limit = levels > 2 ? MOST_NESTED_VARIANTS : MOST_VARIANTS;
    if (this.#variantsOf(key) <= limit) return;
    const refusal = new TooLarge(
      `the Flux and Argo CD objects that deploy this object are themselves deployed in more than ${limit} variants`,
    );
    // Refuse the deployers that have variants too, or else each of their variants would still be built.
    for (const deployer of above) if (this.#variantsOf(deployer) > 0) this.#refusals.set(deployer, refusal);
    throw refusal;
  }

  /**
   * The key of the object that declares a deployable, then the key of the object that deploys that object, and so on.
   */
  #keysAbove(deployable: Deployable | undefined): string[] {
    const key = deployable?.object && this.#keys.get(deployable.object.data);
    return key ? [key, ...this.#keysAbove(deployable.object?.parent)] : [];
  }

  #variantsOf(key: string): number {
    const deployers = this.#deployers.get(key);
    return deployers ? deployers.all.size - deployers.documents.size : 0;
  }

  #countLoop(declaration: Declaration, parent: Deployable | undefined): void {
    const stage = "stages" in declaration && kustomizationOf(declaration);
    if (!stage || !isBuiltAbove(stage.folder, parent)) return;
    const loops = (this.#loops.get(stage.folder) ?? 0) + 1;
    this.#loops.set(stage.folder, loops);
    if (loops > MOST_LOOPS)
      throw new TooLarge(
        `this object is part of a loop: objects in a folder deploy that same folder more than ${MOST_LOOPS} times`,
      );
  }
}

const lengthOf = perObject((data: JsonMap) => JSON.stringify(data).length);

/**
 * Identifies an object across rounds by its place. The objects of one chart template share a place, so their names
 * count too.
 */
const keyOf = perObject((object: GitOpsObject) =>
  placeKey(placeIn(object), object.home ? resourceName(object.data) : ""),
);

/**
 * Identifies the YAML document that declares a deployable. Each Application of an ApplicationSet counts as a separate
 * document, and so does each object that a chart renders.
 */
const documentOf = perObject(({ id, object }: Deployable) => {
  if (!object) return id;
  const isGenerated = object.data.kind === "ApplicationSet" || object.place.offset === undefined;
  return placeKey(object.place, isGenerated ? id : "");
});

function placeKey({ file, line, offset }: Place, name: string): string {
  return JSON.stringify([file, line, offset, name]);
}

function isBuiltAbove(folder: string, parent: Deployable | undefined): boolean {
  return parent !== undefined && (parent.folder === folder || isBuiltAbove(folder, parent.object?.parent));
}
