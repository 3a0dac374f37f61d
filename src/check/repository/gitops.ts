/** Finds what Flux and Argo CD deploy, from their objects as whatever deploys those leaves them. */

import { dirname } from "node:path";
import { distinctBy, get, groupBy, type JsonMap, textAt } from "../../base/data.ts";
import { InputError, isExpected, messageOf } from "../../base/errors.ts";
import { inParallel } from "../../base/parallel.ts";
import { isInside, slashed } from "../../base/paths.ts";
import { resourceName, statedNamespace, title } from "../../kubernetes/resource.ts";
import { hasFlag } from "../../kustomize/run.ts";
import { addsNoStep, type Deployable, readsOfStages, type Stage, signatureOf } from "../render/deployable.ts";
import { chartOf, kustomizationOf } from "../render/stages.ts";
import { applicationSetDeclarations } from "./application-set.ts";
import { argoDeclarations } from "./argo.ts";
import { DeployedObjects, deploys, type LookUp } from "./deployed-objects.ts";
import { FanOut, type FollowedObject } from "./fan-out.ts";
import { fluxDeclarations } from "./flux.ts";
import { fluxInstanceDeclarations } from "./flux-instance.ts";
import { type Artifacts, indexArtifacts } from "./flux-sources.ts";
import { withVariables } from "./flux-variables.ts";
import { helmReleaseDeclaration } from "./helm-release.ts";
import type { ObjectsInCharts } from "./hidden-objects.ts";
import { cannotFollow, type Declaration, type GitOpsObject, mayAddSteps, placeIn } from "./objects.ts";
import type { RepositoryContext } from "./repository.ts";

/** An object that patches itself would never settle, and a chart can render ever more objects that deploy it again. */
const MOST_ROUNDS = 12;
const MOST_FROM_CHARTS = 2000;

export class GitOps {
  readonly #context: RepositoryContext;
  readonly #manifests: string[];
  readonly #objects: DeployedObjects;
  readonly #artifactsOf: Artifacts;
  /** Of objects that refer to no other, and so are the same in every round. */
  readonly #declarations = new WeakMap<GitOpsObject, Declaration[]>();

  /** `manifests` are the files that may hold objects, and `paths` those that are to be checked. */
  constructor(manifests: string[], paths: string[], context: RepositoryContext, onDisk?: GitOps) {
    const { change } = context;
    this.#context = context;
    this.#manifests = manifests;
    this.#objects = new DeployedObjects(
      context,
      ({ folder, reads }) =>
        paths.some((path) => isInside(path, folder)) && (!change || change.affectsAll || change.isReadBy(reads)),
      onDisk ? onDisk.#objects : undefined,
    );
    this.#artifactsOf = indexArtifacts(
      this.#objects.writtenIn(manifests).map(({ data }) => data),
      context.repository,
    );
  }

  /**
   * Which objects there are depends on what is deployed, and the reverse. So this repeats until both settle: first
   * without the HelmReleases, which cost the most. `tops` are the charts, and the kustomizations that no other includes.
   */
  async find(tops: Deployable[]): Promise<Deployable[]> {
    const keyOf = (one: Deployable): string =>
      JSON.stringify([
        one.id,
        signatureOf(one),
        get(one.object?.data, "spec", "postBuild"),
        // Two clusters' Applications that are alike today may have differed before.
        one.source && [one.source.applicationId, one.source.preceding.length, one.source.revision?.name, one.namespace],
      ]);
    let found: Deployable[] = [];
    let withReleases = !hasFlag(this.#context.flags, "enable-helm");
    let fanOut: FanOut | undefined;
    for (let round = 1; ; round++) {
      fanOut = new FanOut(fanOut);
      const next = distinctBy(await this.#declaredWith(found, tops, withReleases, fanOut), keyOf);
      const known = new Set(found.map(keyOf));
      const isNew = (one: Deployable): boolean => !known.has(keyOf(one));
      const isSettled = next.length === found.length && !next.some(isNew);
      if (withReleases && isSettled) return numbered(next);
      const fromCharts = next.filter(({ object }) => object?.parent && chartOf(object.parent));
      if (round === MOST_ROUNDS || fromCharts.length > MOST_FROM_CHARTS) {
        const skipped = { reason: "nested too deeply", mayPatch: "**" };
        return numbered(next.map((one) => (isNew(one) ? { ...one, stages: [], skipped } : one)));
      }
      withReleases ||= isSettled || round === MOST_ROUNDS / 2;
      found = next;
    }
  }

  async #declaredWith(
    found: Deployable[],
    tops: Deployable[],
    withReleases: boolean,
    fanOut: FanOut,
  ): Promise<Deployable[]> {
    const objects = this.#objects;
    const included = new Set(found.flatMap(({ reads }) => [...reads.layers, ...reads.others]));
    objects.parents = [...found, ...tops.filter(({ folder }) => !included.has(folder))];
    const used = new Set(objects.parents.flatMap(({ reads }) => [...reads.manifests, ...reads.others]));
    objects.loose = this.#manifests.filter((file) => !used.has(file));
    const isDue = ({ data }: GitOpsObject): boolean => withReleases || data.kind !== "HelmRelease";
    const loose = await this.#deployablesOf(
      objects.writtenIn(objects.loose).filter(deploys).filter(isDue),
      undefined,
      this.#context,
      fanOut,
    );
    const children = await inParallel(objects.parents, async (parent) => {
      if (fanOut.isWithdrawn(parent)) return [];
      const { objects: own, unrendered } = await objects.deployedBy(parent, withReleases);
      const followed = await this.#deployablesOf(own.filter(isDue), parent, this.#context, fanOut);
      return unrendered ? [...followed, deployableOf(skippedIn(unrendered), {}, parent, this.#context)] : followed;
    });
    return [...loose, ...children.flat()];
  }

  /** Whether its objects needed a build that failed. It must then be checked, so that the failure is told. */
  isUnbuilt({ folder }: Deployable): boolean {
    return this.#objects.unbuilt.has(folder);
  }

  /** The same deployable, from its object as it is in other files: those with the edits of `--fix`. */
  async readAgain(deployable: Deployable, context: RepositoryContext): Promise<Deployable> {
    const { object, id, isDeployed } = deployable;
    if (!object) return deployable;
    const edited = new DeployedObjects(context, () => true);
    const parent = object.parent && (await this.readAgain(object.parent, context));
    const all = parent
      ? (await edited.deployedBy(parent, true)).objects
      : edited.writtenIn([object.place.file]).filter(deploys);
    const candidates = (await this.#deployablesOf(all, parent, context, new FanOut())).filter(
      (one) => (id === one.id || id.startsWith(`${one.id} #`)) && one.folder === deployable.folder,
    );
    const same = candidates.find(({ stages }) => equalCharts(stages, deployable.stages));
    return same ? { ...same, id, isDeployed } : deployable;
  }

  async #deployablesOf(
    objects: GitOpsObject[],
    parent: Deployable | undefined,
    context: RepositoryContext,
    fanOut: FanOut,
  ): Promise<Deployable[]> {
    const deployables: Deployable[] = [];
    for (const written of objects) {
      if (fanOut.hasRefused(written)) continue;
      const place = placeIn(written);
      if (context.repository.isExcluded(place.file)) continue;
      let { data } = written;
      let declarations: Declaration[];
      const declare = async (): Promise<FollowedObject> => {
        const isOnlyCounted = data.kind === "HelmRelease" && !hasFlag(context.flags, "enable-helm");
        const object = isOnlyCounted ? written : await this.#withVariables(written, parent);
        data = object.data;
        return { data, declarations: await this.#declarationsOf(object, parent, context) };
      };
      try {
        ({ declarations } = await fanOut.follow(written, parent, declare));
      } catch (error) {
        if (!isExpected(error)) throw error;
        const failure = error instanceof InputError ? error : new InputError(messageOf(error));
        declarations = [
          {
            noun: String(data.kind),
            name: resourceName(data),
            place,
            folder: dirname(place.file),
            stages: [],
            failure,
          },
        ];
      }
      deployables.push(...deployablesOf(declarations, data, parent, context));
    }
    return deployables;
  }

  async #declarationsOf(
    object: GitOpsObject,
    parent: Deployable | undefined,
    context: RepositoryContext,
  ): Promise<Declaration[]> {
    const artifactsOf: Artifacts = (sourceRef) => {
      const own = object.sources?.filter((data) => resourceName(data) === textAt(sourceRef, "name")) ?? [];
      return (own.length > 0 ? indexArtifacts(own, context.repository) : this.#artifactsOf)(sourceRef);
    };
    if (object.data.kind === "HelmRelease") {
      const referrer = { file: placeIn(object).file, parent, finish: this.#withVariables.bind(this) };
      const refersTo: string[] = [];
      const lookUp: LookUp = async (reference, namespace) => {
        const found = await this.#objects.find(reference, namespace, referrer);
        if (found) refersTo.push(placeIn(found).file);
        return found;
      };
      return [{ ...(await helmReleaseDeclaration(object, { artifactsOf, lookUp }, context)), refersTo }];
    }
    const declarations = this.#declarations.get(object) ?? declarationsOf(object, artifactsOf, context);
    this.#declarations.set(object, declarations);
    return declarations;
  }

  #withVariables(object: GitOpsObject, parent: Deployable | undefined): Promise<GitOpsObject> {
    const { place, data, parent: above } = parent?.object ?? {};
    const lookUp: LookUp = (reference, namespace) =>
      this.#objects.find(reference, namespace, { file: place?.file ?? "", parent: above });
    return withVariables(object, data, lookUp);
  }
}

function skippedIn({ place, mayAddSteps }: ObjectsInCharts): Declaration {
  const reason = "of Flux or Argo CD objects in a chart that was not rendered";
  return { noun: "set", name: "of objects", place, skipped: { reason, mayPatch: mayAddSteps ? "**" : undefined } };
}

function declarationsOf(object: GitOpsObject, artifactsOf: Artifacts, context: RepositoryContext): Declaration[] {
  const { data } = object;
  switch (data.kind) {
    case "Kustomization":
      return fluxDeclarations(object, artifactsOf, context);
    case "FluxInstance":
      return fluxInstanceDeclarations(object, context);
    case "Application":
      return argoDeclarations(object, context);
    case "ApplicationSet":
      return applicationSetDeclarations(object, context);
    default: {
      // k3s's HelmChart renders a chart, and builds no kustomization.
      const skipped = cannotFollow(data.kind !== "HelmChart" && mayAddSteps(data.spec));
      return [{ noun: String(data.kind), name: resourceName(data), place: placeIn(object), skipped }];
    }
  }
}

/** Tells apart the sources of one Application that are all remote charts. An edit of patches changes no chart. */
function equalCharts([one]: Stage[], [other]: Stage[]): boolean {
  return one?.type !== "chart" || JSON.stringify(one) === JSON.stringify(other);
}

/** Each source of an Application is told of the others. */
function deployablesOf(
  declarations: Declaration[],
  data: JsonMap,
  parent: Deployable | undefined,
  context: RepositoryContext,
): Deployable[] {
  return [...groupBy(declarations, ({ source }) => source?.application).values()].flatMap((group) => {
    const pairs = group.map((declaration) => ({ declaration, own: deployableOf(declaration, data, parent, context) }));
    const all = pairs.map(({ own }) => own);
    for (const [i, { declaration, own }] of pairs.entries()) {
      const { source, name } = declaration;
      if (!source) continue;
      own.source = {
        application: name,
        applicationId: JSON.stringify([own.id, statedNamespace(source.application), parent?.id, parent?.folder]),
        path: source.path,
        revision: source.revision,
        preceding: all.slice(0, i),
        following: all.slice(i + 1),
        readIn: (graph) => ({
          ...deployableOf(source.readIn(graph), data, parent, { ...context, graph }),
          namespace: own.namespace,
          graph,
        }),
      };
    }
    return all;
  });
}

function deployableOf(
  { name, place, refersTo = [], source: _, ...declared }: Declaration,
  data: JsonMap,
  parent: Deployable | undefined,
  { root, graph }: RepositoryContext,
): Deployable {
  const { folder = root } = declared;
  const stages = "stages" in declared ? declared.stages : [];
  const reads = ("reads" in declared && declared.reads) || readsOfStages(stages, graph);
  // A fault of the whole is told at the kustomization, unless the object has a share in the build.
  const [kustomization] = addsNoStep({ stages }) ? graph.kustomizationFiles(folder) : [];
  // Each cluster gives a shared HelmRelease values of its own, so it is known by what deploys it.
  const isRelease = data.kind === "HelmRelease";
  const owner = isRelease && stages.length > 0 && parent && kustomizationOf(parent) && `of ${parent.id}`;
  return {
    ...declared,
    id: `${isRelease ? title(data) : `${declared.controller ?? declared.noun} ${name}`} ${owner || `in ${slashed(root, place.file)}`}`,
    declaredAt: kustomization ? { file: kustomization } : place,
    folder,
    stages,
    isDeployed: true,
    reads: { ...reads, objects: new Set([...reads.objects, place.file, ...refersTo]) },
    object: { place, data, parent },
  };
}

/** An object with several sources, or one that several clusters patch, gives several with one id. */
function numbered(deployables: Deployable[]): Deployable[] {
  return [...groupBy(deployables, ({ id }) => id).values()]
    .flatMap((group) => group.map((one, i) => (i === 0 ? one : { ...one, id: `${one.id} #${i + 1}` })))
    .sort((a, b) => (a.id < b.id ? -1 : 1));
}
