/** Finds the `kustomize build` that started this process, since nothing in a function's input tells of it. */

import { spawnSync } from "node:child_process";
import { existsSync, readFileSync, readlinkSync } from "node:fs";
import { isAbsolute, resolve } from "node:path";
import { parseArgs } from "node:util";
import { attempt } from "../base/errors.ts";
import { isUrl } from "./load/remote.ts";
import { KUSTOMIZE_VALUES } from "./run.ts";

interface ProcessInfo {
  parent: number;
  args: string[];
  cwd(): string | undefined;
}

/** A wrapper, such as a shell script or npx, may stand between. */
const MOST_WRAPPERS = 5;

/** The folders, or the URL, that it may be building: the likeliest first. Empty if it cannot be found. */
export function builtTargets(processOf = existsSync("/proc/self/cmdline") ? fromProc : fromPs): string[] {
  let info = processOf(process.ppid);
  for (let wrappers = 0; info && wrappers <= MOST_WRAPPERS; wrappers++, info = processOf(info.parent)) {
    const options = { ...KUSTOMIZE_VALUES, output: { type: "string", short: "o" } } as const;
    const [program = "", ...words] = parseArgs({ args: info.args, options, strict: false }).positionals;
    const verb = words.indexOf("build");
    if (verb < 0 || !/kustomize/i.test([program, ...words.slice(0, verb)].join())) continue;
    // `ps` parts a path at its spaces.
    const [first = ".", ...rest] = words.slice(verb + 1);
    const cwd = info.cwd();
    const targets = new Set([[first, ...rest].join(" "), first]);
    return [...targets].flatMap((target) =>
      isUrl(target) || isAbsolute(target) ? target : cwd ? resolve(cwd, target) : [],
    );
  }
  return [];
}

function fromProc(pid: number): ProcessInfo | undefined {
  return attempt(() => ({
    parent: Number(/^PPid:\s*(\d+)/m.exec(readFileSync(`/proc/${pid}/status`, "utf8"))?.[1]),
    args: readFileSync(`/proc/${pid}/cmdline`, "utf8").split("\0").slice(0, -1),
    cwd: () => attempt(() => readlinkSync(`/proc/${pid}/cwd`)),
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
