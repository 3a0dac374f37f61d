import { availableParallelism } from "node:os";

/** As `map`, with one item under way for each core. */
export async function inParallel<Item, Result>(
  items: Item[],
  work: (item: Item) => Promise<Result>,
): Promise<Result[]> {
  const results: Result[] = [];
  const numbered = async ([i, item]: [number, Item]): Promise<[number, Result]> => [i, await work(item)];
  for await (const [i, result] of asFinished([...items.entries()], numbered)) results[i] = result;
  return results;
}

/** Gives each result as soon as it is there, so that the caller need not hold them all. */
export async function* asFinished<Item, Result>(
  items: Item[],
  work: (item: Item) => Promise<Result>,
): AsyncGenerator<Result> {
  const waiting = [...items.entries()].reverse();
  const running = new Map<number, Promise<[number, () => Result]>>();
  function startNext(): void {
    const next = waiting.pop();
    if (!next) return;
    const [i, item] = next;
    // A failure is held back until its turn, so that none goes unhandled.
    const failed = (error: unknown): [number, () => never] => [
      i,
      () => {
        throw error;
      },
    ];
    running.set(
      i,
      work(item).then((result): [number, () => Result] => [i, () => result], failed),
    );
  }
  for (let core = 0; core < availableParallelism(); core++) startNext();
  while (running.size > 0) {
    const [i, result] = await Promise.race(running.values());
    running.delete(i);
    startNext();
    yield result();
  }
}
