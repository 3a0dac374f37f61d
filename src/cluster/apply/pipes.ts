/**
 * A pipe can be read only once, and portmend runs kubectl several times. So the content of each pipe is kept in memory,
 * and every run of kubectl gets that content through a new pipe.
 */

import { closeSync, constants, openSync, statSync } from "node:fs";
import { Socket } from "node:net";
import { basename, join } from "node:path";
import { setTimeout } from "node:timers/promises";
import { attempt, InputError } from "../../base/errors.ts";
import type { Workspace } from "../../base/workspace.ts";
import type { Kubectl } from "../kubectl.ts";

/** /dev/stdin and /dev/fd/N always count as pipes, since in kubectl's process those paths name different files. */
export function isPipe(path: string): boolean {
  return /^\/(?:dev\/(?:stdin$|fd\/)|proc\/self\/)/.test(path) || attempt(() => statSync(path).isFIFO()) === true;
}

/** Linux's open flag for a descriptor that only refers to a file. Such a descriptor is not a reader of a pipe. */
const O_PATH = 0o10000000;
const POLL_MS = 5;

/** Wraps `kubectl`, so that a `--filename` or `--kubeconfig` path in `contents` becomes a pipe with that content. */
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
        // Where possible, the pipe keeps the path that the shell gave it, since kubectl's messages show that path.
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

/** Writes `content` to the pipe's first reader. As with a shell's pipe, any later reader gets nothing. */
async function feed(fifo: string, content: Buffer, isRunning: () => boolean): Promise<void> {
  for (let unsent = content; isRunning(); await setTimeout(POLL_MS)) {
    // This fails until kubectl opens the other end.
    const fd = attempt(() => openSync(fifo, constants.O_WRONLY | constants.O_NONBLOCK));
    if (fd === undefined) continue;
    const pipe = new Socket({ fd, readable: false }).on("error", () => {});
    await new Promise((resolve) => pipe.write(unsent, resolve));
    pipe.destroy();
    unsent = Buffer.alloc(0);
  }
}
