/**
 * Runs `portmend apply`. If no port list is at risk, the user's own `kubectl apply` does all the work. Otherwise the
 * same kubectl command runs through the *relay*, a local proxy that corrects only the lists at risk.
 */

import { equal, groupBy, type Json, type JsonMap } from "../../base/data.ts";
import { InputError } from "../../base/errors.ts";
import { shortened } from "../../base/text.ts";
import type { Workspace } from "../../base/workspace.ts";
import { entriesOf } from "../../function/ports/port.ts";
import { resourceId } from "../../kubernetes/resource.ts";
import { CLUSTER_FLAGS, flagName, flagValue, isOn, withoutFlags } from "../flags.ts";
import { connectionFlags, type Kubectl, showStderr } from "../kubectl.ts";
import { deployedLists } from "../model/deployed.ts";
import { NoRelay, pathOfObject } from "./api.ts";
import { correctingClientSide } from "./client-side.ts";
import type { CommandLine } from "./command-line.ts";
import { clientSideCorrection, mayShareNodePort, serverSideCorrection, tellOfCorrection } from "./correction.ts";
import { type KubercDefaults, readKuberc } from "./kuberc.ts";
import type { Relay } from "./relay.ts";
import { correctingServerSide } from "./server-side.ts";
import { readLive, readManifests } from "./survey.ts";

export interface ApplyRun {
  command: CommandLine;
  /** What kubectl gets on stdin. If undefined, kubectl shares portmend's stdin, which may be the terminal. */
  input: string | Buffer | undefined;
  kubectl: Kubectl;
  workspace: Workspace;
}

/** Returns kubectl's exit code. */
export async function runApply(run: ApplyRun): Promise<number> {
  const { command, input, kubectl, workspace } = run;
  if (command.mergesNothing) return asTyped(run);
  const defaults = await readKuberc(command.flags, kubectl);
  const flags = [...withoutFlags(defaults("apply"), command.flags.map(flagName)), ...command.flags];
  const listed = await readManifests(kubectl, flags, connectionFlags(flags), input);
  if (listed.isKnown && !(await isAtRisk(listed.withPorts, flags, run))) return asTyped(run);
  // A client-side dry run sends no patch that could be corrected.
  if (isClientDryRun(flags)) return asTyped(run);

  let relay: Relay | undefined;
  try {
    // Imported on demand, since most runs need no HTTP server and Node's is slow to load.
    relay = await (await import("./relay.ts")).openRelay(kubectl, flags, workspace);
    const { withPorts } = listed.isKnown ? listed : await readManifests(kubectl, flags, relay.flags, input);
    if (withPorts.length === 0) return await asTyped(run);
    const doubt = doubtAbout(command, flags, defaults);
    if (doubt) throw new InputError(`nothing is applied, since portmend may have to correct a port list and ${doubt}`);
    return await throughRelay(relay, withPorts, flags, run);
  } catch (error) {
    if (error instanceof NoRelay) return await failAsKubectl(error, flags, run);
    throw error;
  } finally {
    relay?.close();
  }
}

async function asTyped({ command, input, kubectl }: ApplyRun): Promise<number> {
  return (await kubectl(["apply", ...command.args], { input, sharesStdin: true, showsOutput: true })).code;
}

function isClientDryRun(flags: string[]): boolean {
  return !/^(?:none|server|false|f|0)$/i.test(flagValue(flags, "dry-run") ?? "none");
}

/**
 * Whether the apply needs the relay, portmend's correcting proxy. The answer is also yes if a live object cannot be
 * read yet, or if the input has one object twice with different ports. The relay then judges each object when kubectl
 * reaches it.
 */
async function isAtRisk(manifests: JsonMap[], flags: string[], { command, kubectl }: ApplyRun): Promise<boolean> {
  const manager = flagValue(flags, "field-manager") || undefined;
  // kubectl versions differ in which kuberc they read, so a kuberc's --server-side does not rule out client-side apply.
  const [mayBeClientSide, isServerSide] = [!isOn(command.flags, "server-side"), isOn(flags, "server-side")];
  const isForced = isOn(flags, "force-conflicts");
  const exposed = mayBeClientSide || isForced || manager ? manifests : manifests.filter(mayShareNodePort);
  const objects = await readLive(kubectl, exposed, flags);
  if (!objects) return true;
  const corrections = exposed.flatMap((manifest) => {
    const live = objects.get(resourceId(manifest));
    const correction =
      live &&
      ((isServerSide && serverSideCorrection(manifest, live, manager, isForced)) ||
        (mayBeClientSide && clientSideCorrection(manifest, live, manager)));
    return correction ? [{ manifest, correction }] : [];
  });
  if (isClientDryRun(flags))
    for (const { manifest, correction } of corrections) tellOfCorrection(manifest, correction, true);
  const portsOf = (data: JsonMap): Json => deployedLists(data).map(({ id, ports }) => [id, entriesOf(ports)]);
  const isListedTwice = [...groupBy(manifests, pathOfObject).values()].some(([first, ...copies]) =>
    copies.some((copy) => !equal(portsOf(copy), portsOf(first))),
  );
  return corrections.length > 0 || isListedTwice;
}

/** Above this level, kubectl logs the headers of its requests. */
const MOST_VERBOSE = 6;

/**
 * Why kubectl might behave differently through the relay, as a phrase that follows "portmend may have to correct a port
 * list and". Undefined if there is no such doubt.
 */
function doubtAbout({ unknown }: CommandLine, flags: string[], defaults: KubercDefaults): string | undefined {
  if (unknown) return `does not know the flag ${shortened(unknown)}`;
  if (flagValue(flags, "overwrite") !== undefined && !isOn(flags, "overwrite"))
    return "cannot tell which changes to that list --overwrite=false would refuse";
  if (Number(flagValue(flags, "v")) > MOST_VERBOSE || flagValue(flags, "vmodule"))
    return `kubectl would log the secret token of portmend's local proxy. Pass no more than -v=${MOST_VERBOSE}`;
  const named = [...connectionFlags(["apply", "create", "config view"].flatMap(defaults)), ...defaults("proxy")];
  const [first] = withoutFlags(named, ["request-timeout", "cache-dir"]);
  return first && `cannot use the kuberc's default for --${flagName(first)}. Remove that default, and pass the flag`;
}

async function throughRelay(relay: Relay, manifests: JsonMap[], flags: string[], run: ApplyRun): Promise<number> {
  const { command, input, kubectl } = run;
  const byPath = groupBy(manifests, pathOfObject);
  relay.correctWith((send) => {
    const manager = flagValue(flags, "field-manager") || undefined;
    const serverSide = correctingServerSide(send, new Set(byPath.keys()));
    return isOn(command.flags, "server-side") ? serverSide : correctingClientSide(serverSide, byPath, manager);
  });
  const applyFlags = withoutFlags(
    command.flags,
    Object.keys(CLUSTER_FLAGS).filter((name) => name !== "namespace"),
  );
  // kubectl must talk to portmend's local proxy. A wrapper script around kubectl may set KUBECONFIG, so the proxy's
  // kubeconfig is given as a flag too. --record would store that flag in the object, so it is left out then.
  const args = ["apply", ...applyFlags, ...(isOn(flags, "record") ? [] : relay.flags)];
  return (await kubectl(args, { input, env: relay.env, sharesStdin: true, showsOutput: true, isTethered: true })).code;
}

/**
 * Reports that the proxy cannot reach the cluster. Usually kubectl cannot reach the cluster either, so a dry run is
 * made to get kubectl's own error message and exit code.
 */
async function failAsKubectl(
  failure: NoRelay,
  flags: string[],
  { command, input, kubectl }: ApplyRun,
): Promise<number> {
  const dryRun = `--dry-run=${isOn(flags, "server-side") ? "server" : "client"}`;
  const args = ["apply", dryRun, ...withoutFlags(command.flags, ["dry-run"])];
  const { code, stdout, stderr } = await kubectl(args, { input, sharesStdin: true });
  if (code === 0 || stdout.length > 0) {
    const cause = `cannot reach the cluster through \`kubectl proxy\`: ${shortened(failure.message, 200)}`;
    throw new InputError(`nothing is applied, since portmend may have to correct a port list and ${cause}`);
  }
  showStderr(stderr);
  return code;
}
