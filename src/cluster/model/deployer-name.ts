/** Tells which tool deploys a resource, so that a finding can give the steps for that tool. */

import type { JsonMap } from "../../base/data.ts";
import { perObject } from "../../base/memo.ts";
import type { Settings } from "../../function/krm/settings.ts";
import { syncOptionsOf } from "../../kubernetes/apply-method.ts";
import type { DeployerName } from "../../kubernetes/findings/rule.ts";
import { deployerOf, isArgoCd, isFlux, isHelm } from "../../kubernetes/managed-fields.ts";
import { annotation } from "../../kubernetes/resource.ts";
import type { Resource } from "../../yaml/read/resources.ts";
import type { Source } from "../../yaml/read/source.ts";
import type { DeployedObject } from "./deployed.ts";

/** Whether a file is the output of `helm template`, which names the template in a comment above each manifest. */
export const isChartOutput = perObject(({ text }: Source) => /^# Source: \S+\/templates\//m.test(text));

/** The evidence counts in this order: the repository, the live object, the user's setting, hints in the manifest. */
export function deployerNameOf(resource: Resource, settings: Settings, deployed?: DeployedObject): DeployerName {
  return (
    settings.knownDeployerOf(resource.document.source.file) ??
    (deployed?.live && shownBy(deployed.live)) ??
    settings.deployer ??
    hintedBy(resource, deployed)
  );
}

function hintedBy({ data, document }: Resource, deployed: DeployedObject | undefined): DeployerName {
  if ([data, deployed?.earlier ?? {}].some((manifest) => syncOptionsOf(manifest).length > 0)) return "Argo CD";
  // Helm is assumed only for an earlier manifest from `--against`. Chart output that is kept in git is applied as plain
  // manifests, and a live object would have shown its Helm release.
  const isOnlyGiven = deployed && !deployed.live && !deployed.earlierMethod;
  return isOnlyGiven && isChartOutput(document.source) ? "Helm" : "kubectl";
}

function shownBy(live: JsonMap): DeployerName | undefined {
  const deployer = deployerOf(live);
  if (isFlux(deployer) || deployer.manager === "helm-controller") return "Flux";
  if (isHelm(deployer)) return "Helm";
  if (isArgoCd(deployer)) return "Argo CD";
  return annotation(live, "config.k8s.io/owning-inventory") ? "kpt" : undefined;
}
