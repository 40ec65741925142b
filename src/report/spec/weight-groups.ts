/** Which weights a figure draws as one block, and what it calls them. A name is a path, such as `neck.0.weight`. */
import { groupBy } from "../../base/lists.js";
import { isWithin } from "../../language/elaborate/weights.js";

/** A layer that works on more grids than this, such as a backbone or a pyramid, is drawn part by part. */
const MOST_GRIDS = 2;

/** The weight of a convolution or a matrix product, with the grid that it first gives. */
export interface Weight {
  readonly name: string;
  readonly grid: string;
}

const partBelow = (path: string, name: string) => name.slice(path.length + 1).split(".")[0]!;

/** Each weight's name, with a key that its block's other weights share. `weights` are in order of use. */
export function groupWeights(path: string, weights: readonly Weight[], key = path): [name: string, key: string][] {
  if (new Set(weights.map(({ grid }) => grid)).size <= MOST_GRIDS) return weights.map(({ name }) => [name, key]);
  return [...groupBy(weights, ({ name }) => partBelow(path, name))].flatMap(([part, own]) => {
    const inner = `${path}.${part}`;
    // A long list of layers is drawn as stages: the items that end on one grid.
    return groupWeights(inner, own, /^\d+$/.test(part) ? `${path} ${own.at(-1)!.grid}` : inner);
  });
}

/** The shortest path that holds all of `own` and no other of `all`, or else a range of parts: `body.3–8`. */
export function nameOfGroup(path: string, own: readonly string[], all: readonly string[]): string {
  if (all.every((name) => !isWithin(name, path) || own.includes(name))) return path;
  const parts = [...new Set(own.map((name) => partBelow(path, name)))];
  if (parts.length === 1) return nameOfGroup(`${path}.${parts[0]}`, own, all);
  return `${path}.${parts[0]}–${parts.at(-1)}`;
}
