/** The transform `mosaic`: one window made of four tiles, each a window of its own. */
import type { Random } from "../../base/random.js";
import type { Transform } from "../../language/plan.js";
import type { Size } from "../../vision/size.js";
import type { WindowBox } from "./index.js";

export const TILES = 4;
/** As shares of a side: where the cut may fall. */
const [FIRST_CUT, LAST_CUT] = [0.3, 0.7];

/** Writes tile `index` into C×H×W `into`, and returns its boxes. */
type DrawTile = (index: number, size: Size, into: Float32Array) => WindowBox[];

export const hasMosaic = (transforms: readonly Transform[]) => transforms.some(({ kind }) => kind === "mosaic");

/** Draws the whole window as tile 0, unless a `mosaic` among `transforms` falls on it. */
export function drawTiles(
  transforms: readonly Transform[],
  window: Size,
  random: Random,
  into: Float32Array,
  drawTile: DrawTile,
): WindowBox[] {
  const isCut = transforms.some((transform) => transform.kind === "mosaic" && random.chance(transform.share));
  if (!isCut) return drawTile(0, window, into);

  const halves = (side: number) => {
    const cut = Math.round(side * random.between(FIRST_CUT, LAST_CUT));
    return [[0, cut] as const, [cut, side - cut] as const];
  };
  const [columns, rows] = [halves(window.width), halves(window.height)];
  const planes = into.length / (window.width * window.height);
  const places = rows.flatMap(([top, height]) => columns.map(([left, width]) => ({ left, top, width, height })));
  return places.flatMap(({ left, top, ...size }, index) => {
    const tile = new Float32Array(planes * size.height * size.width);
    const boxes = tile.length > 0 ? drawTile(index, size, tile) : [];
    for (let line = 0; line < planes * size.height; line++) {
      const row = Math.floor(line / size.height) * window.height + top + (line % size.height);
      into.set(tile.subarray(line * size.width, (line + 1) * size.width), row * window.width + left);
    }
    return boxes.map(({ box: [x1, y1, x2, y2], ...rest }) => ({
      ...rest,
      box: [left + x1, top + y1, left + x2, top + y2],
    }));
  });
}
