/**
 * Finds what Flux and Argo CD deploy. Each of their objects is read as it reaches the cluster, with the patches and
 * variables of the kustomization or chart that deploys the object.
 */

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

/**
 * These limits end the search where it would never settle: an object may patch itself, and a chart may render ever more
 * objects that deploy the chart again.
 */
const MOST_ROUNDS = 12;
const MOST_FROM_CHARTS = 2000;

export class GitOps {
  readonly #context: RepositoryContext;
  readonly #manifests: string[];
  readonly #objects: DeployedObjects;
  readonly #artifactsOf: Artifacts;
  /** A cache for all objects but HelmReleases. These look up no other object, so every round gives the same result. */
  readonly #declarations = new WeakMap<GitOpsObject, Declaration[]>();

  /**
   * `manifests` are the files that may hold Flux or Argo CD objects, and `paths` are the paths that the user wants
   * checked.
   */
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
   * Returns everything that the Flux and Argo CD objects deploy. What one object deploys may add or patch other
   * objects, so the search repeats until a round changes nothing. HelmReleases cost the most, and so join only in the
   * later rounds. `tops` are the repository's charts, and the kustomizations that no other kustomization includes.
   */
  async find(tops: Deployable[]): Promise<Deployable[]> {
    const keyOf = (deployable: Deployable): string =>
      JSON.stringify([
        deployable.id,
        signatureOf(deployable),
        get(deployable.object?.data, "spec", "postBuild"),
        // Keep the Applications of two clusters apart even if they are equal now, as `--since` may find that they
        // differed.
        deployable.source && [
          deployable.source.applicationId,
          deployable.source.preceding.length,
          deployable.source.revision?.name,
          deployable.namespace,
        ],
      ]);
    let found: Deployable[] = [];
    let withReleases = !hasFlag(this.#context.flags, "enable-helm");
    let fanOut: FanOut | undefined;
    for (let round = 1; ; round++) {
      fanOut = new FanOut(fanOut);
      const next = distinctBy(await this.#declaredWith(found, tops, withReleases, fanOut), keyOf);
      const known = new Set(found.map(keyOf));
      const isNew = (deployable: Deployable): boolean => !known.has(keyOf(deployable));
      const isSettled = next.length === found.length && !next.some(isNew);
      if (withReleases && isSettled) return numbered(next);
      const fromCharts = next.filter(({ object }) => object?.parent && chartOf(object.parent));
      if (round === MOST_ROUNDS || fromCharts.length > MOST_FROM_CHARTS) {
        const skipped = { reason: "nested too deeply in other Flux or Argo CD objects", mayPatch: "**" };
        return numbered(
          next.map((deployable) => (isNew(deployable) ? { ...deployable, stages: [], skipped } : deployable)),
        );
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
      const { objects: deployed, unrendered } = await objects.deployedBy(parent, withReleases);
      const followed = await this.#deployablesOf(deployed.filter(isDue), parent, this.#context, fanOut);
      return unrendered ? [...followed, deployableOf(skippedIn(unrendered), {}, parent, this.#context)] : followed;
    });
    return [...loose, ...children.flat()];
  }

  /**
   * Whether the search for objects failed to build this deployable. The caller must then check it, to report the
   * failure.
   */
  isUnbuilt({ folder }: Deployable): boolean {
    return this.#objects.unbuilt.has(folder);
  }

  /**
   * Reads a deployable's Flux or Argo CD object again from the files of `context`, which hold the edits of `--fix`.
   * Returns the deployable unchanged if its object is not found there.
   */
  async readAgain(deployable: Deployable, context: RepositoryContext): Promise<Deployable> {
    const { object, id, isDeployed } = deployable;
    if (!object) return deployable;
    const edited = new DeployedObjects(context, () => true);
    const parent = object.parent && (await this.readAgain(object.parent, context));
    const objects = parent
      ? (await edited.deployedBy(parent, true)).objects
      : edited.writtenIn([object.place.file]).filter(deploys);
    const candidates = (await this.#deployablesOf(objects, parent, context, new FanOut())).filter(
      (candidate) =>
        (id === candidate.id || id.startsWith(`${candidate.id} #`)) && candidate.folder === deployable.folder,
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
      const siblings = object.sources?.filter((data) => resourceName(data) === textAt(sourceRef, "name")) ?? [];
      return (siblings.length > 0 ? indexArtifacts(siblings, context.repository) : this.#artifactsOf)(sourceRef);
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

/**
 * Tells apart an Application's sources that are remote charts, and so share a folder. `--fix` edits only patches, so
 * the chart is the same before and after.
 */
function equalCharts([first]: Stage[], [second]: Stage[]): boolean {
  return first?.type !== "chart" || JSON.stringify(first) === JSON.stringify(second);
}

/** Turns declarations into deployables, and links each source of an Application to the Application's other sources. */
function deployablesOf(
  declarations: Declaration[],
  data: JsonMap,
  parent: Deployable | undefined,
  context: RepositoryContext,
): Deployable[] {
  return [...groupBy(declarations, ({ source }) => source?.application).values()].flatMap((group) => {
    const pairs = group.map((declaration) => ({
      declaration,
      deployable: deployableOf(declaration, data, parent, context),
    }));
    const siblings = pairs.map(({ deployable }) => deployable);
    for (const [i, { declaration, deployable }] of pairs.entries()) {
      const { source, name } = declaration;
      if (!source) continue;
      deployable.source = {
        application: name,
        applicationId: JSON.stringify([deployable.id, statedNamespace(source.application), parent?.id, parent?.folder]),
        path: source.path,
        revision: source.revision,
        preceding: siblings.slice(0, i),
        following: siblings.slice(i + 1),
        readIn: (graph) => ({
          ...deployableOf(source.readIn(graph), data, parent, { ...context, graph }),
          namespace: deployable.namespace,
          graph,
        }),
      };
    }
    return siblings;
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
  // A finding about the whole build is placed at the kustomization file. If the Flux or Argo CD object adds patches or
  // components, which may be the cause, the finding is placed at that object instead.
  const [kustomization] = addsNoStep({ stages }) ? graph.kustomizationFiles(folder) : [];
  // Clusters may share a HelmRelease and give it different values, so its id names the kustomization that deploys it.
  const isRelease = data.kind === "HelmRelease";
  const owner = isRelease && stages.length > 0 && parent && kustomizationOf(parent) && `of ${parent.id}`;
  const label = isRelease ? title(data) : `${declared.controller ?? declared.noun} ${name}`;
  return {
    ...declared,
    id: `${label} ${owner || `in ${slashed(root, place.file)}`}`,
    declaredAt: kustomization ? { file: kustomization } : place,
    folder,
    stages,
    isDeployed: true,
    reads: { ...reads, objects: new Set([...reads.objects, place.file, ...refersTo]) },
    object: { place, data, parent },
  };
}

/**
 * Makes ids unique by appending `#2`, `#3` and so on. Ids repeat if an object has several sources, or if several
 * clusters patch one object.
 */
function numbered(deployables: Deployable[]): Deployable[] {
  return [...groupBy(deployables, ({ id }) => id).values()]
    .flatMap((group) => group.map((member, i) => (i === 0 ? member : { ...member, id: `${member.id} #${i + 1}` })))
    .sort((a, b) => (a.id < b.id ? -1 : 1));
}
