/** Limits how far YAML aliases and repeated uses of files may make a tree grow beyond the size of its files. */

import { statSync } from "node:fs";
import { Allowance, MIB } from "../../base/allowance.ts";
import { systemPath } from "../../base/paths.ts";
import { aliasedBytesOf, aliasedBytesOfValues } from "../../yaml/read/aliased.ts";
import type { Files } from "../../yaml/read/files.ts";
import type { Source } from "../../yaml/read/source.ts";

const MOST_BYTES = 16 * MIB;
/** kustomize's time grows with the square of the number of resources. */
const MOST_DOCUMENTS = 3000;

/** The loader must count each use of a file or of inline text here, before it loads what that text names. */
export class Growth {
  /** The size of the tree's files, each counted once. */
  writtenBytes = 0;
  readonly #files: Files;
  readonly #isBounded: boolean;
  readonly #used = new Set<string>();
  readonly #bytes = new Allowance(
    MOST_BYTES,
    `YAML aliases and repeated uses of files add more than ${MOST_BYTES / MIB} MiB to this kustomization`,
  );
  readonly #documents = new Allowance(
    MOST_DOCUMENTS,
    `repeated uses of files add more than ${MOST_DOCUMENTS} resources and patches to this kustomization`,
  );

  constructor(files: Files, isBounded: boolean) {
    this.#files = files;
    this.#isBounded = isBounded;
  }

  /** For text that kustomize parses as YAML. */
  countYaml(read: () => Source): void {
    if (!this.#isBounded) return;
    const source = read();
    this.#bytes.spend(aliasedBytesOf(source));
    // Inline text is a part of the file that holds it.
    if (source.isInline || !this.#countUse(source.file, source.text.length)) return;
    this.#documents.spend(source.documents.reduce((sum, { items }) => sum + (items?.spans.length ?? 1), 0));
  }

  /** For a file of a chart's values. */
  countValues(path: string): void {
    if (this.#isBounded) this.#bytes.spend(aliasedBytesOfValues(() => this.#files.read(path, "kubectl")));
  }

  /** For a file that may hold anything, such as the input of a generator. */
  countFile(path: string): void {
    if (this.#isBounded) this.#countUse(path, statSync(systemPath(this.#files.onDisk(path))).size);
  }

  /** Returns whether the file was used before. */
  #countUse(path: string, bytes: number): boolean {
    const isRepeated = this.#used.has(path);
    this.#used.add(path);
    if (isRepeated) this.#bytes.spend(bytes);
    else this.writtenBytes += bytes;
    return isRepeated;
  }
}
