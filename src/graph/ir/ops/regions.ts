/**
 * RoIAlign over a pyramid of maps. N is the batch, R the boxes, C the channels, S the cells of all
 * maps together, K the bins of all boxes, T the cells that one bin reads.
 *
 * A bin is a weighted sum of a few cells, so the whole is a sparse matrix times the S×C cells, and
 * its gradient is that matrix transposed. The two `mix` operators are those products.
 */
import {
  dim,
  ensure,
  mapShape,
  nodeMaker,
  sameShape,
  type Node,
  type Rules,
  type Signature,
  type Tensor,
} from "../tensor.js";
import { abs, add, and, atLeast, atMost, cast, minimum, mul, relu, stopGradient, sub, where } from "./elementwise.js";
import { concat, reshape, slice, transpose } from "./layout.js";
import { gather } from "./selection.js";
import { constant } from "./sources.js";

export interface RoiGrid {
  /** In bins. */
  width: number;
  height: number;
  /** Points along each side of a bin. */
  samples: number;
  /** Of each map, in the boxes' pixels. */
  strides: readonly number[];
}

export interface RegionSignatures {
  /** N×R×4 boxes, the N×R×1 number of each box's map, then the maps. */
  roi_align: Signature<"three or more", RoiGrid>;
  /** N×S×C rows, then N×K×T indices and weights, give N×K×C. */
  gather_mix: Signature<3>;
  /** N×K×C values, then the same indices and weights, give N×`rows`×C. */
  scatter_mix: Signature<3, { rows: number }>;
}

function ensureTaps(x: Tensor, indices: Tensor, weights: Tensor): void {
  const fits = x.shape.length === 3 && indices.dtype === "int32" && sameShape(indices.shape, weights.shape);
  ensure(fits && indices.shape.length === 3 && dim(x, 0) === dim(indices, 0), "cannot mix", x, indices, weights);
}

const cellsOf = (map: Tensor) => dim(map, 2) * dim(map, 3);

/** The number of each map's first cell, then S. */
function firstCells(maps: readonly Tensor[]): number[] {
  return maps.reduce((firsts, map) => [...firsts, (firsts.at(-1) ?? 0) + cellsOf(map)], [0]);
}

/** Which cells each bin reads, and how much of each: two neighbours along each axis, for each point. */
function tapsOf({ inputs: [boxes, level, ...maps], attrs }: Node<"roi_align">): [indices: Tensor, weights: Tensor] {
  const { width, height, samples, strides } = attrs;
  const [batch, count, perAxis] = [dim(boxes, 0), dim(boxes, 1), 2 * samples];
  const taps = perAxis * perAxis;
  const mapOfBox = cast(reshape(level, [batch, count]), "int32");
  const ofOwnMap = (values: readonly number[] | Int32Array) => gather(constant(values, [1, maps.length, 1]), mapOfBox);
  const scale = ofOwnMap(strides.map((stride) => 1 / stride));

  const along = (axis: "x" | "y") => {
    const [corner, bins] = axis === "x" ? [0, width] : [1, height];
    const size = ofOwnMap(maps.map((map) => dim(map, 3 - corner)));
    const pick = (index: number, columns: number) => (axis === "x" ? index % columns : Math.floor(index / columns));
    const eachTap = (value: (bin: number, tap: number) => number) =>
      constant(
        Array.from({ length: height * width * taps }, (_, at) =>
          value(pick(Math.floor(at / taps), width), pick(at % taps, perAxis)),
        ),
      );
    const share = eachTap((bin, tap) => (bin + (Math.floor(tap / 2) + 0.5) / samples) / bins);
    const isFarther = eachTap((_, tap) => tap % 2);

    const edge = (column: number) => sub(mul(slice(boxes, 2, column, 1), scale), 0.5);
    const point = add(edge(corner), mul(share, sub(edge(corner + 2), edge(corner))));
    // A point within one cell of the map takes its border; one beyond that reads 0.
    const inReach = and(atLeast(point, -1), atMost(point, size));
    const clamped = minimum(relu(point), sub(size, 1));
    const nearer = cast(cast(clamped, "int32"), "float32");
    return {
      size: cast(size, "int32"),
      cell: cast(minimum(relu(add(nearer, isFarther)), sub(size, 1)), "int32"),
      weight: where(inReach, abs(sub(sub(1, isFarther), sub(clamped, nearer))), 0),
    };
  };
  const [x, y] = [along("x"), along("y")];
  const indices = add(add(mul(y.cell, x.size), x.cell), ofOwnMap(Int32Array.from(firstCells(maps).slice(0, -1))));
  const shape = [batch, count * height * width, taps];
  return [reshape(indices, shape), reshape(mul(mul(x.weight, y.weight), 1 / samples ** 2), shape)];
}

export const regionRules: Rules<keyof RegionSignatures> = {
  roi_align: {
    type([boxes, level, ...maps], { width, height, strides }) {
      const [batch, channels] = mapShape(maps[0]);
      const count = dim(boxes, 1);
      const fits = sameShape(boxes.shape, [batch, count, 4]) && sameShape(level.shape, [batch, count, 1]);
      const alike = maps.every((map) => sameShape(mapShape(map).slice(0, 2), [batch, channels]));
      ensure(fits && alike && strides.length === maps.length, "cannot align", boxes, level, ...maps);
      return { dtype: "float32", shape: [batch, count, channels * height * width] };
    },
    gradient(dy, node) {
      const [, , ...maps] = node.inputs;
      const [[batch, channels], firsts] = [mapShape(maps[0]), firstCells(maps)];
      const [count, bins] = [dim(dy, 1), dim(dy, 2) / channels];
      const byBin = transpose(reshape(dy, [batch, count, channels, bins]), [0, 1, 3, 2]);
      const cells = make("scatter_mix", [reshape(byBin, [batch, count * bins, channels]), ...tapsOf(node)], {
        rows: firsts.at(-1) ?? 0,
      });
      const gradients = maps.map((map, index) => {
        const own = slice(cells, 1, firsts[index] ?? 0, cellsOf(map));
        return transpose(reshape(own, [batch, dim(map, 2), dim(map, 3), channels]), [0, 3, 1, 2]);
      });
      return [undefined, undefined, ...gradients];
    },
  },
  gather_mix: {
    type([x, indices, weights]) {
      ensureTaps(x, indices, weights);
      return { dtype: x.dtype, shape: indices.shape.with(2, dim(x, 2)) };
    },
    gradient: (dy, { inputs: [x, ...taps] }) => [make("scatter_mix", [dy, ...taps], { rows: dim(x, 1) })],
  },
  scatter_mix: {
    type([values, indices, weights], { rows }) {
      ensureTaps(values, indices, weights);
      return { dtype: "float32", shape: values.shape.with(1, rows) };
    },
    gradient: "backward",
  },
};

const make = nodeMaker(regionRules);

/**
 * N×R×(C·height·width): each box's bins from its own map, channel by channel. Cell centres lie at
 * half-pixels, as with torchvision's `aligned=True`. The boxes take no gradient.
 */
export function roiAlign(maps: readonly [Tensor, ...Tensor[]], boxes: Tensor, level: Tensor, grid: RoiGrid): Tensor {
  return make("roi_align", [stopGradient(boxes), stopGradient(level), ...maps], grid);
}

/** The same values by `gather_mix`, which is what the back ends emit. */
export function roiAlignByMixing(node: Node<"roi_align">): Tensor {
  const [, , ...maps] = node.inputs;
  const [batch, channels] = mapShape(maps[0]);
  const cells = maps.map((map) => reshape(transpose(map, [0, 2, 3, 1]), [batch, cellsOf(map), channels]));
  const bins = make("gather_mix", [concat(cells, 1), ...tapsOf(node)], {});
  const byBox = reshape(bins, [batch, dim(node, 1), dim(node, 2) / channels, channels]);
  return reshape(transpose(byBox, [0, 1, 3, 2]), node.shape);
}
