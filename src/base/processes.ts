/** Runs a program so that whatever it starts, such as git, Helm or a plugin, can be ended with it. */

import { spawn, spawnSync } from "node:child_process";
import { constants } from "node:os";
import type { Readable } from "node:stream";
import { buffer } from "node:stream/consumers";
import { setTimeout } from "node:timers/promises";
import { debug } from "./errors.ts";

export interface Run {
  code: number;
  stdout: Buffer;
  stderr: string;
}

export interface Started {
  done: Promise<Run>;
  /** Resolves once the program and its children are gone. */
  end(): Promise<void>;
}

export interface RunOptions {
  env?: NodeJS.ProcessEnv;
  cwd?: string;
  /** What it reads on stdin. */
  input?: string | Buffer | undefined;
  /** It prints straight to portmend's own stdout and stderr, and its `Run` has neither. */
  showsOutput?: boolean;
  /** Gets its stderr as it comes, which may ask the user to log in. */
  onStderr?: ((text: string) => void) | undefined;
  /** It keeps the terminal, where git or a credential helper may ask for a password. Only for the user's own command. */
  mayPrompt?: boolean;
  /** After that time it is ended, and counts as hung. */
  timeoutSeconds?: number;
}

/** How long a process may take to clean up after itself before it is killed. */
const GRACE_MS = 1000;
const POLL_MS = 10;

/**
 * The program leads a process group of its own, unless it `mayPrompt`: a new group has no terminal, where git asks for
 * a password. On a terminal, an interrupt reaches the children anyway.
 */
export function start(program: string, args: string[], options: RunOptions): Started {
  const { env, cwd, input, mayPrompt, showsOutput, onStderr } = options;
  debug(`running ${program} ${args.map(withoutSecret).join(" ")}`);
  const detached = !mayPrompt && process.platform !== "win32";
  const output = showsOutput ? "inherit" : "pipe";
  const child = spawn(program, args, { env, cwd, detached, stdio: ["pipe", output, output] });
  // A program that fails need not read its input, and its exit code tells that.
  child.stdin?.on("error", () => {}).end(input);

  /** Whether anything was there to get the signal. */
  function signal(name: NodeJS.Signals | 0): boolean {
    const { pid, exitCode, signalCode } = child;
    if (pid === undefined || (!detached && (exitCode ?? signalCode) !== null)) return false;
    if (process.platform === "win32") return spawnSync("taskkill", ["/T", "/F", "/PID", String(pid)]).status === 0;
    try {
      return process.kill(detached ? -pid : pid, name);
    } catch {
      return false;
    }
  }

  async function endAll(isWorthWaiting: () => boolean): Promise<void> {
    if (!signal("SIGTERM")) return;
    for (let waited = 0; waited < GRACE_MS && signal(0) && isWorthWaiting(); waited += POLL_MS)
      await setTimeout(POLL_MS);
    signal("SIGKILL");
  }

  let ending: Promise<void> | undefined;
  const end = (): Promise<void> => (ending ??= endAll(() => true));
  // A failed git leaves its helper behind. In a container with no init, that stays in the group even when it is dead.
  const endLeftovers = (): Promise<void> => (ending ??= endAll(() => child.stderr?.closed !== true));
  const exit = new Promise<number>((resolve, reject) => {
    child.on("error", reject);
    child.on("exit", (code, name) => resolve(name ? 128 + constants.signals[name] : (code ?? 1)));
  });
  // A child that outlived the program would hold its pipes open.
  const parts = Promise.all([
    exit.finally(endLeftovers),
    child.stdout ? buffer(child.stdout) : Buffer.alloc(0),
    child.stderr ? readText(child.stderr, onStderr) : "",
  ]);
  return { done: parts.then(([code, stdout, stderr]) => ({ code, stdout, stderr })), end };
}

async function readText(stream: Readable, onText: RunOptions["onStderr"]): Promise<string> {
  let whole = "";
  for await (const part of stream.setEncoding("utf8")) {
    onText?.(part);
    whole += part;
  }
  return whole;
}

/** A flag or a URL may hold a password or a token. */
function withoutSecret(arg: string): string {
  return arg.replace(/^(--[\w-]*(?:token|password)=).*/s, "$1***").replace(/(?<=\/\/)[^/\s]*@/g, "");
}
