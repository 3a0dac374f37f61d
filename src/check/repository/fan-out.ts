/** Holds Flux and Argo CD objects to limits on what they deploy, since a few that deploy each other can multiply. */

import { Allowance, MIB, TooLarge } from "../../base/allowance.ts";
import { groupBy, type JsonMap } from "../../base/data.ts";
import type { Place } from "../../base/errors.ts";
import { perObject } from "../../base/memo.ts";
import { resourceName } from "../../kubernetes/resource.ts";
import type { Deployable } from "../render/deployable.ts";
import { kustomizationOf } from "../render/stages.ts";
import { type Declaration, type GitOpsObject, placeIn } from "./objects.ts";

/** How often a folder may be deployed by objects that it deploys itself. Flux's own Kustomization does so once. */
const MOST_LOOPS = 50;
/** An object's deployers may outnumber their documents by this many, as when each cluster gives them other variables. */
const MOST_VARIANTS = 250;
/** The same where objects on three levels each have several deployers, so that the variants multiply with each level. */
const MOST_NESTED_VARIANTS = 50;
/** Of one Application. Each source is told of all the others. */
const MOST_SOURCES = 200;
const MOST_DECLARATIONS = 50_000;
const MOST_BYTES = 64 * MIB;

/** An object with its variables filled in, and what it deploys. */
export interface FollowedObject {
  data: JsonMap;
  declarations: Declaration[];
}

/** Counts one round of the search for what is deployed. */
export class FanOut {
  /** By an object's key. A refusal holds in later rounds too, so that the search settles. */
  readonly #refusals: Map<string, TooLarge>;
  readonly #told = new Set<string>();
  /** By folder. */
  readonly #loops = new Map<string, number>();
  /** By an object's key. */
  readonly #deployers = new Map<string, { all: Set<Deployable>; documents: Set<string> }>();
  /** The key of each object that was followed in any round, by its data. */
  readonly #keys: WeakMap<JsonMap, string>;
  readonly #measured = new WeakSet<JsonMap>();
  readonly #declarations = new Allowance(
    MOST_DECLARATIONS,
    `the Flux and Argo CD objects multiply to more than ${MOST_DECLARATIONS}`,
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
    return this.#told.size > 0 && this.#told.has(keyOf(object));
  }

  /** Whether the object behind a deployable of the last round has been refused since. What it deploys needs no build. */
  isWithdrawn({ object, stages }: Deployable): boolean {
    return stages.length > 0 && object !== undefined && this.#refusals.has(this.#keys.get(object.data) ?? "");
  }

  /** Gives what `declare` makes of an object that `parent` deploys, and throws if that passes a limit. */
  async follow(
    object: GitOpsObject,
    parent: Deployable | undefined,
    declare: () => Promise<FollowedObject>,
  ): Promise<FollowedObject> {
    const key = keyOf(object);
    try {
      const refusal = this.#refusals.get(key);
      if (refusal) throw refusal;
      // Nothing more is made once the round is past a limit.
      this.#bytes.spend(0);
      this.#declarations.spend(0);
      const declared = await declare();
      this.#keys.set(declared.data, key);
      this.#countSize(declared);
      if (parent && declared.declarations.some((one) => "stages" in one)) this.#countDeployer(key, parent);
      for (const declaration of declared.declarations) this.#countLoop(declaration, parent);
      return declared;
    } catch (error) {
      if (error instanceof TooLarge) {
        this.#refusals.set(key, error);
        this.#told.add(key);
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
    for (const stage of declarations.flatMap((one) => ("stages" in one ? one.stages : [])))
      if (stage.type === "chart") this.#bytes.spend(stage.release?.values.length ?? 0);
  }

  #countDeployer(key: string, parent: Deployable): void {
    const { all, documents } = this.#deployers.get(key) ?? { all: new Set<Deployable>(), documents: new Set<string>() };
    this.#deployers.set(key, { all: all.add(parent), documents: documents.add(documentOf(parent)) });
    if (this.#variantsOf(key) <= MOST_NESTED_VARIANTS) return;
    const above = this.#keysAbove(parent);
    const levels = [key, ...above].filter((one) => (this.#deployers.get(one)?.documents.size ?? 0) > 1).length;
    const limit = levels > 2 ? MOST_NESTED_VARIANTS : MOST_VARIANTS;
    if (this.#variantsOf(key) <= limit) return;
    const refusal = new TooLarge(`the objects that deploy each other here multiply to more than ${limit} variants`);
    // The deployers that multiply go too, or else each of their variants would still be built.
    for (const deployer of above) if (this.#variantsOf(deployer) > 0) this.#refusals.set(deployer, refusal);
    throw refusal;
  }

  /** The keys of a deployable's own object, and of the objects that deploy that one. */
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
      throw new TooLarge(`this object deploys a folder that deploys it again, in more than ${MOST_LOOPS} ways`);
  }
}

const lengthOf = perObject((data: JsonMap) => JSON.stringify(data).length);

/** The objects of one template of a chart share a place, and differ in their names. */
const keyOf = perObject((object: GitOpsObject) =>
  placeKey(placeIn(object), object.home ? resourceName(object.data) : ""),
);

/** Each Application of a set counts as a document of its own, and so does each object that a chart renders. */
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
