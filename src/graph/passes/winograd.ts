/**
 * Wide 3×3 convolutions and their gradients by Winograd's F(4×4, 3×3) (Lavin and Gray, 2016): 36
 * multiplications for each 4×4 tile and pair of channels, instead of 144. The engines' own CPU kernels
 * already run near the processor's limit, so only less arithmetic is faster.
 *
 * T is the tiles of the whole batch, I and O the input and output channels. Tiles and filters each go to
 * 36 frequencies, where the convolution is 36 matrix products.
 */
import * as ir from "../ir/index.js";
import type { ConvNode, Program, Tensor } from "../ir/index.js";

const TILE = 4;
const KERNEL = 3;
const WINDOW = TILE + KERNEL - 1;
const FREQUENCIES = WINDOW ** 2;
/** Where the polynomials are evaluated, beside infinity. These round less than 0, ±1 and ±2 (Barabasz et al., 2020). */
const POINTS = [0, 1, -1, 2, -1 / 2];

// Measured, in multiply-adds of a large convolution: one of the 36 products', and moving one value to or from them.
const PRODUCT_COST = 1.3;
const TILE_VALUE_COST = 110;
/** A deployed filter is transformed once, when the model is loaded, and is then only read. */
const FILTER_VALUE_COST = { trained: 45, deployed: 10 };

type Matrix = readonly (readonly number[])[];

/** WINDOW coefficients, lowest first. */
function polynomialWith(roots: readonly number[]): number[] {
  const one = Array.from({ length: WINDOW }, (_, power) => Number(power === 0));
  return roots.reduce((old, root) => old.map((value, power) => (old[power - 1] ?? 0) - root * value), one);
}

/** WINDOW×`terms`: evaluates a polynomial at each point, times `weight` of it, and at infinity. */
function evaluation(terms: number, weight: (point: number) => number = () => 1): Matrix {
  const powers = [...Array(terms).keys()];
  const atInfinity = powers.map((power) => Number(power === terms - 1));
  return [...POINTS.map((point) => powers.map((power) => point ** power * weight(point))), atInfinity];
}

/** Applies a transform of lines along both sides of a square. */
function alongBothSides(line: Matrix): Tensor {
  const values = line.flatMap((down) => line.flatMap((across) => down.flatMap((a) => across.map((b) => a * b))));
  return ir.constant(values, [FREQUENCIES, values.length / FREQUENCIES]);
}

const othersThan = (point: number) => POINTS.filter((other) => other !== point);
const WINDOW_LINE = [...POINTS.map(othersThan), POINTS].map(polynomialWith);
const TILE_LINE = evaluation(TILE);
const FILTER_LINE = evaluation(KERNEL, (point) => othersThan(point).reduce((part, other) => part / (point - other), 1));

function tilingOf(map: Tensor): { down: number; across: number; count: number } {
  const [batch, , height, width] = ir.mapShape(map);
  const [down, across] = [Math.ceil(height / TILE), Math.ceil(width / TILE)];
  return { down, across, count: batch * down * across };
}

/** 36×T×C, from each tile's square of `side` cells, which is centred on it. */
function mapToFrequencies(map: Tensor, side: number, line: Matrix): Tensor {
  const [[batch, channels, height, width], { down, across, count }] = [ir.mapShape(map), tilingOf(map)];
  const [margin, zeroRow] = [(side - TILE) / 2, batch * height * width];
  const places = new Int32Array(side * side * count).map((_, at) => {
    const [tap, tile] = [Math.floor(at / count), at % count];
    const row = (Math.floor(tile / across) % down) * TILE + Math.floor(tap / side) - margin;
    const column = (tile % across) * TILE + (tap % side) - margin;
    const isOnMap = row >= 0 && row < height && column >= 0 && column < width;
    return isOnMap ? (Math.floor(tile / (down * across)) * height + row) * width + column : zeroRow;
  });
  const cells = ir.reshape(ir.transpose(map, [0, 2, 3, 1]), [1, zeroRow, channels]);
  const zeros = ir.constant(new Float32Array(channels), [1, 1, channels]);
  const rows = places.includes(zeroRow) ? ir.concat([cells, zeros], 1) : cells;
  const squares = ir.reshape(ir.gather(rows, ir.constant(places, [1, places.length])), [side * side, count * channels]);
  return ir.reshape(ir.matmul(alongBothSides(line), squares), [FREQUENCIES, count, channels]);
}

function frequenciesToMap(frequencies: Tensor, like: Tensor): Tensor {
  const [[batch, channels, height, width], { down, across, count }] = [ir.mapShape(like), tilingOf(like)];
  const tiles = ir.matmul(
    ir.turned(alongBothSides(TILE_LINE)),
    ir.reshape(frequencies, [FREQUENCIES, count * channels]),
  );
  const places = new Int32Array(batch * height * width).map((_, cell) => {
    const [image, row, column] = [Math.floor(cell / (height * width)), Math.floor(cell / width) % height, cell % width];
    const tile = (image * down + Math.floor(row / TILE)) * across + Math.floor(column / TILE);
    return ((row % TILE) * TILE + (column % TILE)) * count + tile;
  });
  const cells = ir.gather(
    ir.reshape(tiles, [1, TILE * TILE * count, channels]),
    ir.constant(places, [1, places.length]),
  );
  return ir.transpose(ir.reshape(cells, [batch, height, width, channels]), [0, 3, 1, 2]);
}

/** How the engine stores a filter. The pass reads it as it lies, since transposing it would undo the gain. */
export type FilterLayout = "OIHW" | "HWIO";

/** 36×I×O. */
function filterToFrequencies(filter: Tensor, line: Matrix, layout: FilterLayout): Tensor {
  const [outputs, inputs] = ir.mapShape(filter);
  const transformed = (taps: Tensor, pairs: number[]) =>
    ir.reshape(ir.matmul(alongBothSides(line), taps), [FREQUENCIES, ...pairs]);
  return layout === "HWIO"
    ? transformed(ir.reshape(ir.transpose(filter, [2, 3, 1, 0]), [KERNEL ** 2, inputs * outputs]), [inputs, outputs])
    : ir.turned(transformed(ir.turned(ir.reshape(filter, [outputs * inputs, KERNEL ** 2])), [outputs, inputs]));
}

function filterGradient(windows: Tensor, tiles: Tensor, layout: FilterLayout): Tensor {
  const [inputs, outputs, transform] = [ir.dim(windows, 2), ir.dim(tiles, 2), alongBothSides(FILTER_LINE)];
  const product = (a: Tensor, b: Tensor) => ir.reshape(ir.matmul(ir.turned(a), b), [FREQUENCIES, inputs * outputs]);
  if (layout === "OIHW")
    return ir.reshape(ir.matmul(ir.turned(product(tiles, windows)), transform), [outputs, inputs, KERNEL, KERNEL]);
  const taps = ir.matmul(ir.turned(transform), product(windows, tiles));
  return ir.transpose(ir.reshape(taps, [KERNEL, KERNEL, inputs, outputs]), [3, 2, 0, 1]);
}

/** `node` has a 3×3 filter, and `isPlain`. */
export function byWinograd(node: ConvNode, layout: FilterLayout): Tensor {
  const [map, other] = node.inputs;
  const windows = mapToFrequencies(map, WINDOW, WINDOW_LINE);
  switch (node.op) {
    case "conv":
      return frequenciesToMap(ir.matmul(windows, filterToFrequencies(other, FILTER_LINE, layout)), node);
    case "conv_input_grad": {
      const mirrored = FILTER_LINE.map((row) => row.toReversed());
      return frequenciesToMap(ir.matmul(windows, ir.turned(filterToFrequencies(other, mirrored, layout))), node);
    }
    case "conv_filter_grad":
      return filterGradient(windows, mapToFrequencies(other, TILE, TILE_LINE), layout);
  }
}

function pays(node: ConvNode, filterValueCost: number): boolean {
  const [[outputs, inputs, kernel], [map]] = [ir.mapShape(ir.filterOf(node)), node.inputs];
  if (kernel !== KERNEL || !ir.isPlain(node) || ir.dim(map, 0) === ir.ANY_BATCH) return false;
  const [tiles, pairs] = [tilingOf(map).count, inputs * outputs];
  const cost = tiles * pairs * PRODUCT_COST + tiles * (inputs + outputs) * TILE_VALUE_COST + pairs * filterValueCost;
  return FREQUENCIES * cost < ir.elementCount(map.shape.with(1, 1)) * KERNEL ** 2 * pairs;
}

/** For a CPU. */
export function winograd(program: Program, layout: FilterLayout): Program {
  const cost = FILTER_VALUE_COST[program.weights ? "deployed" : "trained"];
  return ir.rewrite(program, (node) => (ir.isConvolution(node) && pays(node, cost) ? byWinograd(node, layout) : node));
}
