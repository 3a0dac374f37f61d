import { InputError, type Place } from "./errors.ts";

export const MIB = 2 ** 20;

/** A small input expands to more than portmend can check, as nested YAML aliases do. docs/limits.md has the limits. */
export class TooLarge extends InputError {
  constructor(problem: string, place?: Place) {
    super(problem, place, "Remove the YAML aliases, patches or templates that multiply the content");
  }
}

/**
 * A limit on how far the input may expand. Call `spend` before or while the content is generated, so that too large an
 * input is refused early.
 */
export class Allowance {
  #left: number;
  readonly #problem: string;

  constructor(limit: number, problem: string) {
    this.#left = limit;
    this.#problem = problem;
  }

  /** Throws `TooLarge` once the total passes the limit, and at every call after that. */
  spend(amount: number): void {
    this.#left -= amount;
    if (this.#left < 0) throw new TooLarge(this.#problem);
  }
}
