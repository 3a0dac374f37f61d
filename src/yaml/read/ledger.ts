import { LIMITS } from "./limits.ts";
import { TooManyAliases } from "./yaml.ts";

/**
 * Adds up the bytes that YAML aliases expand to. Ledgers nest: an inline patch reports to the ledger of its file, and a
 * file reports to the ledger of the whole run.
 */
export class AliasLedger {
  bytes = 0;
  /** The bytes counted for each document, so that parsing a document again adds nothing. */
  #entries: Map<string, number> | undefined;
  readonly #limit: number;
  #parent: { ledger: AliasLedger; key: string } | undefined;

  constructor(limit = LIMITS.aliasedBytes) {
    this.#limit = limit;
  }

  /** Makes each later entry count in `ledger` too. `key` must be unique among the ledgers that report to `ledger`. */
  reportTo(ledger: AliasLedger, key: string): void {
    this.#parent = { ledger, key };
  }

  /** Counts the bytes of the document at `key`. Throws if this ledger or a parent ledger passes its limit. */
  enter(key: string, bytes: number): void {
    const more = bytes - (this.#entries?.get(key) ?? 0);
    if (more <= 0) return;
    if (this.bytes + more > this.#limit) throw new TooManyAliases(this.#limit, 0);
    this.#parent?.ledger.enter(`${this.#parent.key} ${key}`, bytes);
    this.#entries = (this.#entries ?? new Map()).set(key, bytes);
    this.bytes += more;
  }
}
