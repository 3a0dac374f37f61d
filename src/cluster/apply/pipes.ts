/** kubectl runs more than once, so what came through a pipe is kept in memory, and handed to each run through a new pipe. */

import { closeSync, constants, openSync, statSync } from "node:fs";
import { Socket } from "node:net";
import { basename, join } from "node:path";
import { setTimeout } from "node:timers/promises";
import { attempt, InputError } from "../../base/errors.ts";
import type { Workspace } from "../../base/workspace.ts";
import type { Kubectl } from "../kubectl.ts";

/** kubectl's own /dev/stdin would be another file than portmend's. */
export function isPipe(path: string): boolean {
  return /^\/(?:dev\/(?:stdin$|fd\/)|proc\/self\/)/.test(path) || attempt(() => statSync(path).isFIFO()) === true;
}

/** Linux's flag for a descriptor that only names a file, and so is no reader of a pipe. */
const O_PATH = 0o10000000;
const POLL_MS = 5;

/** A kubectl that finds `contents` at each of their paths that its `--name=path` flags give. */
export function withPipes(kubectl: Kubectl, contents: Map<string, Buffer>, workspace: Workspace): Kubectl {
  return async (given, options) => {
    const args = [...given];
    const descriptors = new Map<number, number>();
    const feeds: Promise<void>[] = [];
    let isRunning = true;
    try {
      for (const [i, arg] of given.entries()) {
        const [, flag, path = ""] = /^(--(?:filename|kubeconfig)=)(.+)/s.exec(arg) ?? [];
        const content = contents.get(path);
        if (!content) continue;
        const fifo = await newFifo(basename(path), workspace);
        feeds.push(feed(fifo, content, () => isRunning));
        // Where it can, the pipe keeps the name that the shell gave it, since kubectl's messages show that name.
        const [, number] = (process.platform === "linux" && /^\/(?:dev|proc\/self)\/fd\/(\d\d)$/.exec(path)) || [];
        if (number) descriptors.set(Number(number), openSync(fifo, O_PATH));
        else args[i] = flag + fifo;
      }
      return await kubectl(args, { ...options, descriptors });
    } finally {
      isRunning = false;
      await Promise.all(feeds);
      for (const descriptor of descriptors.values()) closeSync(descriptor);
    }
  };
}

async function newFifo(name: string, workspace: Workspace): Promise<string> {
  const path = join(workspace.folder(), name);
  const { code, stderr } = await workspace.run("mkfifo", ["-m", "600", path]);
  if (code !== 0) throw new InputError(`cannot make a pipe for kubectl: ${stderr}`);
  return path;
}

/** As from the shell's pipe, the first reader gets the content, and any later one gets nothing. */
async function feed(fifo: string, content: Buffer, isRunning: () => boolean): Promise<void> {
  for (let left = content; isRunning(); await setTimeout(POLL_MS)) {
    // This fails until kubectl opens the other end.
    const fd = attempt(() => openSync(fifo, constants.O_WRONLY | constants.O_NONBLOCK));
    if (fd === undefined) continue;
    const pipe = new Socket({ fd, readable: false }).on("error", () => {});
    await new Promise((resolve) => pipe.write(left, resolve));
    pipe.destroy();
    left = Buffer.alloc(0);
  }
}
