/** Finds and reads what a tree's kustomizations name, here or at a URL. */
import { existsSync, realpathSync, statSync } from "node:fs";
import { resolve } from "node:path";
import { mapAt } from "../base/data.ts";
import { InputError, messageOf } from "../base/errors.ts";
import { isInside } from "../base/paths.ts";
import { type Field, resourceFields } from "../manifests/field.ts";
import { Source } from "../manifests/source.ts";
import { Files } from "./files.ts";
import { isInline, readKustomization } from "./kustomization.ts";
import { IN_COPY } from "./marks.ts";
import { fetchBase, fetchFile, isUrl, Unreachable } from "./remote.ts";
import type { Workspace } from "./workspace.ts";

export interface Access {
  /** kustomize's own. */
  flags: string[];
  files?: Files;
  /** A folder that no path of the tree may lead out of. */
  confine?: string;
}

const ONLY_LISTS = /^(?:apiVersion|kind|metadata|resources)$/i;

export class Inputs {
  readonly files: Files;
  /** The files that lie outside the folder of the kustomization that names them. */
  readonly outside: string[] = [];
  readonly #access: Access;
  readonly #workspace: Workspace;

  constructor(access: Access, workspace: Workspace) {
    this.files = access.files ?? new Files();
    this.#access = access;
    this.#workspace = workspace;
  }

  /** The real path of what a kustomization names, if there is such a thing. */
  locate(folder: string, path: string): string | undefined {
    if (!existsSync(resolve(folder, path))) return undefined;
    const real = realpathSync(resolve(folder, path));
    if (this.#workspace.holds(real)) return real;
    const { confine } = this.#access;
    if (confine && !isInside(confine, real)) {
      throw new InputError(`it names ${path}, which lies outside the repository`, { file: folder });
    }
    if (!isInside(folder, real) && statSync(real).isFile()) this.outside.push(real);
    return real;
  }

  /** Brings in the remote base or file that an entry names. A failure is told at that entry. */
  async fetch(entry: Field, bringIn = fetchBase): Promise<string> {
    try {
      return await bringIn(entry.text ?? "", this.#workspace);
    } catch (error) {
      const Failure = error instanceof Unreachable ? Unreachable : InputError;
      throw new Failure(messageOf(error), entry.place);
    }
  }

  /** A patch's or a replacement's file. */
  async read(folder: string, entry: Field): Promise<Source> {
    const name = entry.text ?? "";
    const file = isUrl(name) ? await this.fetch(entry, fetchFile) : this.locate(folder, name);
    if (!file) throw new InputError(`there is no file ${name}`, entry.place);
    return this.files.read(file);
  }

  /** Those of `transformers` or `generators`. kustomize takes the inline ones first, whatever their order. */
  async configs(folder: string, entries: Field[], above: string[] = []): Promise<Field[]> {
    const configs = entries.filter(isInline).flatMap((entry) => resourceFields(entry.inline(), entry));
    for (const entry of entries.filter((one) => !isInline(one))) {
      const name = entry.text ?? "";
      const path = isUrl(name) ? await this.fetch(entry) : this.locate(folder, name);
      if (!path) throw new InputError(`there is no file or folder ${name}`, entry.place);
      if (statSync(path).isFile()) configs.push(...resourceFields(this.files.read(path)));
      else configs.push(...(await this.#configsOfFolder(path, entry, above)));
    }
    return configs;
  }

  /** A folder of configs is a kustomization. One that only lists them needs no build, which would drop local config. */
  async #configsOfFolder(folder: string, { place }: Field, above: string[]): Promise<Field[]> {
    if (above.includes(folder)) throw new InputError("the kustomization includes itself", { file: folder });
    const kustomization = readKustomization(folder, this.files);
    if (Object.keys(mapAt(kustomization.value)).every((field) => ONLY_LISTS.test(field))) {
      return this.configs(folder, kustomization.named("resources").items(), [...above, folder]);
    }
    const { code, stdout } = await this.#workspace.build([folder, ...this.#access.flags], { env: IN_COPY });
    if (code !== 0) throw new InputError("kustomize cannot build this folder of configs on its own", place);
    return resourceFields(new Source(place.file, stdout.toString(), "kustomize", place.line));
  }
}
