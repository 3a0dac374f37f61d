/** One kustomization's folder in the private copy: the files that portmend writes, and links to the user's own. */
import { existsSync, lstatSync, mkdirSync, readdirSync, realpathSync, symlinkSync, writeFileSync } from "node:fs";
import { dirname, isAbsolute, join, resolve } from "node:path";
import { isMap, type Json } from "../base/data.ts";
import { slimmed } from "./slim.ts";
import type { Workspace } from "./workspace.ts";

/** The fields that name files, in a kustomization and in the built-in generators and transformers. */
const FILE_FIELDS =
  /^(?:paths?|files|envs?|crds|configurations|chartHome|configHome|values|valuesFile|additionalValuesFiles|targetFilePath)$/i;

export class Mirror {
  /** The user's folder. */
  readonly real: string;
  /** Its stand-in. It lies as deep as the real one, so that relative paths lead to the same places. */
  readonly path: string;
  readonly #root: string;
  #slimmed = 0;

  constructor(workspace: Workspace, real: string) {
    this.real = real;
    this.#root = workspace.folder();
    this.path = join(this.#root, real);
    mkdirSync(this.path, { recursive: true, mode: 0o700 });
  }

  write(name: string, documents: Json[]): void {
    this.#save(name, documents.map((document) => `---\n${JSON.stringify(document)}\n`).join(""));
  }

  /** The path of a lighter version of a resource file, if it has one. The file's own path may be a generator's too. */
  slim(path: string): string | undefined {
    const file = resolve(this.real, path);
    const text = existsSync(file) ? slimmed(file) : undefined;
    return text && this.#save(`.portmend-${this.#slimmed++}.yaml`, text);
  }

  #save(name: string, text: string): string {
    writeFileSync(join(this.path, name), text, { flag: "wx", mode: 0o600 });
    return name;
  }

  /** Makes a relative path lead to the user's file or folder, if there is one. */
  link(path: string): void {
    const target = resolve(this.real, path);
    if (isAbsolute(path) || !existsSync(target)) return;
    const standIn = join(this.#root, target);
    // Below a linked folder the path works already, and nothing may be made there.
    const present = lstatSync(standIn, { throwIfNoEntry: false });
    if (!present) {
      mkdirSync(dirname(standIn), { recursive: true, mode: 0o700 });
      symlinkSync(target, standIn);
    } else if (present.isDirectory() && realpathSync(standIn) === standIn) {
      for (const name of readdirSync(target)) this.link(join(path, name));
    }
  }

  linkNamedFiles(value: Json, isFile = false): void {
    if (Array.isArray(value)) for (const item of value) this.linkNamedFiles(item, isFile);
    if (isMap(value))
      for (const [field, item] of Object.entries(value)) this.linkNamedFiles(item, FILE_FIELDS.test(field));
    // A generator's file may be given as key=path.
    if (typeof value === "string" && isFile && value)
      for (const path of [value, value.replace(/^[^=]*=/, "")]) this.link(path);
  }

  /** A plugin may read anything beside its kustomization, and whatever its config points to. */
  linkForPlugin(config: Json): void {
    for (const [path] of JSON.stringify(config).matchAll(/\.\.\/[\w./@+-]*/g)) this.link(path);
    this.link(".");
  }
}
