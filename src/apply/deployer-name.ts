/** Tells what deploys a resource. */

import type { JsonMap } from "../base/data.ts";
import type { DeployerName } from "../findings/rule.ts";
import type { Settings } from "../krm/settings.ts";
import { syncOptionsOf } from "../kubernetes/apply-method.ts";
import { deployerOf, isArgoCd, isFlux, isHelm } from "../kubernetes/managed-fields.ts";
import { annotation } from "../kubernetes/resource.ts";
import type { Resource } from "../yaml/read/resources.ts";
import type { DeployedObject } from "./deployed.ts";

/** What the repository shows comes first, then what the live object shows, and then what the user says. */
export function deployerNameOf(resource: Resource, settings: Settings, deployed?: DeployedObject): DeployerName {
  const hasSyncOptions = [resource.data, deployed?.earlier ?? {}].some((data) => syncOptionsOf(data).length > 0);
  return (
    settings.knownDeployerOf(resource.document.source.file) ??
    (deployed?.live && shownBy(deployed.live)) ??
    settings.deployer ??
    (hasSyncOptions ? "Argo CD" : "kubectl")
  );
}

function shownBy(live: JsonMap): DeployerName | undefined {
  const deployer = deployerOf(live);
  if (isFlux(deployer) || deployer.manager === "helm-controller") return "Flux";
  if (isHelm(deployer)) return "Helm";
  if (isArgoCd(deployer)) return "Argo CD";
  return annotation(live, "config.k8s.io/owning-inventory") ? "kpt" : undefined;
}
