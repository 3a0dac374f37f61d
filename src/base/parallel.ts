import { availableParallelism } from "node:os";
import pMap, { pMapIterable } from "p-map";

/** As `map`, with one item under way for each core. */
export function inParallel<Item, Result>(items: Item[], work: (item: Item) => Promise<Result>): Promise<Result[]> {
  return pMap(items, (item) => work(item), { concurrency: availableParallelism() });
}

/** Gives each result as soon as its work is done, so that the caller need not hold all results. */
export function asFinished<Item, Result>(items: Item[], work: (item: Item) => Promise<Result>): AsyncIterable<Result> {
  return pMapIterable(items, (item) => work(item), { concurrency: availableParallelism(), preserveOrder: false });
}
