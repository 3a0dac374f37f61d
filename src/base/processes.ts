/**
 * Runs a program so that its child processes, such as git, Helm or a plugin, can be ended together with the program.
 */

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
  /** Stops the program. Resolves once the program and its children are gone. */
  end(): Promise<void>;
}

export interface RunOptions {
  env?: NodeJS.ProcessEnv;
  cwd?: string;
  /** What the program reads on stdin. */
  input?: string | Buffer | undefined;
  /** The program reads portmend's own stdin, unless `input` is given. */
  sharesStdin?: boolean;
  /** Open files that the program inherits. Maps a descriptor number in the program to a descriptor in portmend. */
  descriptors?: Map<number, number>;
  /** The program is killed when portmend dies, even if portmend dies of SIGKILL. This needs `sh`. */
  isTethered?: boolean;
  /** The program prints directly to portmend's stdout and stderr, so both are empty in the `Run`. */
  showsOutput?: boolean;
  /** Receives the program's stderr as it is printed, since the text may ask the user to log in. */
  onStderr?: ((text: string) => void) | undefined;
  /**
   * The program keeps the terminal, so that git or a credential helper can ask for a password. Set this only when
   * running a command that the user asked for.
   */
  mayPrompt?: boolean;
  /** `Workspace.run` stops the program after this time, and throws `TimeLimit`. */
  timeoutSeconds?: number;
  /**
   * The most memory, in bytes, that the program and each of its children may use. Only Linux enforces this limit. The
   * program's output is limited to a sixteenth of the same number.
   */
  memoryLimit?: number | undefined;
}

/** Well under 1 GiB, since a Go program can overshoot its limit by one allocation and must still stay under 1 GiB. */
export const MEMORY_LIMIT = 700 * MIB;

/** How long a process may take to clean up after itself before it is killed. */
const GRACE_MS = 1000;
const POLL_MS = 10;

/**
 * The shell script for `isTethered`. A background subshell waits on a pipe from portmend, which writes a line there
 * when the program exits. If the pipe closes with no line, portmend has died, and the subshell kills the program.
 */
const TETHER = '(read -r _ || kill -KILL $$) <&3 >/dev/null 2>&1 & exec "$0" "$@" 3<&-';

export const SHELL = "/bin/sh";

/** The absolute path of an executable, or undefined if there is none. A bare name is looked up in PATH. */
export function findProgram(program: string, { env = process.env, cwd = "." }: RunOptions = {}): string | undefined {
  const folders = basename(program) === program ? (env.PATH?.split(delimiter) ?? []) : ["."];
  const canRun = (path: string): boolean =>
    existsSync(path) && attempt(() => accessSync(path, access.X_OK) ?? true) === true;
  return folders.map((folder) => resolve(cwd, folder, program)).find(canRun);
}

/**
 * The shell script that wraps the program, if the options need a wrapper. A missing program gets no wrapper for
 * `memoryLimit`, so that `spawn` reports ENOENT.
 */
function scriptFor(program: string, options: RunOptions): { shell: string; script: string } | undefined {
  const { isTethered, memoryLimit } = options;
  if (isTethered) return { shell: "sh", script: TETHER };
  if (!memoryLimit || process.platform !== "linux" || !existsSync(SHELL) || !findProgram(program, options))
    return undefined;
  // `ulimit` fails if the user's hard limit is lower. The user's limit then applies.
  return { shell: SHELL, script: `ulimit -S -d ${Math.ceil(memoryLimit / 1024)} 2>/dev/null; exec "$0" "$@"` };
}

/**
 * Starts the program in a new process group, so that one signal reaches all its children. With `mayPrompt` the program
 * stays in portmend's group, because a new group has no terminal on which git could ask for a password. On a terminal,
 * Ctrl-C reaches the children anyway.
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
  const inherited = Array.from(
    { length: Math.max(2, ...descriptors.keys()) - 3 },
    (_, i) => descriptors.get(i + 4) ?? "ignore",
  );
  const stdio: StdioOptions = [stdin, output, output, isTethered ? "pipe" : "ignore", ...inherited];
  const settings = { env, cwd, detached, stdio };
  const wrapper = scriptFor(program, options);
  const child = wrapper
    ? spawn(wrapper.shell, ["-c", wrapper.script, program, ...args], settings)
    : spawn(program, args, settings);
  const tether = child.stdio[3];
  if (tether instanceof Writable) child.on("exit", () => tether.on("error", () => {}).end("\n"));
  // Ignore write errors: a failing program may exit without reading its input, and the exit code reports the failure.
  child.stdin?.on("error", () => {}).end(input);

  /** Sends the signal, and returns whether any process received it. */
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
  // A failed git leaves its helper process behind. In a container with no init, the helper stays in the process group
  // even after it has died, so wait only while stderr is open.
  const endLeftovers = (): Promise<void> => (ending ??= endAll(() => child.stderr?.closed !== true));
  const exit = new Promise<number>((resolve, reject) => {
    child.on("error", reject);
    child.on("exit", (code, name) => resolve(name ? 128 + constants.signals[name] : (code ?? 1)));
  });
  const mostPrinted = (options.memoryLimit ?? Number.POSITIVE_INFINITY) / 16;
  const printed = new Allowance(
    mostPrinted,
    `${basename(program)} prints more than ${Math.floor(mostPrinted / MIB)} MiB of output`,
  );
  // Children that outlive the program are ended, since they would hold stdout and stderr open.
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

/** Hides any password or token in a flag or a URL, for the debug log. */
function withoutSecret(arg: string): string {
  return arg.replace(/^(--[\w-]*(?:token|password)=).*/s, "$1***").replace(/(?<=\/\/)[^/\s]*@/g, "");
}
