/** Runs the user's helm to read the manifests of the releases that live objects belong to. */

import { get, groupBy, type JsonMap, listAt, textAt } from "../../base/data.ts";
import { InputError, isExpected, messageOf } from "../../base/errors.ts";
import { memo } from "../../base/memo.ts";
import { inParallel } from "../../base/parallel.ts";
import type { Workspace } from "../../base/workspace.ts";
import { deployedResourcesOf } from "../../function/krm/selection.ts";
import { show } from "../../function/ports/entry.ts";
import { deployerOf, isHelm } from "../../kubernetes/managed-fields.ts";
import { annotationText, namespaceOf, resourceId, withNamespace } from "../../kubernetes/resource.ts";
import { decode } from "../../yaml/read/bytes.ts";
import type { Resource } from "../../yaml/read/resources.ts";
import type { Source } from "../../yaml/read/source.ts";
import { flagName, withoutFlags } from "../flags.ts";
import { connectionFlags } from "../kubectl.ts";

interface LiveRelease {
  name: string;
  namespace: string;
  /** The namespace of the HelmRelease, where Flux stores the release by default, wherever the objects are deployed. */
  fluxNamespace: string | null;
}

/** The manifests in a release's revisions, by `resourceId`. */
interface Revisions {
  /** The last revision that succeeded. Helm's next upgrade starts from this revision. */
  deployed: Map<string, Resource>;
  /** A later revision that failed or is under way, and may have reached some of the objects. */
  unfinished?: Map<string, Resource>;
}

/** The live objects of one release, with the release's revisions or the reason why those could not be read. */
export interface ReleaseRead extends Partial<Revisions> {
  objects: Resource[];
  problem?: string;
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

/** kubectl flags that Helm lacks and does not need: without them Helm reaches the same cluster as the same user. */
const NOT_FOR_HELM = ["kuberc", "request-timeout", "cache-dir", "disable-compression", "match-server-version"];

/** With this template, one `helm get all` prints the revision's status as a comment, and then its manifest. */
const WITH_STATUS = "--template=# {{.Release.Info.Status}}\n{{.Release.Manifest}}";

/**
 * Gives a reader that takes live objects and the kubectl flags that found them, and reads each Helm release once. A
 * failure is returned and not thrown: Helm keeps a release in a Secret, and many users who may read Services may not
 * read Secrets.
 */
export function releaseReader(workspace: Workspace): (live: Resource[], flags: string[]) => Promise<ReleaseRead[]> {
  const known = memo<Promise<Omit<ReleaseRead, "objects">>>();
  return (live, flags) => {
    const released = live.flatMap((object) => {
      const release = releaseOf(object.data);
      return release ? [{ object, release }] : [];
    });
    const groups = [...groupBy(released, ({ release }) => JSON.stringify(release)).values()];
    return inParallel(groups, async (group) => {
      const [{ release }] = group;
      const read = await known({ ...release, flags }, () => readRelease(release, flags, workspace));
      return { ...read, objects: group.map(({ object }) => object) };
    });
  };
}

function releaseOf(data: JsonMap): LiveRelease | undefined {
  const name = annotationText(data, "meta.helm.sh/release-name");
  const namespace = annotationText(data, "meta.helm.sh/release-namespace") ?? namespaceOf(data);
  const fluxNamespace = textAt(data, "metadata", "labels", "helm.toolkit.fluxcd.io/namespace") ?? null;
  return name && isHelm(deployerOf(data)) ? { name, namespace, fluxNamespace } : undefined;
}

async function readRelease(
  release: LiveRelease,
  flags: string[],
  workspace: Workspace,
): Promise<Omit<ReleaseRead, "objects">> {
  const { name, namespace, fluxNamespace } = release;
  let cause = "";
  for (const storage of new Set([fluxNamespace ?? namespace, namespace])) {
    try {
      return await revisionsOf(release, storage, flags, workspace);
    } catch (error) {
      if (!isExpected(error)) throw error;
      cause ||= messageOf(error);
    }
  }
  return { problem: `cannot read Helm release ${namespace}/${name} (${cause})` };
}

async function revisionsOf(
  { name, namespace }: LiveRelease,
  storage: string,
  flags: string[],
  workspace: Workspace,
): Promise<Revisions> {
  const connection = withoutFlags(connectionFlags(flags), NOT_FOR_HELM).map(asHelmFlag);
  // The HELM_KUBE* variables are unset, since they could point Helm at a different cluster than kubectl has read.
  const variables = Object.keys(process.env).filter((variable) => variable.startsWith("HELM_KUBE"));
  const env = Object.fromEntries(variables.map((variable) => [variable, undefined]));

  async function helm(...args: string[]): Promise<Source> {
    const helmArgs = [...args, ...connection, `--namespace=${storage}`, "--", name];
    const { code, stdout, stderr } = await workspace.run("helm", helmArgs, { env, mayPrompt: true });
    if (code !== 0) throw new InputError(stderr.trim().split("\n").at(-1) ?? "");
    return decode(stdout, `the manifest of release ${name}`);
  }

  function byId(source: Source): Map<string, Resource> {
    const placed = deployedResourcesOf([source]).map((found) => ({
      ...found,
      data: withNamespace(found.data, namespace),
    }));
    return new Map(placed.map((manifest) => [resourceId(manifest.data), manifest]));
  }

  const latest = await helm("get", "all", WITH_STATUS);
  if (latest.text.startsWith("# deployed\n")) return { deployed: byId(latest) };
  const history = (await helm("history", "--output=json")).documents.flatMap(({ data }) => listAt(data));
  const deployed = history.findLast((revision) => get(revision, "status") === "deployed");
  if (!deployed) return { deployed: byId(latest) };
  const manifest = await helm("get", "manifest", `--revision=${show(get(deployed, "revision"))}`);
  return { deployed: byId(manifest), unfinished: byId(latest) };
}

function asHelmFlag(flag: string): string {
  const name = flagName(flag);
  if (!HELM_FLAGS[name]) throw new InputError(`Helm has no flag for --${name}`);
  return flag.replace(name, HELM_FLAGS[name]);
}
