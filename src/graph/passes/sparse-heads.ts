/**
 * Runs a head only at the cells that a sampled loss reads. N is the batch, K the rows sampled, C the
 * channels. At K cells a convolution is a product of their windows with the filter, and so are both of
 * its gradients. If proposals read the whole head, that still runs, but forward only.
 */
import * as ir from "../ir/index.js";
import type { Node, Op, Program, Tensor } from "../ir/index.js";

/**
 * A convolution runs sparsely at no more than this share of its cells. Three sparse products stand in for at
 * least two dense ones, and gathering the windows takes the rest of the gain.
 */
const LARGEST_SHARE = 1 / 3;

const ACTIVATIONS: readonly Op[] = ["relu", "sigmoid", "tanh", "softplus"];

const cellsOf = (map: Tensor) => ir.dim(map, 2) * ir.dim(map, 3);

/** The map behind rows that lie by cell, then by anchor shape. */
function mapBehind(rows: Tensor): Tensor | undefined {
  const turned = rows.op === "reshape" ? rows.inputs[0] : undefined;
  if (turned?.op !== "transpose" || turned.attrs.order.join() !== "0,2,3,1") return undefined;
  const [map] = turned.inputs;
  return ir.dim(map, 0) === ir.dim(rows, 0) && ir.dim(map, 1) % ir.dim(rows, 2) === 0 ? map : undefined;
}

/** Whether the last convolution of `map` is worth running at `count` cells. */
function isSparse(map: Tensor, count: number): boolean {
  if (map.op === "conv") return ir.isPlain(map) && count <= LARGEST_SHARE * cellsOf(map);
  const before = map.op === "bias_add" || ACTIVATIONS.includes(map.op) ? map.inputs[0] : undefined;
  return before !== undefined && isSparse(before, count);
}

/** `values` where they lie from 0 to below `end`, and 0 elsewhere; and which do. */
function within(values: Tensor, end: number): [safe: Tensor, inside: Tensor] {
  const inside = ir.and(ir.atLeast(values, 0), ir.less(values, end));
  return [ir.where(inside, values, 0), inside];
}

/** Reads maps at N×K cells, giving N×K×C. Two heads on one hidden map share its rows, and so its gradients. */
class Reader {
  private readonly rows = new Map<Tensor, Tensor>();

  constructor(private readonly cells: Tensor) {}

  read(map: Tensor): Tensor {
    return ir.remembered(this.rows, map, () => {
      if (!isSparse(map, ir.dim(this.cells, 1))) {
        const [batch, channels] = ir.mapShape(map);
        return ir.gather(ir.reshape(ir.transpose(map, [0, 2, 3, 1]), [batch, cellsOf(map), channels]), this.cells);
      }
      if (map.op === "conv") return this.convolve(map);
      if (map.op === "bias_add") return ir.add(this.read(map.inputs[0]), map.inputs[1]);
      return ir.withOperands(map, [this.read(map.inputs[0] as Tensor)]);
    });
  }

  private convolve({ inputs: [x, filter] }: Node<"conv">): Tensor {
    const [outputs, channels, kernel] = ir.mapShape(filter);
    const matrix = ir.reshape(ir.transpose(filter, [2, 3, 1, 0]), [kernel * kernel * channels, outputs]);
    if (kernel === 1) return ir.matmul(this.read(x), matrix);

    const [[batch, , height, width], count, taps] = [ir.mapShape(x), ir.dim(this.cells, 1), kernel * kernel];
    const moved = (centre: Tensor, place: (tap: number) => number) =>
      ir.add(centre, ir.constant(Int32Array.from({ length: taps }, (_, tap) => place(tap) - ir.paddingOf(kernel))));
    const [tapRow, tapColumn] = [(tap: number) => Math.floor(tap / kernel), (tap: number) => tap % kernel];
    const centres = ir.reshape(this.cells, [batch, count, 1]);
    const centreRow = ir.div(centres, width);
    const centreColumn = ir.sub(centres, ir.mul(centreRow, width));
    const [row, inRows] = within(moved(centreRow, tapRow), height);
    const [column, inColumns] = within(moved(centreColumn, tapColumn), width);

    const neighbours = new Reader(ir.reshape(ir.add(ir.mul(row, width), column), [batch, count * taps])).read(x);
    const onMap = ir.reshape(ir.cast(ir.and(inRows, inColumns), "float32"), [batch, count * taps, 1]);
    return ir.matmul(ir.reshape(ir.mul(neighbours, onMap), [batch, count, taps * channels]), matrix);
  }
}

export function sparseHeads(program: Program): Program {
  const readers = new Map<Tensor, Map<string, Reader>>();

  return ir.rewrite(program, (node) => {
    if (node.op !== "gather") return node;
    const [source, indices] = node.inputs;
    const [batch, count, columns] = [ir.dim(node, 0), ir.dim(node, 1), ir.dim(node, 2)];
    const levels = source.op === "concat" && source.attrs.axis === 1 ? source.inputs : [source];
    const sparseMaps = levels.map(mapBehind).map((map) => (map && isSparse(map, count) ? map : undefined));
    if (!sparseMaps.some(Boolean) || ir.dim(source, 0) !== batch) return node;

    // Shapes are static, so every level is read at all K places, and those of other levels are dropped.
    let end = 0;
    const parts = levels.map((level, index) => {
      const [map, rows] = [sparseMaps[index], ir.dim(level, 1)];
      const start = (end += rows) - rows;
      const [own, isOwn] = within(ir.sub(indices, start), rows);
      const kept = (values: Tensor) => ir.where(ir.reshape(isOwn, [batch, count, 1]), values, 0);
      if (!map) return kept(ir.gather(level, own));

      const perCell = rows / cellsOf(map);
      const cells = ir.div(own, perCell);
      const onIndices = ir.remembered(readers, indices, () => new Map<string, Reader>());
      const reader = ir.remembered(onIndices, `${start} ${rows} ${perCell}`, () => new Reader(cells));
      const firstRows = ir.constant(Int32Array.from({ length: count }, (_, place) => place * perCell));
      const everyShape = ir.reshape(reader.read(map), [batch, count * perCell, columns]);
      return kept(ir.gather(everyShape, ir.add(ir.sub(own, ir.mul(cells, perCell)), firstRows)));
    });
    return parts.reduce((sum, part) => ir.add(sum, part));
  });
}
