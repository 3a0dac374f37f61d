/**
 * The run of `portmend apply`. kubectl reads the manifests and the live objects, portmend writes to each object whose
 * ports the apply would get wrong, and then the user's own `kubectl apply` runs.
 */

import { deployedLists } from "../apply/deployed.ts";
import { equal, groupBy, type Json, type JsonMap } from "../base/data.ts";
import { inParallel } from "../base/parallel.ts";
import type { Run } from "../base/processes.ts";
import { shortened } from "../base/text.ts";
import type { Workspace } from "../base/workspace.ts";
import { isIgnored } from "../krm/annotations.ts";
import { POD_KINDS, podKindOf } from "../kubernetes/kinds.ts";
import { LAST_APPLIED } from "../kubernetes/managed-fields.ts";
import { annotationText, isLocalConfig, resourceId, title } from "../kubernetes/resource.ts";
import { describeAll } from "../ports/describe.ts";
import { entriesOf } from "../ports/port.ts";
import type { Resource } from "../yaml/read/resources.ts";
import { type ApplyOptions, correctionFor, guarded, type ObjectCorrection, wholeApply } from "./correction.ts";
import { CLUSTER_FLAGS, flagValue, isOn, onlyFlags, withoutFlags } from "./flags.ts";
import { Kubectl, mayBeLive, printedResources, showStderr, tellUser } from "./kubectl.ts";

interface ApplyRequest {
  /** All of the user's flags, with a `--filename` for each file. */
  flags: string[];
  stdin: Buffer | undefined;
}

/** The flags that say where the manifests are. */
const SOURCE_FLAGS = ["filename", "kustomize", "recursive"];
/** The flags that decide what an apply makes of one object. */
const MERGE_FLAGS = ["server-side", "force-conflicts", "field-manager", "validate", "openapi-patch"];
/** A kuberc may turn these on for every apply. */
const PLAIN_APPLY = ["apply", "--prune=false", "--force=false"];
/** kubectl reads and prints manifests, and sends nothing. */
const READ_MANIFESTS = ["create", "--dry-run=client", "--validate=false"];

/** How often an object is read and written before portmend gives up on one that keeps changing. */
const ATTEMPTS = 5;

/** kubectl has failed and said why, and it is not safe to go on. */
class Stopped extends Error {}

/** Gives the exit code. */
export async function deploy(request: ApplyRequest, workspace: Workspace): Promise<number> {
  try {
    return await new ApplyRun(request, workspace).run();
  } catch (error) {
    if (!(error instanceof Stopped)) throw error;
    if (error.message) tellUser("error", error.message);
    return 1;
  }
}

interface Planned {
  resource: Resource;
  correction: ObjectCorrection;
}

class ApplyRun {
  readonly #flags: string[];
  readonly #stdin: Buffer | undefined;
  readonly #kubectl: Kubectl;
  readonly #options: ApplyOptions;
  readonly #dryRun: "none" | "client" | "server";
  /** What the final apply gets in place of a resource. Undefined leaves the resource out. */
  readonly #replaced = new Map<Resource, JsonMap | undefined>();
  /** The objects that are left out because their ports could not be put right, with the reason. */
  readonly #heldBack = new Map<Resource, string>();

  constructor({ flags, stdin }: ApplyRequest, workspace: Workspace) {
    this.#flags = flags;
    this.#stdin = stdin;
    this.#kubectl = new Kubectl(flags, workspace);
    this.#options = {
      isServerSide: isOn(flags, "server-side"),
      manager: flagValue(flags, "field-manager") || undefined,
      isStrict: /^(?:strict|true|t|1)$/i.test(flagValue(flags, "validate") ?? "strict"),
    };
    const dryRun = flagValue(flags, "dry-run") ?? "none";
    this.#dryRun = /^(?:none|false|f|0)$/i.test(dryRun) ? "none" : dryRun === "server" ? "server" : "client";
  }

  async run(): Promise<number> {
    const selecting = onlyFlags(this.#flags, [...SOURCE_FLAGS, "selector", "namespace"]);
    const listing = await this.#kubectl.run([...READ_MANIFESTS, "--output=json", ...selecting], {
      input: this.#stdin,
      onStderr: (text) => showStderr(text.replace("no objects passed to create", "no objects passed to apply")),
    });
    const resources = printedResources(listing);
    if (resources.length === 0) return listing.code;

    let planned = await this.#plan(this.#holdersAmong(resources));
    if (planned.length > 0) await this.#prepare(resources, planned);
    for (let attempt = 1; planned.length > 0; attempt++) {
      const changed = await this.#write(planned);
      if (attempt === ATTEMPTS)
        for (const one of changed) this.#holdBack(one, `it changed during each of ${ATTEMPTS} attempts`);
      planned = attempt < ATTEMPTS ? await this.#plan(changed.map(({ resource }) => resource)) : [];
    }

    const isWhole = listing.code === 0 && this.#heldBack.size === 0;
    const code = await this.#applyAll(resources, isWhole);
    for (const [{ data }, reason] of this.#heldBack) tellUser("error", `${title(data)}: not applied, since ${reason}`);
    if (!isWhole && isOn(this.#flags, "prune"))
      tellUser("warning", "nothing is pruned, since not everything was applied");
    return code || (isWhole ? 0 : 1);
  }

  /** Of an object that is listed twice the last counts. An earlier copy with other ports would be merged into it. */
  #holdersAmong(resources: Resource[]): Resource[] {
    const holders = resources.filter((one) => mayBeLive(one.data) && !isIgnored(one) && !isLocalConfig(one.data));
    const portsOf = ({ data }: Resource): Json => deployedLists(data).map(({ id, ports }) => [id, entriesOf(ports)]);
    return Array.from(groupBy(holders.toReversed(), ({ data }) => resourceId(data)).values(), ([last, ...copies]) => {
      for (const copy of copies.filter((one) => !equal(portsOf(one), portsOf(last)))) {
        tellUser(
          "warning",
          `${title(last.data)}: it is listed twice with different ports, and only the last is applied`,
        );
        this.#replaced.set(copy, undefined);
      }
      return last;
    }).reverse();
  }

  /** Reads the live objects, and gives those that need a write. */
  async #plan(resources: Resource[]): Promise<Planned[]> {
    const { objects, failures } = await togetherOrAlone(resources, (some, isAlone) =>
      this.#kubectl.get(
        some.map(({ data }) => data),
        isAlone ? {} : { onStderr: showStderr },
      ),
    );
    for (const resource of failures.keys()) {
      // Server-side apply needs no right to read, and closes no port that the manifest has.
      if (this.#options.isServerSide)
        tellUser("warning", `${title(resource.data)}: it cannot be read, so its ports are not checked`);
      else this.#heldBack.set(resource, "it cannot be read");
    }
    return resources.flatMap((resource) => {
      const live = objects.get(resourceId(resource.data));
      const correction = live && correctionFor(resource.data, live, this.#options);
      if (!correction) return [];
      const { obstacle, isRejected } = correction;
      if (!obstacle) return [{ resource, correction }];
      // The server's own rejection does no harm, and under --force kubectl goes on to create the object anew.
      if (!isRejected) this.#holdBack({ resource, correction }, obstacle);
      else if (!isOn(this.#flags, "force")) tellUser("warning", `${title(resource.data)}: ${obstacle}`);
      return [];
    });
  }

  #holdBack({ resource, correction }: Planned, reason: string): void {
    this.#heldBack.set(resource, `kubectl would ${correction.damage}. portmend cannot put that right: ${reason}`);
  }

  /** What has to come before the first write. */
  async #prepare(resources: Resource[], planned: Planned[]): Promise<void> {
    const { isServerSide } = this.#options;
    // kubectl checks its flags before it looks for objects, so a run with none shows whether it refuses them.
    const trial = [...this.#applyFlags(), `--dry-run=${isServerSide ? "server" : "client"}`, "--filename=-"];
    const { stderr } = await this.#kubectl.run(["apply", ...trial], { input: "" });
    if (!stderr.includes("no objects passed to apply")) {
      showStderr(stderr);
      throw new Stopped();
    }
    if (isServerSide || this.#dryRun !== "none") return;

    // A write rolls a workload's pods, which must find the ConfigMaps and Secrets that kubectl would apply before it.
    const written = new Set(planned.map(({ resource }) => resource));
    const isWorkload = ({ data }: Resource): boolean => podKindOf(data, POD_KINDS) !== undefined;
    const end = resources.findLastIndex((resource) => written.has(resource) && isWorkload(resource));
    const ids = new Set([...written].map(({ data }) => resourceId(data)));
    const first = resources
      .slice(0, Math.max(end, 0))
      .filter((one) => !isWorkload(one) && !ids.has(resourceId(one.data)));
    const input = this.#textOf(first);
    if (!input) return;
    // The final apply reports any failure again.
    const { stdout } = await this.#kubectl.run([...this.#plainApply(), "--dry-run=none", "--output=", "--filename=-"], {
      input,
    });
    for (const line of String(stdout)
      .split("\n")
      .filter((text) => text && !text.endsWith(" unchanged")))
      tellUser("info", `${line}, ahead of the workloads that follow it`);
  }

  /** Gives those that have changed since they were read. */
  async #write(planned: Planned[]): Promise<Planned[]> {
    if (this.#dryRun === "client") {
      for (const one of planned) this.#written(one);
      return [];
    }
    const patches = this.#options.isServerSide
      ? planned.map((one): [Planned, Json[]] => [one, one.correction.operations])
      : await this.#wholeApplies(planned);
    const changed = await inParallel(patches, async ([one, operations]) => {
      const { resource, correction } = one;
      const flags = [`--field-manager=${correction.manager}`, `--dry-run=${this.#dryRun}`];
      const { code, stderr } = await this.#kubectl.jsonPatch(resource.data, guarded(correction, operations), flags);
      if (code !== 0 && /^Error from server \((?:Conflict|NotFound)\)/m.test(stderr)) return [one];
      if (code === 0) this.#written(one);
      else this.#refused(one, stderr);
      return [];
    });
    return changed.flat();
  }

  /** kubectl works out what the apply does to all but the ports, and the annotation that it would leave. */
  async #wholeApplies(planned: Planned[]): Promise<[Planned, Json[]][]> {
    const [previews, annotated] = await Promise.all([
      togetherOrAlone(planned, (some) =>
        this.#kubectl.runOn(
          some.map(({ correction }) => correction.standIn),
          [...this.#plainApply(), "--dry-run=server"],
        ),
      ),
      togetherOrAlone(planned, (some) =>
        this.#kubectl.runOn(
          some.map(({ correction }) => correction.manifest),
          [...READ_MANIFESTS, "--save-config"],
        ),
      ),
    ]);
    return planned.flatMap((one): [Planned, Json[]][] => {
      const id = resourceId(one.resource.data);
      const preview = previews.objects.get(id);
      const lastApplied = annotationText(annotated.objects.get(id) ?? {}, LAST_APPLIED);
      if (preview && lastApplied) return [[one, wholeApply(one.correction, preview, lastApplied)]];
      const stderr = previews.failures.get(one) ?? annotated.failures.get(one) ?? "";
      // Where another field cannot be changed, --force makes kubectl create the object anew, with the right ports.
      if (!(isOn(this.#flags, "force") && isInvalid(stderr))) this.#refused(one, stderr);
      return [];
    });
  }

  #written({ resource, correction }: Planned): void {
    const { damage, displaced, manifest, standIn, isRejected } = correction;
    const isReal = this.#dryRun === "none";
    const [did, would] = this.#options.isServerSide
      ? ["took over what stands in the way", "would take over what stands in the way"]
      : ["applied it with the manifest's ports", "would apply it with the manifest's ports"];
    const removal = displaced.length > 0 ? `. That removes ${describeAll(displaced)}, which someone else set` : "";
    const name = title(resource.data);
    tellUser(
      removal ? "warning" : "info",
      `${name}: kubectl would ${damage}, so portmend ${isReal ? did : would}${removal}`,
    );
    if (isReal && manifest !== resource.data) {
      tellUser(
        "warning",
        `${name}: a plain kubectl apply would undo that. Remove the null, 0 and "" values from its ports`,
      );
      this.#replaced.set(resource, manifest);
    }
    // Nothing was written, so kubectl's dry run would still be rejected.
    if (!isReal && isRejected) this.#replaced.set(resource, standIn);
    if (!isReal && (flagValue(this.#flags, "output") ?? "name") !== "name")
      tellUser("warning", `${name}: the output of a dry run does not show the ports that portmend would leave`);
  }

  #refused(planned: Planned, stderr: string): void {
    showStderr(stderr);
    this.#holdBack(planned, "its write failed");
  }

  /** The user's own command. As in kubectl, nothing is pruned unless everything is applied. */
  async #applyAll(resources: Resource[], isWhole: boolean): Promise<number> {
    const sources = onlyFlags(this.#flags, SOURCE_FLAGS);
    // A second build or download might give other manifests than those that were checked.
    const isRepeatable = !sources.some((flag) => /^--kustomize=|^--filename="?https?:\/\//.test(flag));
    const isAsGiven = isWhole && isRepeatable && this.#replaced.size === 0;
    const input = isAsGiven ? this.#stdin : this.#textOf(resources);
    if (input === "") return 0;
    const flags = [
      ...this.#applyFlags(),
      ...(isAsGiven ? sources : ["--filename=-"]),
      ...(isWhole ? [] : ["--prune=false"]),
    ];
    return (await this.#kubectl.run(["apply", ...flags], { input, showsOutput: true })).code;
  }

  /** The user's flags, but for the sources and those that `Kubectl` adds itself. */
  #applyFlags(): string[] {
    const added = Object.keys(CLUSTER_FLAGS).filter((name) => name !== "namespace");
    return withoutFlags(this.#flags, [...SOURCE_FLAGS, ...added]);
  }

  #plainApply(): string[] {
    return [...PLAIN_APPLY, ...onlyFlags(this.#flags, MERGE_FLAGS)];
  }

  #textOf(resources: Resource[]): string {
    const texts = resources.flatMap((resource) => {
      if (this.#heldBack.has(resource)) return [];
      if (!this.#replaced.has(resource)) return [resource.document.text];
      const manifest = this.#replaced.get(resource);
      return manifest ? [JSON.stringify(manifest)] : [];
    });
    return texts.join("\n");
  }
}

/** Every other request would fail too. A webhook that is down gives the same words, but in the server's answer. */
function isOutOfReach(stderr: string): boolean {
  const causes =
    /connection to the server|Unable to connect|dial tcp|Client\.Timeout|deadline exceeded|must be logged in/;
  return causes.test(stderr) && !stderr.includes("Error from server");
}

function isInvalid(stderr: string): boolean {
  return /^The \w+ "[^"]*" is invalid|^Error from server \(Invalid\)/m.test(stderr);
}

/**
 * Runs a command once for all items. If the server refuses some, it runs for each alone, which tells which. Gives the
 * printed objects by id, and kubectl's message for each item that was refused.
 */
async function togetherOrAlone<Item>(
  items: Item[],
  run: (some: Item[], isAlone: boolean) => Promise<Run>,
): Promise<{ objects: Map<string, JsonMap>; failures: Map<Item, string> }> {
  const failures = new Map<Item, string>();
  async function printedFor(some: Item[], isAlone: boolean): Promise<Resource[]> {
    const done = await run(some, isAlone);
    if (done.code === 0) return printedResources(done);
    if (isOutOfReach(done.stderr))
      throw new Stopped(
        `stopped, since the server cannot be reached: ${shortened(done.stderr.trim().split("\n").at(-1) ?? "", 200)}`,
      );
    if (some.length > 1) return (await inParallel(some, (item) => printedFor([item], true))).flat();
    for (const item of some) failures.set(item, done.stderr);
    return [];
  }
  const printed = items.length > 0 ? await printedFor(items, false) : [];
  return { objects: new Map(printed.map(({ data }) => [resourceId(data), data])), failures };
}
