/** Builds a tree with the user's kustomize, and its private copy beside it to learn what the patches meant. */
import { readdirSync } from "node:fs";
import { join } from "node:path";
import { get } from "../base/data.ts";
import { InputError, messageOf } from "../base/errors.ts";
import type { Finding } from "../findings/finding.ts";
import type { Restorer } from "../inventory/inventory.ts";
import { wholeResources } from "../inventory/selection.ts";
import type { Settings } from "../krm/settings.ts";
import { decode, readSource } from "../manifests/files.ts";
import { readResources } from "../manifests/resources.ts";
import type { Source } from "../manifests/source.ts";
import { copyTree, type Order } from "./copy.ts";
import { kustomizationName } from "./kustomization.ts";
import { placeFindings, type ResourceFile } from "./origin.ts";
import { Steps } from "./steps.ts";
import { indexCopies, type Trace, tracedRestorer } from "./trace.ts";
import { inWorkspace, type Run, type Workspace } from "./workspace.ts";

export interface Request {
  target: string;
  flags: string[];
  /** One file for each resource, as `-o DIR` gives. */
  asFiles?: boolean;
}

export interface Built {
  run: Run;
  /** kustomize's own output; none if it failed. */
  sources: Source[];
  /** With what the tree's own PortMend asks for. */
  settings: Settings;
  restorer: Restorer | undefined;
  /** Adds the doubts about the whole tree, and points each finding at the user's files. */
  explain(findings: Finding[]): Finding[];
}

export function build({ target, flags, asFiles }: Request, settings: Settings): Promise<Built> {
  return inWorkspace(async (workspace) => {
    const folder = asFiles ? workspace.folder() : undefined;
    const plain = workspace.kustomize("build", [target, ...flags, ...(folder ? ["-o", folder] : [])]);
    // The copy may load files from anywhere, so a plugin runs there only once the real build has allowed it. And two
    // Helm runs would pull a chart into one folder.
    const mustWait = flags.some((flag) => /^--enable-(?:alpha-plugins|exec|helm)/.test(flag));
    const attempt = (slim: boolean): Promise<Traced> => traceTree({ target, flags, slim }, settings, workspace);
    // A slim copy fails where a patch or a replacement needs what it lacks. What a plugin needs cannot be known.
    const early = mustWait
      ? undefined
      : attempt(true)
          .catch(() => attempt(false))
          .catch(untraced);
    const run = await plain;
    if (run.code !== 0) return { run, sources: [], settings, restorer: undefined, explain: (findings) => findings };

    const sources = folder
      ? readdirSync(folder).map((name) => readSource(join(folder, name)))
      : [decode(run.stdout, "kustomize's output")];
    const { trace, files, doubts, mergesAliases } = await (early ?? attempt(false).catch(untraced));
    const tree = { home: join(target, kustomizationName(target) ?? ""), files, privateRoot: workspace.root };
    return {
      run,
      sources,
      // Bringing aliases back would undo what the tree's own function is there for.
      settings: mergesAliases ? { ...settings, aliases: "merge" } : settings,
      restorer: trace && tracedRestorer(trace, settings),
      explain: (findings) => placeFindings([...doubts, ...findings], tree, settings),
    };
  });
}

interface Traced {
  trace: Trace | undefined;
  files: ResourceFile[];
  doubts: Finding[];
  mergesAliases: boolean;
}

async function traceTree(order: Order, settings: Settings, workspace: Workspace): Promise<Traced> {
  const steps = new Steps(settings.podKinds);
  const { folder, files, plugins, unseen, hasOwnSchema } = await copyTree(order, steps, workspace);
  const known = {
    files,
    doubts: unseen.map((place): Finding => ({ ...UNSEEN, place })),
    mergesAliases: plugins.some(({ data }) => data.kind === "PortMend" && get(data, "spec", "aliases") === "merge"),
  };
  if (steps.all.length === 0) return { ...known, trace: undefined };

  const { code, stdout } = await workspace.kustomize("build", [
    folder,
    ...order.flags,
    "--load-restrictor",
    "LoadRestrictionsNone",
  ]);
  // Its message could quote a patch of a Secret.
  if (code !== 0) throw new InputError("kustomize failed on the private copy");
  const copies = readResources(decode(stdout, "the private copy's output"), wholeResources(settings.podKinds));
  return { ...known, trace: { steps: steps.all, hasOwnSchema, copyOf: indexCopies(copies.map(({ data }) => data)) } };
}

function untraced(error: unknown): Traced {
  const message = `kustomize's lists stand, as its patches could not be followed: ${messageOf(error)}`;
  return { trace: undefined, files: [], doubts: [{ rule: "unsure-list", message }], mergesAliases: false };
}

const UNSEEN: Finding = {
  rule: "unsure-list",
  message: "`kustomize localize` cannot bring in this remote base, so what its own patches lose stays lost",
  remedy: "Install a current kustomize, give its own remote bases a ?ref=, or vendor it",
};
