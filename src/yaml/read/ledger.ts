import { LIMITS } from "./limits.ts";
import { TooManyAliases } from "./yaml.ts";

/** Adds up what YAML aliases expand to: in an inline text, in the file that holds it, and in all files of a run. */
export class AliasLedger {
  bytes = 0;
  /** By a document's place, so that a second parse adds nothing. */
  #entries: Map<string, number> | undefined;
  readonly #limit: number;
  #above: { ledger: AliasLedger; key: string } | undefined;

  constructor(limit = LIMITS.aliasedBytes) {
    this.#limit = limit;
  }

  /** From now on each entry counts in `ledger` too. `key` tells this ledger from the others there. */
  reportTo(ledger: AliasLedger, key: string): void {
    this.#above = { ledger, key };
  }

  /** Throws if the document at `key` takes this ledger, or one above it, past its limit. */
  enter(key: string, bytes: number): void {
    const more = bytes - (this.#entries?.get(key) ?? 0);
    if (more <= 0) return;
    if (this.bytes + more > this.#limit) throw new TooManyAliases(this.#limit, 0);
    this.#above?.ledger.enter(`${this.#above.key} ${key}`, bytes);
    this.#entries = (this.#entries ?? new Map()).set(key, bytes);
    this.bytes += more;
  }
}
