/** Works out once per run what a repository deploys, and selects the deployables that the user's paths ask for. */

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

/** Everything that a repository deploys, without the paths that `exclude` matches or git ignores. */
export interface Plan {
  context: RepositoryContext;
  gitOps: GitOps;
  kustomizations: Deployable[];
  components: Deployable[];
  /** What Flux, Argo CD, k3s and helmfile deploy. */
  declared: Deployable[];
  charts: Deployable[];
  /** The manifest files that can be checked alone, which leaves out patches and the resources of Components. */
  manifests: string[];
  /**
   * The Flux and Argo CD objects and the topmost kustomizations that deploy a manifest file or a kustomization's
   * folder.
   */
  deployersOf(path: string): Deployable[];
}

/** The id of the deployable that collects the manifests which no kustomization, Flux or Argo CD object uses. */
const LOOSE_MANIFESTS = "loose manifests";

/**
 * In a git repository the plan covers the whole work tree, since files outside `paths` decide how `paths` are deployed.
 * `paths` must be real paths. If `context` replaces the text of some files, pass the plan of the real files as
 * `onDisk`, so that work which reads no replaced file is not repeated.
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
  // A kustomization may need files that a GitRepository includes from another repository. It cannot be built here, and
  // only the skipped Flux Kustomization that deploys it is counted.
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
 * Selects the deployables that lie at or below `paths`, and those that read a file in `paths`. A kustomization counts
 * as deployed if no other selected deployable includes it. If several Flux or Argo CD objects deploy the same
 * resources, only the first is selected, unless `tellApart` returns different strings for them.
 */
export function selectDeployables(
  plan: Plan,
  paths: string[],
  piped?: Resource[],
  tellApart: (deployable: Deployable) => string = () => "",
): Deployable[] {
  const { graph } = plan.context;
  // Naming a kustomization file selects only that kustomization, not the folders below it or its overlays.
  const [named, folders] = [new Set(paths), new Set(paths.filter(hasKustomizationName).map(dirname))];
  const files = paths.filter((path) => !hasKustomizationName(path) && graph.files.real("file", path));
  const readsNamedFile = readsAnyOf(files);
  const isNamed = (path: string): boolean =>
    folders.has(path) || withAncestors(path).some((ancestor) => named.has(ancestor));
  const isWanted = ({ folder, object, reads, skipped }: Deployable): boolean =>
    ((!skipped || reads.layers.size > 0) && isNamed(folder)) ||
    (object !== undefined && isNamed(object.place.file)) ||
    readsNamedFile(reads) ||
    // A HelmRelease is selected with the deployable that deploys it, which may patch it or generate its values.
    (object?.data.kind === "HelmRelease" && object.parent !== undefined && isWanted(object.parent));

  // Keep two Helm releases apart even if they are equal now. `--since` may find that they differed, as when one cluster
  // moves to the chart version that another cluster already has.
  const keyOf = (deployable: Deployable): string =>
    [
      ...withFollowing(deployable).map(signatureOf),
      chartOf(deployable) ? deployable.id : "",
      tellApart(deployable),
    ].join();
  const declared = distinctBy(plan.declared.filter(isWanted), keyOf);
  const kustomizations = plan.kustomizations.filter(isWanted);
  const used = new Set([...kustomizations, ...declared].flatMap(({ reads }) => [...reads.manifests, ...reads.others]));
  const deployed = new Set(notIncluded(kustomizations, [...kustomizations, ...declared]));
  const builtAlike = new Set(declared.filter(addsNoStep).map(({ folder }) => folder));
  // kustomize keeps a chart directly in `chartHome`, or one level down, in a folder named after the chart's version.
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
      .map((tree) => ({ ...tree, ...agreedBy(plan.deployersOf(tree.folder)), isDeployed: deployed.has(tree) })),
    ...plan.charts.filter((chart) => isWanted(chart) && !isRendered(chart)),
  ];
}

/**
 * The kustomizations that none of `others` includes. Two that include each other both stay, so that the cycle is
 * reported.
 */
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

/**
 * Groups plain manifests by how they are applied. An Argo CD Application or a Flux Kustomization decides that for the
 * files it deploys, even if the user's paths do not include that Flux or Argo CD object.
 */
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
  const others = [...byWay].flatMap(([way, group]) =>
    way
      ? {
          ...plainDeployable({ type: "files", files: group }, context),
          id: `${LOOSE_MANIFESTS} (${way})`,
          ...wayOf(group[0]),
        }
      : [],
  );
  if (usual.length === 0 && !piped) return others;
  return [{ ...plainDeployable({ type: "files", files: usual, piped }, context), id: LOOSE_MANIFESTS }, ...others];
}

/**
 * The settings for a base or a manifest that is checked apart from its deployers. Each setting holds only if all the
 * deployers agree on it. A mix of Flux and Argo CD counts as Argo CD, which allows more.
 */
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
