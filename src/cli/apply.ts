/** `portmend apply` */

import { readFileSync } from "node:fs";
import { buffer } from "node:stream/consumers";
import { InputError } from "../base/errors.ts";
import { inWorkspace } from "../base/workspace.ts";
import { type CommandLine, pipesNamedIn, readCommandLine } from "../cluster/apply/command-line.ts";
import { withPipes } from "../cluster/apply/pipes.ts";
import { runApply } from "../cluster/apply/run.ts";
import { flagValue, onlyFlags, withoutFlags } from "../cluster/flags.ts";
import { kubectlIn, showStderr } from "../cluster/kubectl.ts";
import { combineSettings } from "../function/krm/settings.ts";
import { grade } from "../kubernetes/findings/finding.ts";
import { writeSources } from "../yaml/edit/write.ts";
import { isTerminal, type Reply } from "./reply.ts";

const FROM_STDIN = "--filename=-";

export async function applyCommand(args: string[]): Promise<Reply> {
  const typed = readCommandLine(args, !isTerminal(0));
  // Read pipes before the workspace exists: its signal handlers would keep Ctrl-C from ending a blocked read.
  const stdin = typed.flags.includes(FROM_STDIN) ? await buffer(process.stdin) : undefined;
  const pipes = new Map([...new Set(pipesNamedIn(typed.flags))].map((path) => [path, readFileSync(path)]));
  const restored = await restoredBuild(typed);
  const flags = [...withoutFlags(typed.flags, ["kustomize"]), FROM_STDIN];
  const command = restored === undefined ? typed : { ...typed, args: flags, flags };
  const code = await inWorkspace((workspace) => {
    const kubectl = withPipes(kubectlIn(workspace), pipes, workspace);
    return runApply({ command, input: restored ?? stdin, kubectl, workspace });
  });
  return { stdout: "", stderr: "", code };
}

/** For `-k`: the output of kubectl's built-in kustomize, with the lost ports restored. Undefined if no port is lost. */
async function restoredBuild({ flags, unknown, mergesNothing }: CommandLine): Promise<string | undefined> {
  const target = flagValue(flags, "kustomize");
  // kubectl refuses -k together with -f or -R.
  if (!target || mergesNothing || onlyFlags(flags, ["filename", "recursive"]).length > 0) return undefined;
  const [{ build }, { formatLog }] = await Promise.all([
    import("../kustomize/build/build.ts"),
    import("./report/log.ts"),
  ]);
  const request = { target, flags: [], asFiles: false, mayPrompt: isTerminal(2), usesKubectl: true };
  const settings = combineSettings({ explicitProtocols: false, normalizes: false });
  const { run, sources, edits, findings } = await build(request, settings);
  // Report only the findings about patches. The others are advice, or faults that the server will report. The note on
  // how to roll out a twin is dropped, since this run is that rollout.
  const reported = findings
    .filter(({ rule }) => rule.fromPatches)
    .map((finding) => ({ ...finding, givesBackTwin: false }));
  const isRestored = findings.some(({ repair }) => repair);
  if (isRestored && unknown)
    throw new InputError(
      `nothing is applied, since portmend must restore a port and does not know the flag ${unknown}`,
    );
  showStderr((isRestored ? run.stderr : "") + formatLog(grade(reported, "restore"), false));
  return isRestored ? writeSources(sources, edits).join("") : undefined;
}
