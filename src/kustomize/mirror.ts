/** One kustomization's folder in the private copy: the files that portmend writes, and links to the user's own. */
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
import paths, { dirname, isAbsolute, join, type PlatformPath, resolve } from "node:path";

/** Where an absolute path lies below `root`. A drive or a share becomes a folder. */
export function standInFor(real: string, root: string, system: PlatformPath = paths): string {
  const volume = system.parse(real).root;
  return system.join(root, volume.replace(/\W+/g, " ").trim().replaceAll(" ", "-"), real.slice(volume.length));
}

export class Mirror {
  /** The stand-in for the user's folder. It lies as deep as that, so that relative paths lead to the same places. */
  readonly path: string;
  readonly #real: string;
  readonly #root: string;
  readonly #drafts: Map<string, string>;

  constructor(real: string, root: string, drafts: Map<string, string>) {
    this.#real = real;
    this.#root = root;
    this.#drafts = drafts;
    this.path = standInFor(real, root);
    mkdirSync(this.path, { recursive: true, mode: 0o700 });
  }

  /** Call this before any link is made, which could lead the write into the user's tree. */
  write(name: string, text: string): string {
    writeFileSync(join(this.path, name), text, { flag: "wx", mode: 0o600 });
    return name;
  }

  /** Makes a relative path lead to the user's file, or to a folder with links to all that is in the user's. */
  link(path: string, depth = 1): void {
    const target = resolve(this.#real, path);
    if (isAbsolute(path) || !existsSync(target)) return;
    const standIn = standInFor(target, this.#root);
    const present = lstatSync(standIn, { throwIfNoEntry: false });
    // Below a linked folder the path works already, and nothing may be made there.
    if (present && !(present.isDirectory() && realpathSync(standIn) === standIn)) return;
    mkdirSync(dirname(standIn), { recursive: true, mode: 0o700 });
    if (!statSync(target).isDirectory()) {
      this.#linkFile(target, standIn);
    } else if (present || depth > 0) {
      // A chart that kustomize pulls then lands in the copy.
      mkdirSync(standIn, { recursive: true, mode: 0o700 });
      for (const name of readdirSync(target)) this.link(join(path, name), 0);
    } else {
      symlinkSync(target, standIn, "junction");
    }
  }

  #linkFile(target: string, standIn: string): void {
    const draft = this.#drafts.get(realpathSync(target));
    if (draft !== undefined) writeFileSync(standIn, draft, { flag: "wx", mode: 0o600 });
    // Windows lets few users link a file.
    else if (process.platform === "win32") copyFileSync(target, standIn);
    else symlinkSync(target, standIn);
  }
}
