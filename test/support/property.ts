import fc from "fast-check";
import { count, SEED } from "./run.ts";

/** A seeded source of choices, for generators whose later choices depend on earlier ones. */
export function dice(seed) {
  let state = seed >>> 0;
  const next = () => {
    state = (Math.imul(state ^ (state >>> 15), 1664525) + 1013904223) >>> 0;
    return (state >>> 8) / 2 ** 24;
  };
  next();
  const below = (n) => Math.floor(next() * n);
  return { below, chance: (p) => next() < p, pick: (items) => items[below(items.length)] };
}

export function holds(property, runs = 500) {
  const seeds = fc.noBias(fc.integer({ min: 0, max: 2 ** 31 - 1 }));
  const check = fc.asyncProperty(seeds, async (seed) => void (await property(dice(seed))));
  return fc.assert(check, { seed: SEED, numRuns: count(runs), endOnFailure: true });
}
