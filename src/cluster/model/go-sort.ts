/**
 * Reproduces Go's `sort.Sort` for a "less" function that is also true for equal items, as in client-side apply. The
 * order of equal items decides which twin is paired with which, so every swap must be the same as Go's: insertion sort
 * up to 12 items, and pattern-defeating quicksort above that. Go's special pass for runs of equal items is left out,
 * since it never starts under this "less".
 */
const MOST_FOR_INSERTION = 12;
const LONG = 50;

/** The positions from `start` up to, and not including, `end`. */
interface Range {
  start: number;
  end: number;
}

interface Sortable {
  atMost(i: number, j: number): boolean;
  swap(i: number, j: number): void;
}

export function sortAsGo<Item>(items: Item[], keyOf: (item: Item) => string): Item[] {
  const slots = items.map((item) => ({ item, key: keyOf(item) }));
  const list: Sortable = {
    atMost: (i, j) => (slots[i]?.key ?? "") <= (slots[j]?.key ?? ""),
    swap(i, j) {
      const [left, right] = [slots[i], slots[j]];
      if (left && right) [slots[i], slots[j]] = [right, left];
    },
  };
  quicksort(list, { start: 0, end: slots.length }, bitLength(slots.length));
  return slots.map(({ item }) => item);
}

const bitLength = (number: number): number => 32 - Math.clz32(number);
const sizeOf = ({ start, end }: Range): number => end - start;

/** `splitsLeft` is how many lopsided splits it takes before heapsort takes over. */
function quicksort(list: Sortable, range: Range, splitsLeft: number, lopsided = false, moved = false): void {
  const { start, end } = range;
  if (sizeOf(range) <= MOST_FOR_INSERTION) {
    for (let i = start + 1; i < end; i++) sink(list, i, start);
    return;
  }
  if (splitsLeft === 0) {
    heapsort(list, range);
    return;
  }
  if (lopsided) scatter(list, range);
  const { pivot, looksSorted } = choosePivot(list, range);
  if (!lopsided && !moved && looksSorted && finishNearlySorted(list, range)) return;

  const split = partition(list, range, pivot);
  const [low, high] = [
    { start, end: split.middle },
    { start: split.middle + 1, end },
  ];
  const [smaller, larger] = sizeOf(low) <= sizeOf(high) ? [low, high] : [high, low];
  const stillLeft = lopsided ? splitsLeft - 1 : splitsLeft;
  // Go counts the pivot with the upper part.
  const isLopsided = Math.min(sizeOf(low), sizeOf(high) + 1) < sizeOf(range) >> 3;
  quicksort(list, smaller, stillLeft);
  quicksort(list, larger, stillLeft, isLopsided, split.moved);
}

/** Moves the item at `from` towards `floor`, past every item that is equal or greater. */
function sink(list: Sortable, from: number, floor: number): void {
  for (let i = from; i > floor && list.atMost(i, i - 1); i--) list.swap(i, i - 1);
}

/** Breaks up patterns with three swaps. The positions come from an xorshift generator seeded with the range's size. */
function scatter(list: Sortable, range: Range): void {
  const size = sizeOf(range);
  const middle = range.start + (size >> 2) * 2;
  let random = BigInt(size);
  for (const position of [middle - 1, middle, middle + 1]) {
    random = BigInt.asUintN(64, random ^ (random << 13n));
    random ^= random >> 7n;
    random = BigInt.asUintN(64, random ^ (random << 17n));
    list.swap(position, range.start + (Number(BigInt.asUintN(bitLength(size), random)) % size));
  }
}

/**
 * The pivot is the median of three samples. In a long range each sample is itself a median of three. A range that looks
 * descending is reversed.
 */
function choosePivot(list: Sortable, range: Range): { pivot: number; looksSorted: boolean } {
  const { start, end } = range;
  let inversions = 0;
  const ordered = (i: number, j: number): [number, number] => {
    if (!list.atMost(j, i)) return [i, j];
    inversions++;
    return [j, i];
  };
  const median = (first: number, second: number, third: number): number => {
    const [low, high] = ordered(first, second);
    return ordered(low, ordered(high, third)[0])[1];
  };
  const sample = (quarters: number): number => {
    const at = start + (sizeOf(range) >> 2) * quarters;
    return sizeOf(range) < LONG ? at : median(at - 1, at, at + 1);
  };
  const pivot = median(sample(1), sample(2), sample(3));
  const allTwelveInverted = inversions === 12;
  if (!allTwelveInverted) return { pivot, looksSorted: inversions === 0 };
  for (let i = start, j = end - 1; i < j; i++, j--) list.swap(i, j);
  return { pivot: start + end - 1 - pivot, looksSorted: true };
}

/** Whether the range is sorted. In a long range, up to five misplaced items are moved into place first. */
function finishNearlySorted(list: Sortable, range: Range): boolean {
  let at = range.start + 1;
  for (let corrections = 0; corrections < 5; corrections++) {
    while (at < range.end && !list.atMost(at, at - 1)) at++;
    if (at === range.end) return true;
    if (sizeOf(range) < LONG) return false;
    sink(list, at, range.start);
    for (let i = at + 1; i < range.end && list.atMost(i, i - 1); i++) list.swap(i, i - 1);
  }
  return false;
}

function partition(list: Sortable, { start, end }: Range, pivot: number): { middle: number; moved: boolean } {
  list.swap(start, pivot);
  let [low, high, moved] = [start + 1, end - 1, false];
  while (low <= high) {
    if (list.atMost(low, start)) low++;
    else if (!list.atMost(high, start)) high--;
    else {
      list.swap(low++, high--);
      moved = true;
    }
  }
  list.swap(high, start);
  return { middle: high, moved };
}

function heapsort(list: Sortable, range: Range): void {
  const { start } = range;
  const settle = (parent: number, size: number): void => {
    const first = 2 * parent + 1;
    const child = first + 1 < size && list.atMost(start + first, start + first + 1) ? first + 1 : first;
    if (child >= size || !list.atMost(start + parent, start + child)) return;
    list.swap(start + parent, start + child);
    settle(child, size);
  };
  for (let parent = (sizeOf(range) - 1) >> 1; parent >= 0; parent--) settle(parent, sizeOf(range));
  for (let last = sizeOf(range) - 1; last > 0; last--) {
    list.swap(start, start + last);
    settle(0, last);
  }
}
