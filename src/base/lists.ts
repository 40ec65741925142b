/** `Map.groupBy`, which Node 20 lacks. */
export function groupBy<T, K>(items: Iterable<T>, keyOf: (item: T) => K): Map<K, T[]> {
  const groups = new Map<K, T[]>();
  for (const item of items) {
    const key = keyOf(item);
    const group = groups.get(key);
    if (group) group.push(item);
    else groups.set(key, [item]);
  }
  return groups;
}

/** `Array.fromAsync`, which it lacks too. */
export async function gathered<T>(items: AsyncIterable<T>): Promise<T[]> {
  const all: T[] = [];
  for await (const item of items) all.push(item);
  return all;
}

/** The results of `start` in order. While one is awaited, `count` later ones are under way. */
export async function* ahead<T, Result>(
  items: AsyncIterable<T> | Iterable<T>,
  count: number,
  start: (item: T) => Promise<Result>,
): AsyncGenerator<Result> {
  const started: Promise<Result>[] = [];
  for await (const item of items) {
    started.push(start(item));
    // A failure is thrown when its turn comes; until then it must not count as unhandled.
    started[started.length - 1]!.catch(() => {});
    if (started.length > count) yield await started.shift()!;
  }
  for (const result of started) yield await result;
}

/** At most `count` items, at even steps. */
export function spread<T>(items: readonly T[], count: number): T[] {
  const stride = Math.ceil(items.length / count);
  return items.filter((_, index) => index % stride === 0);
}

/** From each number to the next. */
export function stepsBetween(numbers: readonly number[]): number[] {
  return numbers.slice(1).map((number, index) => number - numbers[index]!);
}

export function counted(count: number, noun: string, plural = `${noun}s`): string {
  return `${count} ${count === 1 ? noun : plural}`;
}

/** The first few, for a message. */
export function firstFew(items: readonly string[]): string {
  return items.slice(0, 3).join(", ") + (items.length > 3 ? ` and ${items.length - 3} more` : "");
}

export function sumOf<T>(items: readonly T[], valueOf: (item: T, index: number) => number): number {
  return items.reduce((total, item, index) => total + valueOf(item, index), 0);
}

export const sum = (values: readonly number[]) => sumOf(values, (value) => value);
export const share = (part: number, whole: number) => (whole === 0 ? null : part / whole);
export const mean = (values: readonly number[]) => share(sum(values), values.length);
export const clamp = (value: number, low: number, high: number) => Math.min(high, Math.max(low, value));

/** The first item at which the weights so far pass `part` of them all. */
export function atWeight<T extends { weight: number }>(items: readonly T[], part: number): T | undefined {
  let left = part * sumOf(items, ({ weight }) => weight);
  return items.find(({ weight }) => (left -= weight) < 0) ?? items.at(-1);
}

export function median(values: readonly number[]): number | null {
  const sorted = [...values].sort((a, b) => a - b);
  const middle = (sorted.length - 1) / 2;
  return sorted.length === 0 ? null : (sorted[Math.floor(middle)]! + sorted[Math.ceil(middle)]!) / 2;
}

/** One of `sorted`, which ascends and is not empty. */
export function quantile(sorted: ArrayLike<number>, share: number): number {
  return sorted[Math.floor(share * (sorted.length - 1))]!;
}
