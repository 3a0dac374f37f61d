/** Reads what a cluster has now, for `check --live`: the live objects, and the manifests of their Helm releases. */

import { distinctBy, get, type JsonMap, listAt, mapAt, withValue } from "../base/data.ts";
import { InputError, isExpected, messageOf } from "../base/errors.ts";
import { memo } from "../base/memo.ts";
import type { Workspace } from "../base/workspace.ts";
import { deployedResourcesOf } from "../krm/selection.ts";
import { deployerOf, isHelm } from "../kubernetes/managed-fields.ts";
import { annotationText, namespaceOf, resourceId, statedNamespace } from "../kubernetes/resource.ts";
import { show } from "../ports/entry.ts";
import { decode } from "../yaml/read/bytes.ts";
import type { Resource } from "../yaml/read/resources.ts";
import type { Source } from "../yaml/read/source.ts";
import { flagName, flagValue, withoutFlags } from "./flags.ts";
import { getObjects, kubectlIn, mayBeLive, printedResources, showStderr, tellUser } from "./kubectl.ts";

interface LiveRelease {
  name: string;
  namespace: string;
}

/** Helm's names for kubectl's flags. */
const HELM_FLAGS: Partial<Record<string, string>> = {
  kubeconfig: "kubeconfig",
  context: "kube-context",
  server: "kube-apiserver",
  token: "kube-token",
  as: "kube-as-user",
  "as-group": "kube-as-group",
  "certificate-authority": "kube-ca-file",
  "tls-server-name": "kube-tls-server-name",
  "insecure-skip-tls-verify": "kube-insecure-skip-tls-verify",
};

/** Helm lacks these, and reaches the same cluster as the same user without them. */
const NOT_FOR_HELM = [
  "namespace",
  "kuberc",
  "request-timeout",
  "cache-dir",
  "disable-compression",
  "match-server-version",
];

/** The reader is called once for each deployable. It throws if kubectl fails, since nothing is foreseen then. */
export function liveReader(flags: string[], workspace: Workspace): (manifests: Resource[]) => Promise<Resource[]> {
  const kubectl = kubectlIn(workspace);
  const releases = memo<Promise<Resource[]>>();

  return async (manifests) => {
    const placed = manifests.map(({ data }) => inNamespace(data, flagValue(flags, "namespace"))).filter(mayBeLive);
    if (placed.length === 0) return [];
    const objects = distinctBy(placed, (data) => resourceId(data));
    const run = await getObjects(kubectl, objects, flags, { onStderr: showStderr });
    if (run.code !== 0) throw new InputError("--live cannot read the live objects: kubectl failed");
    const live = printedResources(run);
    const released = live.map(async ({ data }) => {
      const release = releaseOf(data);
      if (!release) return [];
      return releases({ ...release }, () => releaseManifests(release, flags, workspace));
    });
    const ids = new Set(live.map(({ data }) => resourceId(data)));
    const earlier = [...new Set(await Promise.all(released))].flat().filter(({ data }) => ids.has(resourceId(data)));
    return [...earlier, ...live];
  };
}

function inNamespace(data: JsonMap, namespace: string | undefined): JsonMap {
  return statedNamespace(data) || !namespace ? data : mapAt(withValue(data, ["metadata", "namespace"], namespace));
}

function releaseOf(data: JsonMap): LiveRelease | undefined {
  const name = annotationText(data, "meta.helm.sh/release-name");
  const namespace = annotationText(data, "meta.helm.sh/release-namespace") ?? namespaceOf(data);
  return name && isHelm(deployerOf(data)) ? { name, namespace } : undefined;
}

/** Helm keeps a release in a Secret, which a user who may read Services often may not read. That is only a warning. */
async function releaseManifests(
  { name, namespace }: LiveRelease,
  flags: string[],
  workspace: Workspace,
): Promise<Resource[]> {
  async function helm(...args: string[]): Promise<Source> {
    const all = [...args, ...withoutFlags(flags, NOT_FOR_HELM).map(asHelmFlag), `--namespace=${namespace}`, "--", name];
    const { code, stdout, stderr } = await workspace.run("helm", all, { mayPrompt: true });
    if (code !== 0) throw new InputError(stderr.trim().split("\n").at(-1) ?? "");
    return decode(stdout, `the manifest of release ${name}`);
  }

  try {
    // An upgrade starts from the last revision that went through, and `helm get` would give one that failed.
    const revisions = (await helm("history", "--output=json")).documents.flatMap(({ data }) => listAt(data));
    const revision = get(
      revisions.findLast((one) => get(one, "status") === "deployed"),
      "revision",
    );
    const manifest = await helm("get", "manifest", ...(revision ? [`--revision=${show(revision)}`] : []));
    return deployedResourcesOf([manifest]).map((found) => ({ ...found, data: inNamespace(found.data, namespace) }));
  } catch (error) {
    if (!isExpected(error)) throw error;
    const problem = `cannot read Helm release ${namespace}/${name} (${messageOf(error)})`;
    tellUser("warning", `${problem}, so its manifest is guessed from the live objects. Pass it with --against`);
    return [];
  }
}

function asHelmFlag(flag: string): string {
  const name = flagName(flag);
  if (!HELM_FLAGS[name]) throw new InputError(`Helm has no flag for --${name}`);
  return flag.replace(name, HELM_FLAGS[name]);
}
