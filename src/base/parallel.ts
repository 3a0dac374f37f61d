import { availableParallelism } from "node:os";
import pMap, { pMapIterable } from "p-map";

/** Maps over the items, working on one item for each CPU core at a time. The results keep the items' order. */
export function inParallel<Item, Result>(items: Item[], work: (item: Item) => Promise<Result>): Promise<Result[]> {
  return pMap(items, (item) => work(item), { concurrency: availableParallelism() });
}

/** Like `inParallel`, but yields each result as soon as it is ready, so the caller need not hold all the results. */
export function asFinished<Item, Result>(items: Item[], work: (item: Item) => Promise<Result>): AsyncIterable<Result> {
  return pMapIterable(items, (item) => work(item), { concurrency: availableParallelism(), preserveOrder: false });
}
