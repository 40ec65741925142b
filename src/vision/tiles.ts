/** Cuts a frame into overlapping tiles, and merges what they show. Every box is corners in the frame's pixels. */
import { clipBox, clipTo, iouOf, isCentredIn, type Box } from "./box.js";
import type { Detection } from "./model.js";
import type { Size } from "./size.js";

/** Neighbours share at least this many pixels, or half a tile. A target no larger is whole in some tile. */
const OVERLAP = 64;
/** How far two tiles may disagree on a target's position, as a share of the overlap. */
const SLACK = 1 / 8;
/** Pixels added all round before boxes are compared: two of 2 px, one apart both ways, have an IoU of only 0.14. */
const MARGIN = 1;
/** With the margin, those two boxes have 0.39. */
const SAME_TARGET_IOU = 0.3;

export interface Tile {
  /** The model's input. It reaches past a frame that is smaller. */
  readonly window: Box;
  /** The tile answers for boxes centred here: where its own centre is the nearest, give or take the slack. */
  readonly owned: Box;
  /** A box that reaches out of this meets an edge inside the frame, and may be only part of its target. */
  readonly clear: Box;
}

type Interval = readonly [number, number];

function tileAxis(length: number, side: number): Record<keyof Tile, Interval>[] {
  const overlap = Math.min(OVERLAP, Math.floor(side / 2));
  const slack = overlap * SLACK;
  const steps = Math.max(0, Math.ceil((length - side) / (side - overlap)));
  const start = (index: number) => (index === 0 ? 0 : Math.round((index * (length - side)) / steps));
  const seamAfter = (index: number) => (start(index) + start(index + 1) + side) / 2;
  return Array.from({ length: steps + 1 }, (_, index) => {
    const [first, last] = [index === 0, index === steps];
    const [low, high] = [start(index), start(index) + side];
    return {
      window: [low, high],
      owned: [first ? -Infinity : seamAfter(index - 1) - slack, last ? length : seamAfter(index) + slack],
      clear: [first ? -Infinity : low + slack, last ? Infinity : high - slack],
    };
  });
}

/** The least side with which as few tiles cover `length` as do with `longest`. */
export function sideFor(length: number, longest: number): number {
  const count = tileAxis(length, longest).length;
  return Math.ceil((length + (count - 1) * OVERLAP) / count);
}

/** The fewest evenly spread tiles that cover `frame`, row by row. */
export function planTiles(frame: Size, tile: Size): Tile[] {
  const columns = tileAxis(frame.width, tile.width);
  return tileAxis(frame.height, tile.height).flatMap((row) =>
    columns.map((column) => {
      const region = (name: keyof Tile): Box => [column[name][0], row[name][0], column[name][1], row[name][1]];
      return { window: region("window"), owned: region("owned"), clear: region("clear") };
    }),
  );
}

const meet = (a: Box, b: Box) => a[0] < b[2] && b[0] < a[2] && a[1] < b[3] && b[1] < a[3];
const inside = (a: Box, b: Box) => a[0] >= b[0] && a[1] >= b[1] && a[2] <= b[2] && a[3] <= b[3];
const grow = (box: Box): Box => [box[0] - MARGIN, box[1] - MARGIN, box[2] + MARGIN, box[3] + MARGIN];

function enclose(a: Box, b: Box): Box {
  return [Math.min(a[0], b[0]), Math.min(a[1], b[1]), Math.max(a[2], b[2]), Math.max(a[3], b[3])];
}

interface Sighting extends Detection {
  readonly tile: Tile;
}

/** Compares only the pixels that both tiles saw, so that a part agrees with its whole. */
function showSameTarget(a: Sighting, b: Sighting, iou: number): boolean {
  if (a.label !== b.label || !meet(a.box, b.box)) return false;
  return iouOf(grow(clipTo(a.box, b.tile.window)), grow(clipTo(b.box, a.tile.window))) > iou;
}

interface Target {
  readonly best: Sighting;
  /** For a box that a tile's edge cut off: the best box that each other tile has for it. */
  readonly rest: Map<Tile, Box>;
}

/**
 * One list, best first and clipped to the frame, from one list for each tile.
 *
 * Ownership drops the small parts at a tile's edge, however high they score. What is left twice, near a
 * seam, is suppressed across tiles; within a tile the model's own NMS has the last word.
 */
export function mergeTiles(
  frame: Size,
  tiles: readonly Tile[],
  found: readonly (readonly Detection[])[],
  nmsIou: number,
): Detection[] {
  const sightings = tiles
    .flatMap((tile, index) => found[index]!.map(({ box, score, label }) => ({ box, score, label, tile })))
    .filter(({ box, tile }) => isCentredIn(box, tile.owned))
    .sort((a, b) => b.score - a.score);

  const iou = Math.min(nmsIou, SAME_TARGET_IOU);
  const neighbours = new Map(
    tiles.map((tile) => [tile, tiles.filter((other) => other !== tile && meet(other.window, tile.window))]),
  );
  const targetsNear = new Map(tiles.map((tile): [Tile, Target[]] => [tile, []]));
  const targets: Target[] = [];
  for (const sighting of sightings) {
    const known = targetsNear.get(sighting.tile)!.find(({ best }) => showSameTarget(best, sighting, iou));
    if (known === undefined) {
      const target: Target = { best: sighting, rest: new Map() };
      targets.push(target);
      for (const tile of neighbours.get(sighting.tile)!) {
        if (meet(sighting.box, tile.window)) targetsNear.get(tile)!.push(target);
      }
    } else if (!inside(known.best.box, known.best.tile.clear) && !known.rest.has(sighting.tile)) {
      known.rest.set(sighting.tile, sighting.box);
    }
  }
  return targets.map(({ best: { box, score, label }, rest }) => ({
    box: clipBox([...rest.values()].reduce(enclose, box), frame),
    score,
    label,
  }));
}
