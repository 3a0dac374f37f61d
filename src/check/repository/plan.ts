/** What a repository deploys, worked out once for a run, and which of that some paths ask for. */

import { dirname } from "node:path";
import { distinctBy, groupBy } from "../../base/data.ts";
import { withAncestors } from "../../base/paths.ts";
import { hasKustomizationName, type Reads, readsAnyOf } from "../../kustomize/load/graph.ts";
import type { Resource } from "../../yaml/read/resources.ts";
import { addsNoStep, type Deployable, plainDeployable, signatureOf, withFollowing } from "../render/deployable.ts";
import { chartOf } from "../render/stages.ts";
import { contentsOf } from "./contents.ts";
import { GitOps } from "./gitops.ts";
import { helmfileDeployable } from "./helmfile.ts";
import type { RepositoryContext } from "./repository.ts";

/** Nothing that is excluded or ignored is listed. */
export interface Plan {
  context: RepositoryContext;
  gitOps: GitOps;
  kustomizations: Deployable[];
  components: Deployable[];
  /** What Flux, Argo CD, k3s and helmfile deploy. */
  declared: Deployable[];
  charts: Deployable[];
  /** The manifests that mean something on their own: no patch, and no part of a Component. */
  manifests: string[];
  /** The controllers' objects and topmost kustomizations that deploy a manifest or a kustomization's folder. */
  deployersOf(path: string): Deployable[];
}

/** The id of the one that has the manifests that nothing uses. */
const LOOSE_MANIFESTS = "loose manifests";

/**
 * In git, the rest of the repository tells how the paths are used. Every path is a real one.
 * Where the context has stand-ins, the plan `onDisk` spares the work that they do not change.
 */
export async function planRepository(paths: string[], context: RepositoryContext, onDisk?: Plan): Promise<Plan> {
  const { repository, graph } = context;
  const contents = contentsOf(repository.isGit ? [repository.root, ...paths] : paths, context);
  const isKept = (path: string): boolean => !repository.isExcluded(path);
  const deployablesIn = (folders: Set<string>, type: "kustomization" | "chart"): Deployable[] =>
    [...folders].sort().map((folder) => plainDeployable({ type, folder }, context));
  const layers = deployablesIn(contents.kustomizations, "kustomization");
  const components = layers.filter(({ folder }) => graph.at(folder).isComponent);
  const buildable = layers.filter(({ folder }) => !graph.at(folder).isComponent && isKept(folder));
  const charts = deployablesIn(contents.charts, "chart").filter(({ folder }) => isKept(folder));
  const manifests = [...contents.manifests].filter(isKept).sort();
  const tops = notIncluded(buildable, buildable);
  const gitOps = new GitOps(manifests, paths, context, onDisk?.gitOps);
  const helmfiles = [...contents.helmfiles].filter(isKept).sort();
  const declared = [
    ...(await gitOps.find([...tops, ...charts])),
    ...helmfiles.map((file) => helmfileDeployable(file, context)),
  ];
  // One that needs files which only a Flux source has is counted with the object that deploys it.
  const skippedLayers = new Set(declared.flatMap(({ skipped, reads }) => (skipped ? [...reads.layers] : [])));
  const kustomizations = buildable.filter(
    ({ folder, reads }) => !skippedLayers.has(folder) || !lacksFiles(reads, context),
  );
  const parts = new Set([
    ...[...layers, ...declared].flatMap(({ reads }) => [...reads.others]),
    ...components.flatMap(({ reads }) => [...reads.manifests]),
  ]);
  return {
    context,
    gitOps,
    kustomizations,
    components: components.filter(({ folder }) => isKept(folder)),
    declared: declared.filter(({ folder }) => isKept(folder)),
    charts,
    manifests: manifests.filter((file) => !parts.has(file)),
    deployersOf: usersIn([...declared, ...notIncluded(tops, declared)], (reads) => [
      ...reads.layers,
      ...reads.manifests,
    ]),
  };
}

function lacksFiles({ manifests, others }: Reads, { graph }: RepositoryContext): boolean {
  const named = [...manifests, ...[...others].filter((path) => !hasKustomizationName(path))];
  return named.some((path) => graph.files.find(path).type === "missing");
}

/**
 * What lies at or below the paths, and what uses a file among them. What no other of these includes counts as deployed.
 * Of the objects that deploy the same resources, only the first is given, unless `tellApart` differs for them.
 */
export function selectDeployables(
  plan: Plan,
  paths: string[],
  piped?: Resource[],
  tellApart: (deployable: Deployable) => string = () => "",
): Deployable[] {
  const { graph } = plan.context;
  // A kustomization file stands for its own folder, and not for those below or for its overlays.
  const [named, folders] = [new Set(paths), new Set(paths.filter(hasKustomizationName).map(dirname))];
  const files = paths.filter((path) => !hasKustomizationName(path) && graph.files.real("file", path));
  const readsNamedFile = readsAnyOf(files);
  const isNamed = (path: string): boolean => folders.has(path) || withAncestors(path).some((one) => named.has(one));
  const isWanted = ({ folder, object, reads, skipped }: Deployable): boolean =>
    ((!skipped || reads.layers.size > 0) && isNamed(folder)) ||
    (object !== undefined && isNamed(object.place.file)) ||
    readsNamedFile(reads) ||
    // A HelmRelease is a part of whatever deploys it, which may also patch it or generate its values.
    (object?.data.kind === "HelmRelease" && object.parent !== undefined && isWanted(object.parent));

  // Two releases that are alike today may have differed before, as when one cluster gets another's version.
  const keyOf = (one: Deployable): string =>
    [...withFollowing(one).map(signatureOf), chartOf(one) ? one.id : "", tellApart(one)].join();
  const declared = distinctBy(plan.declared.filter(isWanted), keyOf);
  const kustomizations = plan.kustomizations.filter(isWanted);
  const used = new Set([...kustomizations, ...declared].flatMap(({ reads }) => [...reads.manifests, ...reads.others]));
  const deployed = new Set(notIncluded(kustomizations, [...kustomizations, ...declared]));
  const builtAlike = new Set(declared.filter(addsNoStep).map(({ folder }) => folder));
  // kustomize keeps a chart in its chart home, or in a folder for its version there.
  const isRendered = ({ folder }: Deployable): boolean => used.has(folder) || used.has(dirname(folder));
  return [
    ...looseDeployables(
      plan.manifests.filter((file) => isNamed(file) && !used.has(file)),
      plan,
      piped,
    ),
    ...declared,
    ...kustomizations
      .filter(({ folder }) => !builtAlike.has(folder))
      .map((one) => ({ ...one, ...agreedBy(plan.deployersOf(one.folder)), isDeployed: deployed.has(one) })),
    ...plan.charts.filter((chart) => isWanted(chart) && !isRendered(chart)),
  ];
}

/** Those that none of `others` includes. Two that include each other both stay, so that the fault is found. */
function notIncluded(kustomizations: Deployable[], others: Deployable[]): Deployable[] {
  const usersOf = usersIn(others, ({ layers }) => layers);
  return kustomizations.filter(({ folder, reads }) =>
    usersOf(folder).every((user) => !user.object && reads.layers.has(user.folder)),
  );
}

function usersIn(
  deployables: Deployable[],
  pathsOf: (reads: Reads) => Iterable<string>,
): (path: string) => Deployable[] {
  const pairs = deployables.flatMap((user) => Array.from(pathsOf(user.reads), (path) => ({ path, user })));
  const byPath = groupBy(pairs, ({ path }) => path);
  return (path) => byPath.get(path)?.map(({ user }) => user) ?? [];
}

/** An object that is not among the paths may still tell how some of the files are applied. */
function looseDeployables(
  files: string[],
  { context, deployersOf }: Plan,
  piped: Resource[] | undefined,
): Deployable[] {
  function wayOf(file: string): Pick<Deployable, "controller" | "apply" | "namespace"> {
    const { controller, apply, namespace } = agreedBy(deployersOf(file));
    return { controller: controller === "Argo CD" ? controller : undefined, apply, namespace };
  }
  const byWay = groupBy(files, (file) => Object.values(wayOf(file)).filter(Boolean).join(", "));
  const usual = byWay.get("") ?? [];
  const others = [...byWay].flatMap(([way, some]) =>
    way
      ? {
          ...plainDeployable({ type: "files", files: some }, context),
          id: `${LOOSE_MANIFESTS} (${way})`,
          ...wayOf(some[0]),
        }
      : [],
  );
  if (usual.length === 0 && !piped) return others;
  return [{ ...plainDeployable({ type: "files", files: usual, piped }, context), id: LOOSE_MANIFESTS }, ...others];
}

/** A part is built and applied in the way that all those who deploy it agree on. */
function agreedBy(
  deployers: Deployable[],
): Pick<Deployable, "controller" | "allowsPartial" | "apply" | "isRepaired" | "namespace"> {
  const isUnderControllers = agreed(deployers, ({ controller }) => controller !== undefined);
  return {
    controller: agreed(deployers, ({ controller }) => controller) ?? (isUnderControllers ? "Argo CD" : undefined),
    allowsPartial: agreed(deployers, ({ allowsPartial }) => allowsPartial),
    apply: agreed(deployers, ({ apply }) => apply),
    isRepaired: agreed(deployers, ({ isRepaired }) => isRepaired),
    namespace: agreed(deployers, ({ namespace }) => namespace),
  };
}

function agreed<Value>(deployers: Deployable[], pick: (deployer: Deployable) => Value): Value | undefined {
  const [only, ...others] = new Set(deployers.map(pick));
  return others.length === 0 ? only : undefined;
}
