/** Finds the Flux and Argo CD objects of a repository, as the layers that deploy them leave them. */
import { groupBy, type JsonMap } from "../../../base/data.ts";
import { isLocalConfig } from "../../../base/metadata.ts";
import { inParallel } from "../../../base/parallel.ts";
import { isInside, slashed } from "../../../base/paths.ts";
import type { Part } from "../../../kustomize/instructions.ts";
import { kustomizationFiles } from "../../../kustomize/kustomization.ts";
import { originOf } from "../../../kustomize/places.ts";
import { reaches } from "../../../kustomize/risk.ts";
import { partsOf } from "../../../kustomize/tree.ts";
import { type Field, fieldOf } from "../../../manifests/field.ts";
import { type Resource, readResources } from "../../../manifests/resources.ts";
import type { Source } from "../../../manifests/source.ts";
import { applicationsOf, isApplicationSet } from "../../../repository/application-set.ts";
import { argoSyncs, isApplication } from "../../../repository/argo.ts";
import { fluxSync, isFluxKustomization } from "../../../repository/flux.ts";
import { FLUX_SOURCE_KINDS, indexArtifacts } from "../../../repository/flux-sources.ts";
import type { Surroundings, Sync, SyncObject } from "../../../repository/sync.ts";
import { attempt } from "./failure.ts";
import { type Context, distinctBy, filesOf, signatureOf, type Target } from "./target.ts";
import { checkTree, flagsFor, treeOf } from "./tree.ts";
import type { UsesIndex } from "./uses.ts";

const SYNC_KINDS = ["Kustomization", "Application", "ApplicationSet"];

/** An object that patches itself would never settle. */
const MOST_ROUNDS = 10;

/** Which objects there are depends on what is deployed, and the reverse. So this repeats until both settle. */
export async function findSyncs(
  manifests: string[],
  tops: Target[],
  index: UsesIndex,
  context: Context,
): Promise<Target[]> {
  const { repository } = context;
  const written = new Map(manifests.map((file) => [file, attempt(() => objectsIn(filesOf(context).read(file))) ?? []]));
  const writtenIn = (files: Iterable<string>): SyncObject[] =>
    [...files]
      .flatMap((file) => written.get(file) ?? [])
      .filter(({ data }) => isSyncObject(data))
      .map((resource) => ({ data: resource.data, origin: fieldOf(resource), patches: [] }));
  const surroundings = surroundingsOf([...written.values()].flat(), context);
  const targetsOf = (objects: SyncObject[]): Target[] =>
    objects
      .filter(({ origin }) => !repository.isExcluded(origin.piece.source.file))
      .flatMap((object) => attempt(() => syncsOf(object, surroundings)) ?? [])
      .map((sync) => targetOf(sync, index, context));

  const declared = new Map<string, Promise<Target[]>>();
  async function declaredBy(parent: Target): Promise<Target[]> {
    const asWritten = writtenIn(parent.uses.manifests);
    if (asWritten.length === 0) return [];
    const signature = signatureOf(parent, repository);
    const children = declared.get(signature) ?? deployedObjects(parent, asWritten, context).then(targetsOf);
    declared.set(signature, children);
    return children;
  }

  const keyOf = (target: Target): string => target.id + signatureOf(target, repository);
  let syncs: Target[] = [];
  for (let round = 0; round < MOST_ROUNDS; round++) {
    const included = new Set(syncs.flatMap(({ uses }) => [...uses.layers]));
    const parents = [...syncs, ...tops.filter(({ recipe }) => !included.has(recipe.folder))];
    const used = new Set(parents.flatMap(({ uses }) => [...uses.manifests, ...uses.others]));
    const loose = targetsOf(writtenIn(manifests.filter((file) => !used.has(file))));
    const next = distinctBy([...loose, ...(await inParallel(parents, declaredBy)).flat()], keyOf);
    const known = new Set(syncs.map(keyOf));
    if (next.length === syncs.length && next.every((target) => known.has(keyOf(target)))) break;
    syncs = next;
  }
  return numbered(syncs);
}

/** The Flux and Argo CD objects of a file. Throws if one of them cannot be read. */
export function objectsIn(source: Source): Resource[] {
  const wants = (kind: string): boolean => SYNC_KINDS.includes(kind) || FLUX_SOURCE_KINDS.includes(kind);
  return /fluxcd\.io|argoproj\.io/.test(source.text) ? readResources(source, { wants }) : [];
}

function isSyncObject(data: JsonMap): boolean {
  return (isFluxKustomization(data) || isApplication(data) || isApplicationSet(data)) && !isLocalConfig(data);
}

function surroundingsOf(objects: Resource[], { repository }: Context): Surroundings {
  const artifactsOf = indexArtifacts(
    objects.map(({ data }) => data),
    repository,
  );
  return { repository, artifactsOf, hasKustomization: (folder) => kustomizationFiles(folder).length > 0 };
}

function syncsOf(object: SyncObject, surroundings: Surroundings): Sync[] {
  if (isFluxKustomization(object.data)) return [fluxSync(object, surroundings)];
  const applications = isApplicationSet(object.data) ? applicationsOf(object, surroundings.repository) : [object];
  return applications.flatMap((application) => argoSyncs(application, surroundings));
}

function targetOf(sync: Sync, index: UsesIndex, { repository, settings }: Context): Target {
  const { controller, name, place, recipe, isServerSide } = sync;
  const uses = index.of(recipe);
  uses.objects.add(place.file);
  return {
    id: `${controller} ${name} in ${slashed(repository.root, place.file)}`,
    recipe,
    sync,
    isDeployed: true,
    isConfined: true,
    isUnderFlux: controller === "Flux",
    settings: isServerSide ? { ...settings, applyWith: "server" } : settings,
    uses,
  };
}

/** An object with several sources, or one that several clusters patch, gives several syncs. */
function numbered(syncs: Target[]): Target[] {
  return [...groupBy(syncs, ({ id }) => id).values()]
    .flatMap((group) => group.map((target, i) => (i === 0 ? target : { ...target, id: `${target.id} #${i + 1}` })))
    .sort((a, b) => (a.id < b.id ? -1 : 1));
}

/** A tree that cannot be built is reported when it is checked. Its objects are then taken as they are written. */
async function deployedObjects(parent: Target, asWritten: SyncObject[], context: Context): Promise<SyncObject[]> {
  try {
    return (await patchedBy(parent, context)) ?? asWritten;
  } catch {
    return asWritten;
  }
}

/** The objects in a tree's output, or undefined if no step of it can change them. */
async function patchedBy(target: Target, context: Context): Promise<SyncObject[] | undefined> {
  if (target.recipe.type !== "kustomization") return undefined;
  const tree = await treeOf(target, target.recipe, context);
  const parts = partsOf(tree).filter((part) => reaches(part.target, new Set(SYNC_KINDS)));
  if (parts.length === 0) return undefined;
  const options = { flags: flagsFor(target, context), settings: target.settings, moreKinds: SYNC_KINDS };
  const { trace } = await checkTree(tree, options, context.workspace);
  const patches = parts.flatMap(valuesOf);
  return trace.resources.flatMap((resource) => {
    const origin = isSyncObject(resource.data) && originOf(trace, resource);
    const isOurs = origin && isInside(context.repository.root, origin.piece.source.file);
    return isOurs ? [{ data: resource.data, origin: fieldOf(origin), patches }] : [];
  });
}

function valuesOf({ step }: Part): Field[] {
  if (step.type === "merge") return [step.patch];
  return step.type === "json" ? step.operations.map(({ value }) => value) : [];
}
