/** Finds the boxes near a place without looking at the rest. */
import { groupBy } from "../../base/lists.js";
import { centreOf, isCentredIn, type Box } from "../box.js";

/** In pixels: about how far a tiny target is sought from one frame to the next. */
const CELL = 32;

const cellOf = (position: number) => Math.floor(position / CELL);
/** Cells that lie 2 million pixels apart share a key, which only costs a test. */
const keyOf = (column: number, row: number) => row * 2 ** 16 + column;

export class Grid<T extends { readonly box: Box }> {
  private readonly cells: Map<number, T[]>;

  constructor(private readonly items: readonly T[]) {
    this.cells = groupBy(items, ({ box }) => {
      const [x, y] = centreOf(box);
      return keyOf(cellOf(x), cellOf(y));
    });
  }

  centredIn(region: Box): T[] {
    const [left, top, right, bottom] = [cellOf(region[0]), cellOf(region[1]), cellOf(region[2]), cellOf(region[3])];
    const isInside = ({ box }: T) => isCentredIn(box, region);
    if ((right - left + 1) * (bottom - top + 1) > this.items.length) return this.items.filter(isInside);
    const found: T[] = [];
    for (let row = top; row <= bottom; row++) {
      for (let column = left; column <= right; column++) found.push(...(this.cells.get(keyOf(column, row)) ?? []));
    }
    return found.filter(isInside);
  }
}
