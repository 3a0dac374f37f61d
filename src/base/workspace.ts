/** A private folder and the processes that use it. Both are gone afterwards, whatever happens. */

import { mkdirSync, mkdtempSync, realpathSync, rmSync } from "node:fs";
import { availableParallelism, constants, tmpdir } from "node:os";
import { basename, dirname, join } from "node:path";
import { MIB, TooLarge } from "./allowance.ts";
import { attempt, codeOf, InputError, MissingProgram, messageOf, TimeLimit } from "./errors.ts";
import { isInside, withAncestors } from "./paths.ts";
import { type Run, type RunOptions, type Started, start } from "./processes.ts";

const SIGNALS = ["SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT"] as const;

/** kustomize spends much of its time collecting garbage. */
const GO_SETTINGS = { GOGC: "400" };
const OUT_OF_MEMORY =
  /(?:fatal error|runtime): (?:runtime: )?(?:out of memory|cannot allocate memory)|pthread_create failed/;
const NO_PROMPTS = { GIT_TERMINAL_PROMPT: "0", GCM_INTERACTIVE: "never", SSH_ASKPASS_REQUIRE: "never" };

/** A git hook sets these, and the git that fetches a remote base would then work on the user's repository. */
const OUTSIDE_GIT = {
  GIT_DIR: undefined,
  GIT_WORK_TREE: undefined,
  GIT_INDEX_FILE: undefined,
  GIT_COMMON_DIR: undefined,
};

export class Workspace {
  /** The programs that may build a kustomization. The first that is there serves. */
  kustomizes = ["kustomize", "kubectl"];
  /** A deploy builds the user's own files. So the limits that keep `check` safe on a stranger's files do not apply. */
  isForDeploy = false;
  #root: string | undefined;
  readonly #running = new Set<Started>();
  readonly #fetched = new Map<string, Promise<string>>();
  #folders = 0;
  #isClosed = false;

  /** Made at its first use, so that work which needs none runs on a read-only system too. */
  get root(): string {
    try {
      this.#root ??= realpathSync(mkdtempSync(join(tmpdir(), "portmend-")));
      return this.#root;
    } catch (error) {
      throw new InputError(
        `cannot make a private folder in ${tmpdir()} (${codeOf(error)}). Set TMPDIR to a folder that can be written`,
      );
    }
  }

  /** Whether a path lies in it, as what was fetched does. */
  holds(path: string): boolean {
    return this.#root !== undefined && isInside(this.#root, path);
  }

  /** The one of its folders that a path lies in, if any. */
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

  /** Each URL is fetched once, however many trees name it, and whether or not that succeeds. */
  once(url: string, fetch: () => Promise<string>): Promise<string> {
    const fetched = this.#fetched.get(url) ?? fetch();
    this.#fetched.set(url, fetched);
    return fetched;
  }

  async run(program: string, args: string[], options: RunOptions = {}): Promise<Run> {
    const { env, mayPrompt, timeoutSeconds, memoryLimit } = options;
    if (this.#isClosed) throw new InputError("interrupted");
    const whole = {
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
      started = start(program, args, { ...options, env: whole });
      this.#running.add(started);
      const run = await (timeoutSeconds ? within(timeoutSeconds, started.done, program) : started.done);
      if (memoryLimit && run.code !== 0 && OUT_OF_MEMORY.test(run.stderr)) throw outOfMemory(program, memoryLimit);
      return run;
    } catch (error) {
      await started?.end();
      if (error instanceof InputError) throw error;
      if (codeOf(error) === "ENOENT") throw new MissingProgram(`${program} is not on PATH`, undefined, "Install it");
      throw new InputError(`cannot run ${program}: ${codeOf(error) ?? messageOf(error)}`);
    } finally {
      if (started) this.#running.delete(started);
    }
  }

  /** What kustomize and Helm unpack goes with the workspace too. Where there can be none, they may do without. */
  #temporaryFolder(): NodeJS.ProcessEnv {
    return attempt(() => ({ TMPDIR: this.root, TMP: this.root })) ?? {};
  }

  async close(): Promise<void> {
    this.#isClosed = true;
    await Promise.all(Array.from(this.#running, (started) => started.end()));
    if (this.#root) removeFolder(this.#root);
  }
}

/** Go collects its garbage before that fills the limit, and starts few threads, since each one's stack counts too. */
function goSettingsWithin(memoryLimit: number): NodeJS.ProcessEnv {
  return { GOMEMLIMIT: String(Math.floor(memoryLimit * 0.7)), GOMAXPROCS: String(Math.min(availableParallelism(), 4)) };
}

function outOfMemory(program: string, limit: number): InputError {
  const problem = `${basename(program)} needs more than ${Math.floor(limit / MIB)} MiB of memory for this`;
  const cause = "as when a JSON patch's `copy`, a replacement or a template doubles a value again and again";
  return new TooLarge(`${problem}, ${cause}`);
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
    // Work that was cut short has no result to print.
    await (interruption ?? workspace?.close());
    for (const signal of SIGNALS) process.off(signal, onSignal);
  }
}

/** Gives up on `work` after that time. Its processes end with the workspace. */
export function within<Result>(seconds: number, work: Promise<Result>, what: string): Promise<Result> {
  return new Promise((resolve, reject) => {
    const timer = setTimeout(
      () => reject(new TimeLimit(`${what} took more than ${Math.round(seconds)} s`)),
      seconds * 1000,
    );
    work.then(resolve, reject).finally(() => clearTimeout(timer));
  });
}
