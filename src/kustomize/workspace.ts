/** A private folder and the kustomize processes that use it. Both are gone afterwards, whatever happens. */
import { type ChildProcess, spawn } from "node:child_process";
import { mkdirSync, mkdtempSync, realpathSync, rmSync } from "node:fs";
import { constants, tmpdir } from "node:os";
import { join } from "node:path";
import { buffer, text } from "node:stream/consumers";
import { codeOf, InputError, messageOf } from "../base/errors.ts";

export interface Run {
  code: number;
  stdout: Buffer;
  stderr: string;
}

export interface Workspace {
  /** A new empty folder. */
  folder(): string;
  root: string;
  kustomize(verb: "build" | "localize", args: string[]): Promise<Run>;
}

const SIGNALS = ["SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT"] as const;

export async function inWorkspace<Result>(work: (workspace: Workspace) => Promise<Result>): Promise<Result> {
  const running = new Map<ChildProcess, Promise<unknown>>();
  let [root, folders, closed] = ["", 0, false];

  async function close(): Promise<void> {
    closed = true;
    for (const child of running.keys()) child.kill("SIGKILL");
    await Promise.allSettled(running.values());
    if (root) rmSync(root, { recursive: true, force: true, maxRetries: 3 });
  }

  async function execute(program: string, args: string[]): Promise<Run> {
    if (closed) throw new InputError("interrupted");
    // What kustomize and Helm unpack goes with the workspace too.
    const child = spawn(program, args, { stdio: ["ignore", "pipe", "pipe"], env: { ...process.env, TMPDIR: root } });
    const exit = new Promise<number>((resolve, reject) => {
      child
        .on("error", reject)
        .on("exit", (code, signal) => resolve(signal ? 128 + constants.signals[signal] : (code ?? 1)));
    });
    running.set(child, exit);
    const [code, stdout, stderr] = await Promise.all([exit, buffer(child.stdout), text(child.stderr)]);
    return { code, stdout, stderr };
  }

  async function kustomize(verb: string, args: string[]): Promise<Run> {
    const commands = [["kustomize", verb], ...(verb === "build" ? [["kubectl", "kustomize"]] : [])];
    for (const [program = "", ...words] of commands) {
      try {
        return await execute(program, [...words, ...args]);
      } catch (error) {
        if (codeOf(error) !== "ENOENT") throw new InputError(`cannot run ${program}: ${messageOf(error)}`);
      }
    }
    throw new InputError("neither kustomize nor kubectl is on PATH; install one of them to build a kustomization");
  }

  function folder(): string {
    if (closed) throw new InputError("interrupted");
    const path = join(root, String(folders++));
    mkdirSync(path, { mode: 0o700 });
    return path;
  }

  const onSignal = (signal: NodeJS.Signals): Promise<void> =>
    close().then(() => process.exit(128 + constants.signals[signal]));
  for (const signal of SIGNALS) process.on(signal, onSignal);
  try {
    root = realpathSync(mkdtempSync(join(tmpdir(), "portmend-")));
    return await work({ root, folder, kustomize });
  } finally {
    await close();
    for (const signal of SIGNALS) process.off(signal, onSignal);
  }
}
