import { InputError, type Place } from "./errors.ts";

export const MIB = 2 ** 20;

/** A little content stands for more than can be checked. docs/limits.md states the limits. */
export class TooLarge extends InputError {
  constructor(problem: string, place?: Place) {
    super(problem, place, "Remove what multiplies the content");
  }
}

/** How much some content may expand to. Spend before or while the content is made, so that a refusal comes early. */
export class Allowance {
  #left: number;
  readonly #problem: string;

  constructor(limit: number, problem: string) {
    this.#left = limit;
    this.#problem = problem;
  }

  /** Throws once the limit is passed, and at every call after that. */
  spend(amount: number): void {
    this.#left -= amount;
    if (this.#left < 0) throw new TooLarge(this.#problem);
  }
}
