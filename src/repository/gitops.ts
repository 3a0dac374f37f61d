/** Finds what Flux and Argo CD deploy, from their objects as the kustomizations that deploy those leave them. */

import { distinctBy, groupBy, type JsonMap } from "../base/data.ts";
import { attempt, isExpected } from "../base/errors.ts";
import { inParallel } from "../base/parallel.ts";
import { isInside, slashed } from "../base/paths.ts";
import { gitOpsResources } from "../krm/selection.ts";
import { kindNames, kindOf } from "../kubernetes/kinds.ts";
import { isLocalConfig } from "../kubernetes/resource.ts";
import type { Part } from "../kustomize/load/instructions.ts";
import { partsOf } from "../kustomize/load/tree.ts";
import { originOf } from "../kustomize/trace/places.ts";
import { reaches } from "../kustomize/trace/risk.ts";
import { addsNoStep, type Deployable, readsOfStages, signatureOf } from "../render/deployable.ts";
import { render, treeOf } from "../render/render.ts";
import { type Field, fieldOf, type Resource } from "../yaml/read/resources.ts";
import { applicationSetDeclarations } from "./application-set.ts";
import { argoDeclarations } from "./argo.ts";
import { fluxDeclarations } from "./flux.ts";
import { type Artifacts, indexArtifacts } from "./flux-sources.ts";
import type { Declaration, GitOpsObject } from "./objects.ts";
import type { RepositoryContext } from "./repository.ts";

/** An object that patches itself would never settle. */
const MOST_ROUNDS = 10;
const DEPLOYING_KINDS = kindNames(({ gitOps }) => gitOps === "deploys");

export class GitOps {
  readonly #context: RepositoryContext;
  readonly #manifests: string[];
  readonly #artifactsOf: Artifacts;
  readonly #written = new Map<string, Resource[]>();
  readonly #children = new Map<string, Promise<Deployable[]>>();

  /** `manifests` are the files that may hold objects. */
  constructor(manifests: string[], context: RepositoryContext) {
    this.#context = context;
    this.#manifests = manifests;
    const all = manifests.flatMap((file) => this.#resourcesIn(file));
    this.#artifactsOf = indexArtifacts(
      all.map(({ data }) => data),
      context.repository,
    );
  }

  /** Which objects there are depends on what is deployed, and the reverse. So this repeats until both settle. */
  async find(tops: Deployable[]): Promise<Deployable[]> {
    const keyOf = (deployable: Deployable): string => deployable.id + signatureOf(deployable);
    let found: Deployable[] = [];
    for (let round = 0; round < MOST_ROUNDS; round++) {
      const included = new Set(found.flatMap(({ reads }) => [...reads.layers]));
      const parents = [...found, ...tops.filter(({ folder }) => !included.has(folder))];
      const used = new Set(parents.flatMap(({ reads }) => [...reads.manifests, ...reads.others]));
      const loose = this.#deployablesOf(this.#writtenIn(this.#manifests.filter((file) => !used.has(file))), undefined);
      const children = await inParallel(parents, (parent) => this.#declaredBy(parent));
      const next = distinctBy([...loose, ...children.flat()], keyOf);
      const known = new Set(found.map(keyOf));
      if (next.length === found.length && next.every((deployable) => known.has(keyOf(deployable)))) break;
      found = next;
    }
    return numbered(found);
  }

  /** The same deployable, from its object as it is in other files: those with the edits of `--fix`. */
  async readAgain(deployable: Deployable, context: RepositoryContext): Promise<Deployable> {
    const { object, id, isDeployed } = deployable;
    if (!object) return deployable;
    const edited = new GitOps([], context);
    const parent = object.parent && (await this.readAgain(object.parent, context));
    const objects = parent ? await edited.#objectsOf(parent) : edited.#writtenIn([object.place.file]);
    const candidates = this.#deployablesOf(objects, parent, context).filter(
      (one) => id === one.id || id.startsWith(`${one.id} #`),
    );
    const same = candidates.find(({ folder }) => folder === deployable.folder);
    return same ? { ...same, id, isDeployed } : deployable;
  }

  #resourcesIn(file: string): Resource[] {
    const resources =
      this.#written.get(file) ?? attempt(() => gitOpsResources(this.#context.graph.files.read(file))) ?? [];
    this.#written.set(file, resources);
    return resources;
  }

  #writtenIn(files: Iterable<string>): GitOpsObject[] {
    const resources = [...files].flatMap((file) => this.#resourcesIn(file)).filter(({ data }) => deploys(data));
    return resources.map((resource) => ({ data: resource.data, origin: fieldOf(resource), patches: [] }));
  }

  #declaredBy(parent: Deployable): Promise<Deployable[]> {
    const signature = signatureOf(parent);
    const children =
      this.#children.get(signature) ?? this.#objectsOf(parent).then((objects) => this.#deployablesOf(objects, parent));
    this.#children.set(signature, children);
    return children;
  }

  /** A tree that cannot be built is reported when it is checked. Its objects are then taken as they are written. */
  async #objectsOf(parent: Deployable): Promise<GitOpsObject[]> {
    const asWritten = this.#writtenIn(parent.reads.manifests);
    if (asWritten.length === 0 || parent.stages[0]?.type !== "kustomization") return asWritten;
    const kinds = new Set(asWritten.map(({ data }) => String(data.kind)));
    try {
      const parts = partsOf((await treeOf(parent, this.#context)).layers).filter(({ target }) =>
        reaches(target, kinds),
      );
      const { trace } =
        parts.length > 0 ? await render(parent, this.#context, { moreKinds: [...kinds], slim: true }) : {};
      if (!trace) return asWritten;
      const patches = parts.flatMap(valuesWrittenBy);
      return trace.resources.flatMap((resource) => {
        const origin = deploys(resource.data) && originOf(trace, resource);
        const isOurs = origin && isInside(this.#context.root, origin.document.source.file);
        return isOurs ? [{ data: resource.data, origin: fieldOf(origin), patches }] : [];
      });
    } catch (error) {
      if (!isExpected(error)) throw error;
      return asWritten;
    }
  }

  #deployablesOf(objects: GitOpsObject[], parent: Deployable | undefined, context = this.#context): Deployable[] {
    return objects
      .filter(({ origin }) => !context.repository.isExcluded(origin.outermost.file))
      .flatMap((object) => attempt(() => this.#declarationsOf(object, context)) ?? [])
      .map((declaration) => deployableOf(declaration, parent, context));
  }

  #declarationsOf(object: GitOpsObject, context: RepositoryContext): Declaration[] {
    switch (object.data.kind) {
      case "Kustomization":
        return fluxDeclarations(object, this.#artifactsOf, context);
      case "Application":
        return argoDeclarations(object, context);
      case "ApplicationSet":
        return applicationSetDeclarations(object, context);
      default:
        return [];
    }
  }
}

function deploys(data: JsonMap): boolean {
  return DEPLOYING_KINDS.includes(String(data.kind)) && kindOf(data)?.gitOps === "deploys" && !isLocalConfig(data);
}

function valuesWrittenBy({ step }: Part): Field[] {
  if (step.type === "merge") return [step.patch];
  return step.type === "json" ? step.operations.map(({ value }) => value) : [];
}

function deployableOf(
  { name, place, ...declared }: Declaration,
  parent: Deployable | undefined,
  { root, graph }: RepositoryContext,
): Deployable {
  const { folder, stages } = "stages" in declared ? declared : { folder: root, stages: [] };
  const reads = readsOfStages(stages, graph);
  reads.objects.add(place.file);
  // A fault of the whole is told at the kustomization, unless the object has a share in the build.
  const [kustomization] = addsNoStep({ stages }) ? graph.kustomizationFiles(folder) : [];
  return {
    ...declared,
    id: `${declared.controller} ${name} in ${slashed(root, place.file)}`,
    declaredAt: kustomization ? { file: kustomization } : place,
    folder,
    stages,
    isDeployed: true,
    reads,
    object: { place, parent },
  };
}

/** An object with several sources, or one that several clusters patch, gives several with one id. */
function numbered(deployables: Deployable[]): Deployable[] {
  return [...groupBy(deployables, ({ id }) => id).values()]
    .flatMap((group) => group.map((one, i) => (i === 0 ? one : { ...one, id: `${one.id} #${i + 1}` })))
    .sort((a, b) => (a.id < b.id ? -1 : 1));
}
