/** Reads what a cluster has now, for `check --live`: the live objects, and the manifests of their Helm releases. */

import { distinctBy, groupBy } from "../../base/data.ts";
import { InputError } from "../../base/errors.ts";
import { memo } from "../../base/memo.ts";
import type { Workspace } from "../../base/workspace.ts";
import { resourceId, withNamespace } from "../../kubernetes/resource.ts";
import type { Resource } from "../../yaml/read/resources.ts";
import { flagValue } from "../flags.ts";
import {
  contextOf,
  getObjects,
  type KubeContext,
  kubectlIn,
  mayBeLive,
  printedResources,
  showStderr,
  tellUser,
} from "../kubectl.ts";
import { isChartOutput } from "../model/deployer-name.ts";
import { releaseReader } from "./releases.ts";
import { type LiveLookup, lookupsOf } from "./search.ts";

export interface LiveReader {
  /**
   * Gives the live objects of the manifests, and the manifests in their Helm releases. Call it once for each set of
   * manifests that is deployed together. Throws if kubectl fails, since no apply can be foreseen without the live
   * objects.
   */
  read(manifests: Resource[]): Promise<Resource[]>;
  /** What `read` has looked for so far. */
  lookups: LiveLookup[];
}

export function liveReader(given: string[], workspace: Workspace): LiveReader {
  const [kubectl, readReleases] = [kubectlIn(workspace), releaseReader(workspace)];
  const contexts = memo<Promise<KubeContext>>();
  const lookups: LiveLookup[] = [];
  const told = new Set<string>();

  async function readWith(flags: string[], manifests: Resource[]): Promise<Resource[]> {
    const placed = manifests.map(({ data }) => withNamespace(data, flagValue(flags, "namespace")));
    const wanted = distinctBy(placed.filter(mayBeLive), (data) => resourceId(data));
    if (wanted.length === 0) return [];
    const [run, context] = await Promise.all([
      getObjects(kubectl, wanted, flags, { onStderr: showStderr }),
      contexts(flags, () => contextOf(kubectl, flags)),
    ]);
    if (run.code !== 0) throw new InputError("--live cannot read the live objects: kubectl failed");
    const live = printedResources(run);
    lookups.push(...lookupsOf(wanted, live, context));
    const released = (await readReleases(live, flags)).flatMap(({ objects, deployed, problem }) => {
      if (problem && !told.has(problem)) {
        told.add(problem);
        const outcome = "so the release's manifest is guessed from the live objects";
        tellUser("warning", `${problem}, ${outcome}. Pass the manifest with --against`);
      }
      return objects.flatMap(({ data }) => deployed?.get(resourceId(data)) ?? []);
    });
    return [...released, ...live];
  }

  async function read(manifests: Resource[]): Promise<Resource[]> {
    const groups = groupBy(manifests, ({ document }) => isChartOutput(document.source));
    const ofCharts = await readWith([...helmDefaults(), ...given], groups.get(true) ?? []);
    return [...ofCharts, ...(await readWith(given, groups.get(false) ?? []))];
  }
  return { read, lookups };
}

/** The namespace and context that Helm takes from its environment variables, as kubectl flags. */
function helmDefaults(): string[] {
  const { HELM_NAMESPACE: namespace, HELM_KUBECONTEXT: context } = process.env;
  return Object.entries({ namespace, context }).flatMap(([name, value]) => (value ? `--${name}=${value}` : []));
}
