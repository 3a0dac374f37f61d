/** The table of remedies: for each deployer and each situation that its apply can meet, the steps to take. */

import { SYNC_OPTIONS, USE_APPLY } from "../../kubernetes/apply-method.ts";
import type { Finding, Situation } from "../../kubernetes/findings/finding.ts";
import type { DeployerName } from "../../kubernetes/findings/rule.ts";

export interface Remedy {
  deployers: DeployerName[];
  situations: Situation[];
  steps: string;
}

const KUBECTL: DeployerName[] = ["kubectl", "portmend"];
const OTHERS: DeployerName[] = ["kpt", "Helm", "Flux", "Argo CD"];

const RESETS = "A replace resets what others set, such as replicas and a load balancer's annotations and finalizer";
const MUST_STAY = "The annotation must stay";
const KPT_SERVER_SIDE = "`kpt live apply --server-side --force-conflicts`";
const SERVER_SIDE_ANNOTATION = `the annotation \`${SYNC_OPTIONS}: ServerSideApply=true\``;
const REPLACE_ANNOTATION = `the annotation \`${SYNC_OPTIONS}: Replace=true\``;

const healFirst = (flags = ""): string =>
  `First run \`kubectl get KIND NAME -o yaml${flags} | portmend heal --reopen --originals FILE | sh\`, ` +
  "with the new manifests as FILE";

export const REMEDIES: Remedy[] = [
  {
    deployers: ["kubectl"],
    situations: ["twins", "moved name", "aliases"],
    steps: `${USE_APPLY} from now on, and tell \`check\` so with \`applyWith: portmend\``,
  },
  { deployers: ["portmend"], situations: ["twins", "moved name", "aliases"], steps: USE_APPLY },
  {
    deployers: KUBECTL,
    situations: ["hand edit"],
    steps:
      "An apply keeps live entries and fields that no applied manifest had. " +
      "Remove or correct them with `kubectl patch --type=json`, and check again",
  },
  {
    deployers: KUBECTL,
    situations: ["blocked server-side"],
    steps: "Deploy with `portmend apply --server-side --force-conflicts`",
  },
  {
    deployers: ["kpt"],
    situations: ["twins", "moved name"],
    steps:
      `Run ${KPT_SERVER_SIDE} on the deployed package, and then on the new package. ` +
      "Each later change to ports that share a number needs the same two runs",
  },
  {
    deployers: ["kpt"],
    situations: ["aliases"],
    steps:
      "Run `kpt live apply`, and at once `kubectl get KIND NAME -o yaml | portmend heal --reopen | sh`. " +
      "Between the two commands, the entries on that port number are wrong",
  },
  {
    deployers: ["Helm"],
    situations: ["twins", "moved name"],
    steps:
      "Run `helm upgrade --server-side=true --force-conflicts` with the deployed chart and values, " +
      "then with the new ones. From then on, give `helm rollback` those flags too. " +
      "In Helm 3, upgrade and roll back with `--force` instead, which resets what others set, such as replicas",
  },
  {
    deployers: ["Helm"],
    situations: ["aliases"],
    steps:
      "Upgrade with `--force-replace` (`--force` in Helm 3), and give a rollback of this change that flag too. " +
      RESETS,
  },
  {
    deployers: ["Flux"],
    situations: ["twins", "moved name"],
    steps:
      "First commit `serverSideApply: enabled` under the HelmRelease's `spec.upgrade` and `spec.rollback`, " +
      "upgrade the unchanged release with `flux reconcile helmrelease NAME --force`, and then commit this change. " +
      "Both fields must stay",
  },
  {
    deployers: ["Flux"],
    situations: ["aliases"],
    steps:
      "Commit `force: true` under the HelmRelease's `spec.upgrade` and `spec.rollback`, " +
      `and keep the release on client-side apply. ${RESETS}`,
  },
  {
    deployers: ["Argo CD"],
    situations: ["twins"],
    steps: `Give the resource ${SERVER_SIDE_ANNOTATION} in the same commit. ${MUST_STAY}`,
  },
  {
    deployers: ["Argo CD"],
    situations: ["moved name", "Application turns server-side"],
    steps:
      `First commit ${SERVER_SIDE_ANNOTATION} on the resource with its ports unchanged, let that sync, ` +
      `and then commit this change. ${MUST_STAY}`,
  },
  {
    deployers: ["Argo CD"],
    situations: ["aliases"],
    steps:
      `Give the resource ${REPLACE_ANNOTATION} in the same commit. ` +
      `${MUST_STAY}, and each sync then replaces the object. ${RESETS}`,
  },
  {
    deployers: ["Argo CD"],
    situations: ["alias under server-side"],
    steps:
      "Keep `ServerSideApply=true` off the Application and this resource, " +
      `and give the resource ${REPLACE_ANNOTATION}. ${MUST_STAY}, and each sync then replaces the object. ${RESETS}`,
  },
  {
    deployers: ["Argo CD"],
    situations: ["unseen under Replace"],
    steps: "In the same commit, add or change an annotation of your own on the resource, so that Argo CD starts a sync",
  },
  {
    deployers: ["Argo CD"],
    situations: ["dropped option"],
    steps: `Keep the dropped sync option permanently, in the resource's annotation \`${SYNC_OPTIONS}\``,
  },
  { deployers: [...KUBECTL, ...OTHERS], situations: ["older damage"], steps: healFirst() },
  { deployers: OTHERS, situations: ["blocked server-side"], steps: healFirst(" --show-managed-fields") },
  {
    deployers: OTHERS,
    situations: ["shared nodePort"],
    steps: "State a new nodePort for one of the ports that share a nodePort",
  },
  { deployers: [...KUBECTL, ...OTHERS], situations: ["immutable"], steps: "Delete the object, and create it again" },
];

/** Undefined if the deployer can never meet the situation. */
export function stepsFor(deployer: DeployerName, situation: Situation): string | undefined {
  return REMEDIES.find(({ deployers, situations }) => deployers.includes(deployer) && situations.includes(situation))
    ?.steps;
}

export function adviceFor(
  deployer: DeployerName,
  situation: Situation,
): Pick<Finding, "deployer" | "situation" | "remedy"> {
  return { deployer, situation, remedy: stepsFor(deployer, situation) };
}
