/**
 * A temporary folder for one run, and the processes that work in the folder. Both are cleaned up even after an error or
 * a signal.
 */

import { mkdirSync, mkdtempSync, realpathSync, rmSync } from "node:fs";
import { availableParallelism, constants, tmpdir } from "node:os";
import { basename, dirname, join } from "node:path";
import { MIB, TooLarge } from "./allowance.ts";
import { attempt, codeOf, InputError, MissingProgram, messageOf, TimeLimit } from "./errors.ts";
import { isInside, withAncestors } from "./paths.ts";
import { type Run, type RunOptions, type Started, start } from "./processes.ts";

const SIGNALS = ["SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT"] as const;

/** kustomize spends much of its time collecting garbage, so Go is told to collect less often. */
const GO_SETTINGS = { GOGC: "400" };
const OUT_OF_MEMORY =
  /(?:fatal error|runtime): (?:runtime: )?(?:out of memory|cannot allocate memory)|pthread_create failed/;
const NO_PROMPTS = { GIT_TERMINAL_PROMPT: "0", GCM_INTERACTIVE: "never", SSH_ASKPASS_REQUIRE: "never" };

/**
 * git sets these variables when running a hook. They are unset, or else the git that fetches a remote base would work
 * on the user's repository.
 */
const OUTSIDE_GIT = {
  GIT_DIR: undefined,
  GIT_WORK_TREE: undefined,
  GIT_INDEX_FILE: undefined,
  GIT_COMMON_DIR: undefined,
};

export class Workspace {
  /** The programs that can build a kustomization. The first program that is installed is used. */
  kustomizes = ["kustomize", "kubectl"];
  /**
   * True when the output will be deployed, as with `build` and the transformer. The files are then the user's own, so
   * the limits that protect `check` from untrusted files do not apply.
   */
  isForDeploy = false;
  #root: string | undefined;
  readonly #running = new Set<Started>();
  readonly #fetched = new Map<string, Promise<string>>();
  #folders = 0;
  #isClosed = false;

  /** The folder is created on first use, so that a run that needs no folder also works on a read-only file system. */
  get root(): string {
    try {
      this.#root ??= realpathSync(mkdtempSync(join(tmpdir(), "portmend-")));
      return this.#root;
    } catch (error) {
      throw new InputError(
        `cannot make a temporary folder in ${tmpdir()} (${codeOf(error)}). Set TMPDIR to a folder that can be written`,
      );
    }
  }

  /** Whether the path lies in the workspace, as fetched bases and charts do. */
  holds(path: string): boolean {
    return this.#root !== undefined && isInside(this.#root, path);
  }

  /** The folder that `folder()` created and that contains `path`. Undefined for a path outside the workspace. */
  folderHolding(path: string): string | undefined {
    return withAncestors(path).find((folder) => dirname(folder) === this.#root);
  }

  /** A new empty folder. */
  folder(): string {
    if (this.#isClosed) throw new InputError("interrupted");
    const path = join(this.root, String(this.#folders++));
    mkdirSync(path, { mode: 0o700 });
    return path;
  }

  /** Fetches each URL only once, however many kustomizations name the URL. A failure is remembered too. */
  once(url: string, fetch: () => Promise<string>): Promise<string> {
    const fetched = this.#fetched.get(url) ?? fetch();
    this.#fetched.set(url, fetched);
    return fetched;
  }

  async run(program: string, args: string[], options: RunOptions = {}): Promise<Run> {
    const { env, mayPrompt, timeoutSeconds, memoryLimit } = options;
    if (this.#isClosed) throw new InputError("interrupted");
    const fullEnv = {
      ...GO_SETTINGS,
      ...process.env,
      ...(memoryLimit && goSettingsWithin(memoryLimit)),
      ...OUTSIDE_GIT,
      ...(!mayPrompt && NO_PROMPTS),
      ...this.#temporaryFolder(),
      ...env,
    };
    let started: Started | undefined;
    try {
      started = start(program, args, { ...options, env: fullEnv });
      this.#running.add(started);
      const run = await (timeoutSeconds ? within(timeoutSeconds, started.done, program) : started.done);
      if (memoryLimit && run.code !== 0 && OUT_OF_MEMORY.test(run.stderr)) throw outOfMemory(program, memoryLimit);
      return run;
    } catch (error) {
      await started?.end();
      if (error instanceof InputError) throw error;
      if (codeOf(error) === "ENOENT")
        throw new MissingProgram(`${program} is not on PATH`, undefined, `Install ${program}`);
      throw new InputError(`cannot run ${program}: ${codeOf(error) ?? messageOf(error)}`);
    } finally {
      if (started) this.#running.delete(started);
    }
  }

  /**
   * Points TMPDIR at the workspace, so that the temporary files of kustomize and Helm are removed with the workspace.
   * If the workspace's folder cannot be created, the program runs anyway, since it may need no temporary files.
   */
  #temporaryFolder(): NodeJS.ProcessEnv {
    return attempt(() => ({ TMPDIR: this.root, TMP: this.root })) ?? {};
  }

  async close(): Promise<void> {
    this.#isClosed = true;
    await Promise.all(Array.from(this.#running, (started) => started.end()));
    if (this.#root) removeFolder(this.#root);
  }
}

/** Makes a Go program collect garbage before reaching the limit, and start few threads, whose stacks count too. */
function goSettingsWithin(memoryLimit: number): NodeJS.ProcessEnv {
  return { GOMEMLIMIT: String(Math.floor(memoryLimit * 0.7)), GOMAXPROCS: String(Math.min(availableParallelism(), 4)) };
}

function outOfMemory(program: string, limit: number): InputError {
  const problem = `${basename(program)} needs more than ${Math.floor(limit / MIB)} MiB of memory`;
  const cause = "A JSON patch's `copy`, a replacement or a template may be doubling a value again and again";
  return new TooLarge(`${problem}. ${cause}`);
}

export function removeFolder(folder: string): void {
  rmSync(folder, { recursive: true, force: true, maxRetries: 3 });
}

export async function inWorkspace<Result>(work: (workspace: Workspace) => Promise<Result>): Promise<Result> {
  let workspace: Workspace | undefined;
  let interruption: Promise<never> | undefined;

  async function interrupt(signal: NodeJS.Signals): Promise<never> {
    await workspace?.close();
    process.exit(128 + constants.signals[signal]);
  }

  const onSignal = (signal: NodeJS.Signals): void => {
    interruption ??= interrupt(signal);
  };
  for (const signal of SIGNALS) process.on(signal, onSignal);
  try {
    workspace = new Workspace();
    return await work(workspace);
  } finally {
    // After a signal, `interruption` never resolves: the process exits without printing a partial result.
    await (interruption ?? workspace?.close());
    for (const signal of SIGNALS) process.off(signal, onSignal);
  }
}

/**
 * Rejects with `TimeLimit` if `work` takes longer than `seconds`. Any processes that `work` started keep running until
 * the workspace closes.
 */
export function within<Result>(seconds: number, work: Promise<Result>, what: string): Promise<Result> {
  return new Promise((resolve, reject) => {
    const timer = setTimeout(
      () => reject(new TimeLimit(`${what} took more than ${Math.round(seconds)} s`)),
      seconds * 1000,
    );
    work.then(resolve, reject).finally(() => clearTimeout(timer));
  });
}
