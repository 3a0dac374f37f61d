/** The rule `apply-damage`: what the next apply would do to the ports of objects that are already deployed. */

import { onDemand } from "../../base/memo.ts";
import type { Inventory, PortResource } from "../../function/krm/inventory.ts";
import type { Settings } from "../../function/krm/settings.ts";
import { isRejected } from "../../function/ports/conflicts.ts";
import { type Entry, numberOf } from "../../function/ports/entry.ts";
import { asOriginals, pathOf } from "../../function/ports/port.ts";
import {
  type ApplyMethod,
  applyMethodOf,
  isMadeAnew,
  syncOptionsOf,
  USE_APPLY,
} from "../../kubernetes/apply-method.ts";
import { serviceWith } from "../../kubernetes/findings/examples.ts";
import { circumstanceOf, type Finding } from "../../kubernetes/findings/finding.ts";
import type { DeployerName, Rule } from "../../kubernetes/findings/rule.ts";
import {
  type Deployer,
  deployerOf,
  isArgoCd,
  isFlux,
  isHelm,
  managedFields,
  serverSideDeployerOf,
} from "../../kubernetes/managed-fields.ts";
import { isPlaceholder, statedNamespace } from "../../kubernetes/resource.ts";
import { isDefault, refusalOf, withDefaults } from "./api-server.ts";
import {
  type Apply,
  type ApplyResult,
  applyClientSide,
  findByKey,
  findEqual,
  goesThrough,
  wrongNumbers,
} from "./apply.ts";
import { type Hazard, hazardOfSyncOptions } from "./argo-cd.ts";
import { describeDamage } from "./damage.ts";
import { appliesOf, type Deployed, type DeployedObject } from "./deployed.ts";
import { deployerNameOf } from "./deployer-name.ts";
import { adviceFor } from "./remedies.ts";
import { applyServerSide, type ServerApply, serverAppliesOf } from "./server-side.ts";
import { clientSideSituation, serverSideSituation } from "./situation.ts";

export const APPLY_DAMAGE: Rule = {
  id: "apply-damage",
  severity: { check: "error", unknownMethod: "warning", fix: "warning" },
  meaning: "The apply would be rejected because of the ports, or would leave ports that differ from the manifest",
  remedy: USE_APPLY,
  explanation:
    "Client-side apply pairs the old and new entries by number alone. When entries that share a number, such as " +
    "53/TCP and 53/UDP, are added, edited or removed, the apply changes the wrong entry or closes both, and " +
    "`kubectl diff` shows nothing. The damage depends on what is deployed, so no way of writing the manifest " +
    "prevents it.",
  example: {
    files: {
      "old.yaml": serviceWith(["{name: dns-tcp, port: 53, protocol: TCP}", "{name: dns, port: 53, protocol: UDP}"]),
      "new.yaml": serviceWith(["{name: dns-tcp, port: 53, protocol: TCP}"]),
    },
    command: "portmend check --against old.yaml new.yaml",
  },
};

/** Build `deployed` once with `indexDeployed`, and pass it to every call. */
export function foresee({ portResources, settings }: Inventory, deployed: Deployed): Finding[] {
  return portResources
    .filter(({ resource }) => !isMadeAnew(resource.data))
    .flatMap((portResource) =>
      deployed(portResource.resource.data).flatMap((object) => damageTo(object, portResource, settings)),
    );
}

/** One resource, and the deployed object that it is applied to. */
interface Rollout extends PortResource {
  object: DeployedObject;
  deployerName: DeployerName;
}

function damageTo(object: DeployedObject, portResource: PortResource, settings: Settings): Finding[] {
  const { resource, lists } = portResource;
  const deployer = deployerOf(object.live ?? {});
  const rollout = { ...portResource, object, deployerName: deployerNameOf(resource, settings, object) };
  const usual = usualMethod(object, deployer, settings.applyWith);
  const applies = onDemand(() =>
    appliesOf(resource.data, lists, object, deployer).filter((apply) => isForeseeable(apply, object)),
  );
  const hazard = rollout.deployerName === "Argo CD" && hazardOfSyncOptions(resource.data, applies(), object, usual);
  const method = applyMethodOf(resource.data, usual);
  function damageByMerge(): Finding[] {
    if (method === "replace") return [];
    return method === "server" ? serverSideDamage(rollout, deployer) : clientSideDamage(rollout, applies());
  }
  const findings = hazard ? [findingOfHazard(hazard)] : damageByMerge();
  const namespace = statedNamespace(resource.data) ? undefined : statedNamespace(object.live ?? object.earlier ?? {});
  return findings.map((finding) => ({
    ...finding,
    message: namespace ? `in namespace ${namespace}, ${finding.message}` : finding.message,
    resource,
    circumstance: circumstanceOf(resource.data, usual),
  }));
}

/**
 * The apply method for a resource with no sync option of its own. If no method is stated, an object that Helm, Flux or
 * an Argo CD Application has applied server-side is taken to stay server-side.
 */
function usualMethod(
  { live = {} }: DeployedObject,
  deployer: Deployer,
  stated: ApplyMethod | undefined,
): ApplyMethod | undefined {
  const isByApplication = isArgoCd(deployer) && !syncOptionsOf(live).includes("ServerSideApply=true");
  const staysServerSide = deployer.isServerSide && (isHelm(deployer) || isFlux(deployer) || isByApplication);
  return staysServerSide && (stated ?? "unknown") === "unknown" ? "server" : stated;
}

function findingOfHazard(hazard: Hazard): Finding {
  const finding =
    "result" in hazard
      ? findingOf("the first server-side", hazard.apply, hazard.result)
      : { rule: APPLY_DAMAGE, message: hazard.message, path: hazard.apply.list.path };
  return { ...finding, ...adviceFor("Argo CD", hazard.situation) };
}

function clientSideDamage({ deployerName, object }: Rollout, applies: Apply[]): Finding[] {
  const damaged = applies.filter((apply) => !goesThrough(apply));
  if (damaged.length === 0) return [];
  const rawSituation = clientSideSituation(applies, deployerName);
  const situation = rawSituation === "moved name" && object.migratesFirst ? "twins" : rawSituation;
  // `portmend apply` corrects these changes, so its users need no finding.
  if (deployerName === "portmend" && (situation === "twins" || situation === "aliases")) return [];
  const advice = adviceFor(deployerName, situation);
  return damaged.map((apply) => ({ ...findingOf("client-side", apply, applyClientSide(apply)), ...advice }));
}

/** Server-side apply does damage only by being rejected, and only the live object can show that. */
function serverSideDamage({ resource, lists, object, deployerName }: Rollout, deployer: Deployer): Finding[] {
  const { live, earlier } = object;
  if (!live) return [];
  const hasOwners = managedFields(live).length > 0;
  const isEarlierKnown = (deployer.lastApplied ?? earlier) !== undefined;
  // Without managedFields, assume that the deployer owns what it last applied, or everything if that is unknown.
  const withGuessedOwners = (apply: ServerApply): ServerApply => ({
    ...apply,
    isRemovable: (entry, field) => {
      const applied = isEarlierKnown ? findByKey(apply.earlier, entry) : entry;
      return applied !== undefined && (field === "protocol" || field in applied);
    },
  });
  const applies = serverAppliesOf(resource.data, lists, { live, earlier }, serverSideDeployerOf(live))
    .filter((apply) => isForeseeable(apply, object))
    .map((apply) => (hasOwners ? apply : withGuessedOwners(apply)));
  return applies.flatMap((apply) => {
    const result = applyServerSide(apply);
    if (!result.refusal) return [];
    return [
      {
        ...findingOf("server-side", apply, result),
        ...adviceFor(deployerName, serverSideSituation(applies, deployerName)),
      },
    ];
  });
}

/**
 * The apply is not foreseen in three cases. The manifest has a placeholder, which cannot be compared with a live value.
 * The earlier list is invalid, so it was never deployed and says nothing about the cluster. Or the new list is invalid,
 * which other rules report.
 */
function isForeseeable({ manifest, earlier, list, spec }: Apply, { live }: DeployedObject): boolean {
  if (live && manifest.some((entry) => Object.values(entry).some(isPlaceholder))) return false;
  if (!live && isRejected(asOriginals(earlier), list)) return false;
  return !refusalOf(manifest, list, spec);
}

/** If a list has more entries than this, a finding shows only the first port numbers that go wrong. */
const MOST_SHOWN = 12;

function findingOf(method: string, apply: Apply, result: ApplyResult): Finding {
  const { manifest, live, earlier, list } = apply;
  const actual = result.entries ?? live;
  const wrong = wrongNumbers(actual, apply);
  // A rejected change may have no wrong number. The finding is then about every number.
  const isWrong = (entry: Entry): boolean => wrong.size === 0 || wrong.has(numberOf(entry));
  const numbers = new Set([...new Set([...manifest, ...live].filter(isWrong).map(numberOf))].slice(0, MOST_SHOWN));
  const statedNodePorts = new Set([...earlier, ...manifest].map(({ nodePort }) => nodePort));

  function shown(entries: Entry[]): Entry[] {
    const chosen = manifest.length > MOST_SHOWN ? entries.filter((entry) => numbers.has(numberOf(entry))) : entries;
    return chosen.map(withDefaults).map((entry) => {
      const isShown = (field: string): boolean =>
        field === "nodePort"
          ? statedNodePorts.has(entry.nodePort)
          : field === "protocol" || !isDefault(entry, field, list);
      return Object.fromEntries(Object.entries(entry).filter(([field]) => isShown(field)));
    });
  }

  // Point at the new or edited entry on a wrong number. If an entry was only removed, point at its twin.
  const affected = list.ports.filter(({ entry }) => isWrong(entry));
  const port = affected.find(({ entry }) => !findEqual(earlier, entry)) ?? affected[0];
  return {
    rule: APPLY_DAMAGE,
    message: `${method} apply would ${describeDamage(apply, result)}`,
    comparison: { intended: shown(manifest), actual: shown(actual), label: "applied" },
    path: [...list.path, ...(port ? pathOf(port) : [])],
  };
}
