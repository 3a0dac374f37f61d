/** The files of a tree, each read once. */
import { existsSync, realpathSync } from "node:fs";
import type { Dialect } from "../manifests/dialect.ts";
import { readSource } from "../manifests/files.ts";
import { Source } from "../manifests/source.ts";

export class Files {
  /** Texts that stand in for files, by real path, so that edits can be tried before they are made. */
  readonly drafts: Map<string, string>;
  readonly #sources = new Map<string, Source>();

  constructor(drafts: Map<string, string> = new Map()) {
    this.drafts = drafts;
  }

  read(path: string, dialect: Dialect = "kustomize"): Source {
    const file = existsSync(path) ? realpathSync(path) : path;
    const key = `${dialect} ${file}`;
    const draft = this.drafts.get(file);
    const source =
      this.#sources.get(key) ?? (draft === undefined ? readSource(file, dialect) : new Source(file, draft, dialect));
    this.#sources.set(key, source);
    return source;
  }
}
