/** Finds the lists that client-side apply would leave wrong, or be rejected over. */
import { get, type JsonMap, mapAt } from "../../base/data.ts";
import { annotation, annotationText, statedNamespace } from "../../base/metadata.ts";
import type { Finding } from "../../findings/finding.ts";
import { authorsIn } from "../../inventory/authors.ts";
import type { Deployed, Deployment } from "../../inventory/deployed.ts";
import type { Holder, Inventory } from "../../inventory/inventory.ts";
import { isAppliedServerSide } from "../../krm/apply-with.ts";
import { deployerOf, isHelm } from "../../krm/live.ts";
import { created, isRefused, withDefaults } from "../../merges/api-server.ts";
import type { Apply } from "../../merges/apply.ts";
import { differingFields, type Entry, isPlaceholder } from "../../ports/entry.ts";
import type { Authorship } from "../../ports/foreign.ts";
import { isService, POD_KINDS, podKindOf } from "../../ports/kinds.ts";
import { isInit, type PortList, portLists } from "../../ports/lists.ts";
import { entriesOf } from "../../ports/port.ts";
import { applyDamage } from "./apply-damage.ts";

/** `deployed` comes from `indexDeployed`, and serves any number of calls. */
export function foresee({ holders, settings }: Inventory, deployed: Deployed): Finding[] {
  return holders
    .filter(({ resource: { data } }) => isMergedByNumber(data) && !isAppliedServerSide(data, settings))
    .flatMap((holder) => deployed(holder.resource.data).flatMap((deployment) => foreseeOne(holder, deployment)));
}

/** A custom kind's lists are replaced whole, and so is a hook, or an object that Argo CD is told to replace. */
function isMergedByNumber(data: JsonMap): boolean {
  const isHook = ["helm.sh/hook", "argocd.argoproj.io/hook"].some((name) => annotation(data, name));
  const isReplaced = annotationText(data, "argocd.argoproj.io/sync-options")?.includes("Replace=true");
  const isBuiltIn = isService(data) || podKindOf(data, POD_KINDS)?.builtIn;
  return Boolean(isBuiltIn && get(data, "metadata", "name") && !isHook && !isReplaced);
}

function foreseeOne({ resource, lists }: Holder, deployment: Deployment): Finding[] {
  const { data } = resource;
  const applies = appliesOf(data, lists, deployment);
  const namespace = statedNamespace(data) ? undefined : statedNamespace(deployment.live ?? deployment.earlier ?? {});
  const where = namespace ? `in namespace ${namespace}, ` : "";
  return applies
    .filter((apply) => isForeseeable(apply, deployment))
    .flatMap((apply) => applyDamage(apply, applies, data) ?? [])
    .map((finding) => ({ ...finding, resource, message: where + finding.message }));
}

function appliesOf(data: JsonMap, lists: PortList[], { live, earlier: given }: Deployment): Apply[] {
  const deployer = deployerOf(live ?? {});
  const earlier = deployer.lastApplied ?? given;
  const [earlierLists, liveLists] = [listsOf(earlier), listsOf(live)];
  // A type that was set by hand stays, until a manifest states one.
  const spec = { type: get(get(earlier, "spec", "type") ? {} : live, "spec", "type") ?? null, ...mapAt(data, "spec") };

  return lists.map((list) => {
    const isSame = (other: PortList): boolean => other.id === list.id && isInit(other) === isInit(list);
    const liveList = liveLists.find(isSame);
    const applied = entriesOf(earlierLists.find(isSame)?.ports ?? []);
    const stored = live ? entriesOf(liveList?.ports ?? []) : created(applied, mapAt(earlier, "spec"));
    const authorOf: Authorship = live && liveList ? authorsIn(live, liveList, deployer) : () => "deployer";
    const before = !earlier && isHelm(deployer) ? releasedEntries(stored, authorOf) : applied;
    return { list, spec, authorOf, earlier: before, live: stored, manifest: entriesOf(list.ports) };
  });
}

function listsOf(data: JsonMap | undefined): PortList[] {
  return data ? portLists(data, POD_KINDS) : [];
}

/** Helm keeps its last manifest in the release. Without it, the best guess is the live list less its defaults. */
function releasedEntries(live: Entry[], authorOf: Authorship): Entry[] {
  return live
    .filter((entry) => authorOf(entry, "protocol") !== "other")
    .map((entry) => {
      const number: Entry = entry.port ? { port: entry.port } : { containerPort: entry.containerPort ?? null };
      const stated = differingFields(entry, withDefaults(number)).filter(
        (field) => field !== "nodePort" && authorOf(entry, field) !== "other",
      );
      return { ...number, ...Object.fromEntries(stated.map((field) => [field, entry[field] ?? null])) };
    });
}

/** Other rules report a list that no apply gets through. A placeholder cannot be compared with a live value. */
function isForeseeable({ manifest, list }: Apply, { live }: Deployment): boolean {
  if (live && manifest.some((entry) => Object.values(entry).some(isPlaceholder))) return false;
  return manifest.length > 0 && !isRefused(manifest, list);
}
