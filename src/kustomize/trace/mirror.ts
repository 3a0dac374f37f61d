/**
 * A Mirror is one kustomization's folder in the temporary copy of the tree. Each file that kustomize may load is a real
 * file below that folder. So kustomize can build the copy with its load restriction on, and refuses whatever portmend
 * did not put there.
 */

import {
  copyFileSync,
  existsSync,
  lstatSync,
  mkdirSync,
  readdirSync,
  realpathSync,
  statSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import paths, { basename, dirname, isAbsolute, join, type PlatformPath, resolve } from "node:path";
import { Allowance, MIB } from "../../base/allowance.ts";
import { attempt, InputError } from "../../base/errors.ts";
import { systemPath } from "../../base/paths.ts";
import type { Files } from "../../yaml/read/files.ts";
import { hasKustomizationName } from "../load/graph.ts";
import { outsideFailure } from "../load/remote.ts";

/** Maps an absolute path to the same path below `root`. A Windows drive or share becomes a folder. */
export function standInFor(real: string, root: string, system: PlatformPath = paths): string {
  const volume = system.parse(real).root;
  return system.join(root, volume.replace(/\W+/g, " ").trim().replaceAll(" ", "-"), real.slice(volume.length));
}

export class Mirror {
  readonly path: string;
  readonly #real: string;
  readonly #root: string;
  readonly #files: Files;
  readonly #moved = new Map<string, string>();

  /**
   * With a plugin, the mirror repeats the user's whole path below `root`, so that the plugin's relative paths can lead
   * to the same files.
   */
  constructor(real: string, root: string, files: Files, hasPlugin: boolean) {
    this.#real = real;
    this.#root = root;
    this.#files = files;
    this.path = hasPlugin ? standInFor(real, root) : root;
    mkdirSync(this.path, { recursive: true, mode: 0o700 });
  }

  write(name: string, text: string): string {
    writeFileSync(join(this.path, name), text, { flag: "wx", mode: 0o600 });
    return name;
  }

  /**
   * The name in the temporary copy for a path that the user wrote. A path that leaves the folder, or names a
   * kustomization file, moves to a subfolder and keeps its last part.
   */
  nameOf(name: string): string {
    if (!isAbsolute(name) && !name.split(/[/\\]/).includes("..") && !hasKustomizationName(name)) return name;
    const moved = this.#moved.get(name) ?? `.portmend-moved/${this.#moved.size}/${basename(resolve(this.#real, name))}`;
    this.#moved.set(name, moved);
    return moved;
  }

  copy(real: string, name: string): void {
    copyInto(this.#files, real, resolve(this.path, name));
  }

  /**
   * For a plugin: makes a relative path lead to the user's file, or to a folder of links to the entries of the user's
   * folder. Call this last, since a link could lead a later write into the user's tree.
   */
  link(path: string, depth = 1): void {
    const target = resolve(this.#real, path);
    const { type } = this.#files.find(target);
    if (type !== "file" && type !== "folder") return;
    const standIn = standInFor(target, this.#root);
    const present = lstatSync(standIn, { throwIfNoEntry: false });
    // Below a linked folder the path already works, and a write there would land in the user's tree.
    if (present && !(present.isDirectory() && realpathSync(standIn) === standIn)) return;
    mkdirSync(dirname(standIn), { recursive: true, mode: 0o700 });
    if (type === "file") {
      // On Windows, most users may not make a symbolic link to a file.
      (process.platform === "win32" ? copyFileSync : symlinkSync)(this.#files.onDisk(target), standIn);
    } else if (present || depth > 0) {
      mkdirSync(standIn, { recursive: true, mode: 0o700 });
      for (const name of attempt(() => readdirSync(target)) ?? []) this.link(join(path, name), 0);
    } else {
      symlinkSync(target, standIn, "junction");
    }
  }
}

/** Links between folders can make a small chart expand to any number of files. */
const MOST_COPIED = 50_000;
const MOST_REPEATED_BYTES = 64 * MIB;

/**
 * Copies a file, or a folder such as a chart. The copy has each link's target in place of the link, so Helm cannot
 * follow a link out of the repository.
 */
export function copyInto(files: Files, source: string, destination: string): void {
  const copies: [string, string][] = [[source, destination]];
  const copied = new Set<string>();
  const repeats = new Allowance(
    MOST_REPEATED_BYTES,
    `symbolic links add more than ${MOST_REPEATED_BYTES / MIB} MiB of repeated files to a chart`,
  );
  for (const [from, to] of copies) {
    const { type, path } = files.find(from);
    if (type === "outside") throw outsideFailure("the target of this symbolic link", { file: from });
    if (copies.length > MOST_COPIED)
      throw new InputError(`this folder holds more than ${MOST_COPIED} files`, { file: source });
    if (type === "missing") continue;
    if (type === "file" && copied.has(path)) repeats.spend(statSync(systemPath(files.onDisk(path))).size);
    copied.add(path);
    mkdirSync(type === "folder" ? to : dirname(to), { recursive: true, mode: 0o700 });
    if (type === "file" && !existsSync(to)) copyFileSync(systemPath(files.onDisk(path)), to);
    if (type === "folder")
      copies.push(
        ...files
          .names(path)
          .filter((name) => name !== ".git")
          .map((name): [string, string] => [join(path, name), join(to, name)]),
      );
  }
}
