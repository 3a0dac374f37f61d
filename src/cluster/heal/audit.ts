/** Reads a cluster for `heal --live`: its Services and workloads, and the manifests of their Helm releases. */

import { equal, groupBy } from "../../base/data.ts";
import { InputError } from "../../base/errors.ts";
import { inParallel } from "../../base/parallel.ts";
import type { Workspace } from "../../base/workspace.ts";
import { identityOf } from "../../function/ports/entry.ts";
import { entriesOf } from "../../function/ports/port.ts";
import { deployerOf, isArgoCd } from "../../kubernetes/managed-fields.ts";
import { resourceId } from "../../kubernetes/resource.ts";
import type { Resource } from "../../yaml/read/resources.ts";
import { flagValue, withoutFlags } from "../flags.ts";
import { kubectlIn, listObjects, printedResources, showStderr } from "../kubectl.ts";
import { type ReleaseRead, releaseReader } from "../live/releases.ts";
import { deployedLists } from "../model/deployed.ts";

/** The kinds whose ports an apply can merge. The ports of a Pod or a Job never change. */
const SERVICES = "services";
const WORKLOADS = [
  "deployments.apps",
  "statefulsets.apps",
  "daemonsets.apps",
  "cronjobs.batch",
  "replicasets.apps",
  "replicationcontrollers",
];

/** Leaves out the ReplicaSets that belong to Deployments. There are many, and nobody applies them. */
const SELECTORS: Partial<Record<string, string>> = { "replicasets.apps": "!pod-template-hash" };

export interface Audit {
  /** The live objects to diagnose, and the manifests of those that Helm deploys. */
  objects: Resource[];
  manifests: Resource[];
  /** Argo CD's objects are left out, since their last-applied annotation can be older than git. */
  ofArgoCd: Resource[];
  /** Helm releases that could not be read. Their objects are left out too. */
  unreadReleases: ReleaseRead[];
  forbiddenKinds: string[];
}

/** `hasOriginals` tells whether `--originals` has an object's manifest. That manifest then wins over the deployer's. */
export async function auditCluster(
  flags: string[],
  hasOriginals: (object: Resource) => boolean,
  workspace: Workspace,
): Promise<Audit> {
  const list = (kind: string): Promise<Resource[] | undefined> => objectsOfKind(kind, flags, workspace);
  // The first call runs alone, so that a credential plugin asks for one login.
  const lists = [await list(SERVICES), ...(await inParallel(WORKLOADS, list))];
  if (lists.every((objects) => !objects))
    throw new InputError(
      "you are not allowed to list Services or workloads. Pass -n with a namespace that you may read",
    );
  const live = lists.flatMap((objects) => objects ?? []);
  const groups = groupBy(live, (object) =>
    hasOriginals(object) ? "given" : isArgoCd(deployerOf(object.data)) ? "Argo CD" : "other",
  );
  const ofArgoCd = groups.get("Argo CD") ?? [];
  const releases = await releaseReader(workspace)(groups.get("other") ?? [], flags);
  const unreadReleases = releases.filter(({ problem }) => problem);
  const leftOut = new Set([...ofArgoCd, ...unreadReleases.flatMap(({ objects }) => objects)]);
  return {
    objects: live.filter((object) => !leftOut.has(object)),
    manifests: releases.flatMap((release) => release.objects.flatMap((object) => manifestIn(release, object) ?? [])),
    ofArgoCd,
    unreadReleases,
    forbiddenKinds: [SERVICES, ...WORKLOADS].filter((_, i) => !lists[i]),
  };
}

/** Undefined if the user may not list the kind. */
async function objectsOfKind(kind: string, flags: string[], workspace: Workspace): Promise<Resource[] | undefined> {
  const selector = [flagValue(flags, "selector"), SELECTORS[kind]].filter(Boolean).join(",");
  const scope = [...withoutFlags(flags, ["selector"]), `--selector=${selector}`];
  const run = await listObjects(kubectlIn(workspace), kind, scope, { onStderr: showStderr });
  if (run.code === 0) return printedResources(run);
  if (run.stderr.includes("(Forbidden)")) return undefined;
  throw new InputError("--live cannot read the live objects: kubectl failed");
}

/**
 * The manifest to compare an object with. A failed upgrade may have reached this object. If the object has the ports of
 * that unfinished revision, the ports are not damaged, so that revision counts.
 */
function manifestIn({ deployed, unfinished }: ReleaseRead, object: Resource): Resource | undefined {
  const id = resourceId(object.data);
  const portsOf = ({ data }: Resource): string[] =>
    deployedLists(data).flatMap(({ ports }) => entriesOf(ports).map(identityOf));
  const newer = unfinished?.get(id);
  return newer && equal(portsOf(newer).sort(), portsOf(object).sort()) ? newer : deployed?.get(id);
}
