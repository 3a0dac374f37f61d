/** Runs a program so that whatever it starts, such as git, Helm or a plugin, can be ended with it. */

import { type StdioOptions, spawn, spawnSync } from "node:child_process";
import { constants as access, accessSync, existsSync } from "node:fs";
import { constants } from "node:os";
import { basename, delimiter, resolve } from "node:path";
import { type Readable, Writable } from "node:stream";
import { buffer } from "node:stream/consumers";
import { setTimeout } from "node:timers/promises";
import { Allowance, MIB } from "./allowance.ts";
import { attempt, debug } from "./errors.ts";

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
  /** The bytes of memory that Linux gives it, and each program that it starts. It may print a sixteenth of that. */
  memoryLimit?: number | undefined;
}

/** A Go program can pass its limit by one allocation, and must still stay under 1 GiB. */
export const MEMORY_LIMIT = 700 * MIB;

/** How long a process may take to clean up after itself before it is killed. */
const GRACE_MS = 1000;
const POLL_MS = 10;

/** A watcher kills the program if its line from portmend closes with no word, which only portmend's death does. */
const TETHER = '(read -r _ || kill -KILL $$) <&3 >/dev/null 2>&1 & exec "$0" "$@" 3<&-';

export const SHELL = "/bin/sh";

/** The absolute path of a program that can be run, by its path or from PATH. */
export function findProgram(program: string, { env = process.env, cwd = "." }: RunOptions = {}): string | undefined {
  const folders = basename(program) === program ? (env.PATH?.split(delimiter) ?? []) : ["."];
  const canRun = (path: string): boolean =>
    existsSync(path) && attempt(() => accessSync(path, access.X_OK) ?? true) === true;
  return folders.map((folder) => resolve(cwd, folder, program)).find(canRun);
}

/** The script through which the shell starts the program, if it needs one. A missing program is `spawn`'s to report. */
function scriptFor(program: string, options: RunOptions): { shell: string; script: string } | undefined {
  const { isTethered, memoryLimit } = options;
  if (isTethered) return { shell: "sh", script: TETHER };
  if (!memoryLimit || process.platform !== "linux" || !existsSync(SHELL) || !findProgram(program, options))
    return undefined;
  // `ulimit` fails where the user's own hard limit is lower, and that limit then stays.
  return { shell: SHELL, script: `ulimit -S -d ${Math.ceil(memoryLimit / 1024)} 2>/dev/null; exec "$0" "$@"` };
}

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
  const through = scriptFor(program, options);
  const child = through
    ? spawn(through.shell, ["-c", through.script, program, ...args], settings)
    : spawn(program, args, settings);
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
  const mostPrinted = (options.memoryLimit ?? Number.POSITIVE_INFINITY) / 16;
  const printed = new Allowance(
    mostPrinted,
    `${basename(program)} makes more than ${Math.floor(mostPrinted / MIB)} MiB of this`,
  );
  // A child that outlived the program would hold its pipes open.
  const parts = Promise.all([
    exit.finally(endLeftovers),
    child.stdout ? buffer(counted(child.stdout, printed)) : Buffer.alloc(0),
    child.stderr ? readText(child.stderr, printed, onStderr) : "",
  ]);
  return { done: parts.then(([code, stdout, stderr]) => ({ code, stdout, stderr })), end };
}

async function* counted(stream: Readable, printed: Allowance): AsyncGenerator<Buffer | string> {
  for await (const part of stream) {
    printed.spend(part.length);
    yield part;
  }
}

async function readText(stream: Readable, printed: Allowance, onText: RunOptions["onStderr"]): Promise<string> {
  let whole = "";
  for await (const part of stream.setEncoding("utf8")) {
    printed.spend(part.length);
    onText?.(part);
    whole += part;
  }
  return whole;
}

/** A flag or a URL may hold a password or a token. */
function withoutSecret(arg: string): string {
  return arg.replace(/^(--[\w-]*(?:token|password)=).*/s, "$1***").replace(/(?<=\/\/)[^/\s]*@/g, "");
}
