/** What a sweep compares: each spec at each point of the grid. */
import { parse } from "node:path";
import { UsageError } from "../../base/errors.js";

const MOST_VARIANTS = 256;

export interface Variant {
  /** Says what sets it apart from the others. */
  readonly name: string;
  readonly spec: string;
  /** Overrides, each as `path=value`. */
  readonly set: readonly string[];
}

/** Splits at the commas outside brackets and quotes, which no single value has. */
function valuesIn(text: string): string[] {
  const values = [""];
  let depth = 0;
  for (const piece of text.match(/"[^"]*"|[^]/g) ?? []) {
    depth += Number(/^[([{]/.test(piece)) - Number(/^[)\]}]/.test(piece));
    values.push(piece === "," && depth === 0 ? "" : values.pop() + piece);
  }
  return values.map((value) => value.trim());
}

/** Each path's overrides, in the order given. */
function axesOf(set: readonly string[]): string[][] {
  const axes = new Map<string, string[]>();
  for (const item of set) {
    const [, path, values] = /^\s*([^=]*?)\s*=(.*)$/s.exec(item) ?? [];
    if (!path || !values)
      throw new UsageError(`--set takes path=value, but got "${item}"`, "for example: --set train.batch=4,8");
    axes.set(path, [...(axes.get(path) ?? []), ...valuesIn(values).map((value) => `${path}=${value}`)]);
  }
  return [...axes.values()];
}

/** A path with several values, after commas or in several items of `set`, is an axis of the grid. */
export function listVariants(specs: readonly string[], set: readonly string[]): Variant[] {
  const axes = axesOf(set);
  const count = axes.reduce((product, axis) => product * axis.length, specs.length);
  if (count < 1 || count > MOST_VARIANTS)
    throw new UsageError(`a sweep takes 1 to ${MOST_VARIANTS} variants, and this one has ${count}`);

  const points = axes.reduce<string[][]>(
    (earlier, axis) => earlier.flatMap((point) => axis.map((item) => [...point, item])),
    [[]],
  );
  const stemsDiffer = new Set(specs.map((spec) => parse(spec).name)).size === specs.length;
  return specs.flatMap((spec) =>
    points.map((point) => {
      const varied = point.filter((_, axis) => axes[axis]!.length > 1);
      return { name: [stemsDiffer ? parse(spec).name : spec, ...varied].join(" "), spec, set: point };
    }),
  );
}
