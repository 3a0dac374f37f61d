/** Runs a program so that whatever it starts, such as git, Helm or a plugin, can be ended with it. */

import { type StdioOptions, spawn, spawnSync } from "node:child_process";
import { constants } from "node:os";
import { type Readable, Writable } from "node:stream";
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
  /** It reads portmend's own stdin, unless it has an `input`. */
  sharesStdin?: boolean;
  /** Open files that it inherits: portmend's descriptor for each of its own numbers. */
  descriptors?: Map<number, number>;
  /** It is ended even if portmend is killed outright. This needs `sh`. */
  isTethered?: boolean;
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

/** A watcher kills the program if its line from portmend closes with no word, which only portmend's death does. */
const TETHER = '(read -r _ || kill -KILL $$) <&3 >/dev/null 2>&1 & exec "$0" "$@" 3<&-';

/**
 * The program leads a process group of its own, unless it `mayPrompt`: a new group has no terminal, where git asks for
 * a password. On a terminal, an interrupt reaches the children anyway.
 */
export function start(program: string, args: string[], options: RunOptions): Started {
  const {
    env,
    cwd,
    input,
    mayPrompt,
    showsOutput,
    onStderr,
    sharesStdin,
    isTethered,
    descriptors = new Map<number, number>(),
  } = options;
  debug(`running ${program} ${args.map(withoutSecret).join(" ")}`);
  const detached = !mayPrompt && process.platform !== "win32";
  const output = showsOutput ? "inherit" : "pipe";
  const stdin = sharesStdin && input === undefined ? "inherit" : "pipe";
  const more = Array.from(
    { length: Math.max(2, ...descriptors.keys()) - 3 },
    (_, i) => descriptors.get(i + 4) ?? "ignore",
  );
  const stdio: StdioOptions = [stdin, output, output, isTethered ? "pipe" : "ignore", ...more];
  const settings = { env, cwd, detached, stdio };
  const child = isTethered ? spawn("sh", ["-c", TETHER, program, ...args], settings) : spawn(program, args, settings);
  const tether = child.stdio[3];
  if (tether instanceof Writable) child.on("exit", () => tether.on("error", () => {}).end("\n"));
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
