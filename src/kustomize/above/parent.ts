/** Finds the `kustomize build` that started this process, since a function's input does not say what is being built. */

import { spawnSync } from "node:child_process";
import { existsSync, readFileSync, readlinkSync } from "node:fs";
import { basename, isAbsolute, resolve } from "node:path";
import { parseArgs } from "node:util";
import { attempt } from "../../base/errors.ts";
import { isUrl } from "../load/remote.ts";
import { hasFlag, KUSTOMIZE_VALUES } from "../run.ts";

interface ProcessInfo {
  parent: number;
  args: string[];
  cwd(): string | undefined;
  program?(): string | undefined;
}

export interface ParentBuild {
  /** The folders, or the URL, that kustomize may be building, with the likeliest first. */
  targets: string[];
  /** kustomize's flags for charts and for other functions, as `--name=value`. */
  flags: string[];
  /** The parent's executable, if its name has "kustomize" in it. */
  kustomize: string | undefined;
}

/** How many wrappers, such as a shell script or npx, may stand between kustomize and this process. */
const MOST_WRAPPERS = 5;

/** The flags that change the output of a chart or of another function. */
const FOR_PLUGINS = /^(?:helm-(?:command|api-versions|kube-version)|env|mount|network(?:-name)?|as-current-user)$/;

/**
 * The executable may have any name, so kustomize is recognized by `build` and by --enable-alpha-plugins, without which
 * no function runs.
 */
export function parentBuild(processOf = existsSync("/proc/self/cmdline") ? fromProc : fromPs): ParentBuild | undefined {
  let info = processOf(process.ppid);
  for (let wrappers = 0; info && wrappers <= MOST_WRAPPERS; wrappers++, info = processOf(info.parent)) {
    const options = { ...KUSTOMIZE_VALUES, output: { type: "string", short: "o" } } as const;
    const { positionals, tokens } = parseArgs({ args: info.args, options, strict: false, tokens: true });
    const verb = positionals.indexOf("build", 1);
    // The output of `ps` is split at spaces, so the program's path may take up several arguments.
    const isBuild = verb === 1 || (verb > 1 && /kustomize/i.test(positionals[verb - 1] ?? ""));
    if (!isBuild || !hasFlag(info.args, "enable-alpha-plugins")) continue;
    const [first = ".", ...rest] = positionals.slice(verb + 1);
    const [cwd, program] = [info.cwd(), info.program?.()];
    const targets = [...new Set([[first, ...rest].join(" "), first])].flatMap((target) =>
      isUrl(target) || isAbsolute(target) ? target : cwd ? resolve(cwd, target) : [],
    );
    const flags = tokens.flatMap((token) => {
      if (token.kind !== "option" || !FOR_PLUGINS.test(token.name)) return [];
      const { name, value = "true" } = token;
      return `--${name}=${name === "helm-command" && cwd && value.includes("/") ? resolve(cwd, value) : value}`;
    });
    return { targets, flags, kustomize: /kustomize/i.test(basename(program ?? "")) ? program : undefined };
  }
  return undefined;
}

function fromProc(pid: number): ProcessInfo | undefined {
  return attempt(() => ({
    parent: Number(/^PPid:\s*(\d+)/m.exec(readFileSync(`/proc/${pid}/status`, "utf8"))?.[1]),
    args: readFileSync(`/proc/${pid}/cmdline`, "utf8").split("\0").slice(0, -1),
    cwd: () => attempt(() => readlinkSync(`/proc/${pid}/cwd`)),
    program: () => attempt(() => readlinkSync(`/proc/${pid}/exe`)),
  }));
}

/** For macOS and the BSDs, which have no /proc. */
export function fromPs(pid: number): ProcessInfo | undefined {
  const outputOf = (program: string, args: string): string =>
    spawnSync(program, [...args.split(" "), "-p", String(pid)], { encoding: "utf8" }).stdout ?? "";
  const [parent, ...args] = outputOf("ps", "-ww -o ppid= -o args=").trim().split(/\s+/);
  const cwd = (): string | undefined => /^n(.*)$/m.exec(outputOf("lsof", "-a -d cwd -Fn"))?.[1];
  return parent ? { parent: Number(parent), args, cwd } : undefined;
}
