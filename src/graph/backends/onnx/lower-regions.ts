/**
 * RoIAlign and its gradient as dense products. ONNX Runtime's own RoiAlign reads one channel at a time, and
 * its only scatter that is safe on threads moves one value at a time. src/graph/ir/ops/regions.ts has the dimensions' letters.
 */
import * as ir from "../../ir/index.js";
import type { Lowerings, RegionOp } from "../lowering.js";
import type { OnnxGraph } from "./graph.js";

/** How many gathered values are held at once, for each image: few enough to stay in the processor's cache. */
const VALUES_A_PIECE = 2 ** 21;
/** The gradient is computed for this many cells at once, unless that would take more than `MOST_PIECES`. */
const CELLS_A_PIECE = 256;
const MOST_PIECES = 128;

/** Starts and lengths. */
function piecesOf(count: number, preferred: number): { size: number; pieces: [number, number][] } {
  const size = Math.min(count, Math.max(Math.ceil(preferred), Math.ceil(count / MOST_PIECES)));
  const pieces = Array.from({ length: Math.ceil(count / size) }, (_, piece): [number, number] => [
    piece * size,
    Math.min(size, count - piece * size),
  ]);
  return { size, pieces };
}

export const regionLowerings: Lowerings<Exclude<RegionOp, "roi_align">, OnnxGraph, string> = {
  gather_mix(graph, [x, indices, weights], { shape, inputs }) {
    const [batch, bins, taps] = [ir.dim(inputs[1], 0), ir.dim(inputs[1], 1), ir.dim(inputs[1], 2)];
    const places = graph.reshape(indices, [batch, bins, taps, 1]);
    const shares = graph.reshape(weights, [batch, bins, 1, taps]);
    const mixed = piecesOf(bins, VALUES_A_PIECE / (taps * ir.dim(inputs[0], 2))).pieces.map((piece) => {
      const rows = graph.emit("GatherND", [x, graph.cast(graph.slice(places, 1, ...piece), "int64")], {
        batch_dims: 1,
      });
      return graph.emit("MatMul", [graph.slice(shares, 1, ...piece), rows]);
    });
    return graph.reshape(graph.emit("Concat", mixed, { axis: 1 }), shape);
  },

  // A bin touches few pieces of the cells. Each piece takes the bins that touch it, with their weights as a dense matrix.
  scatter_mix(graph, [values, indices, weights], { shape, inputs, attrs }) {
    const [batch, bins, taps] = [ir.dim(inputs[1], 0), ir.dim(inputs[1], 1), ir.dim(inputs[1], 2)];
    const { size, pieces } = piecesOf(attrs.rows, CELLS_A_PIECE);
    const int = (value: number) => graph.constant(Int32Array.of(value), []);

    const ofImages = Array.from({ length: batch }, (_, image) => {
      const own = (whole: string) => graph.reshape(graph.slice(whole, 0, image, 1), [bins, -1]);
      const [rows, cells, shares] = [own(values), own(indices), own(weights)];
      const pieceOfTap = graph.emit("Div", [cells, int(size)]);
      const cellInPiece = graph.emit("Sub", [cells, graph.emit("Mul", [pieceOfTap, int(size)])]);
      // Every piece takes the first bin too, since some providers fail on an empty tensor.
      const firstBin = graph.emit("Pad", [
        graph.constant(new Float32Array(pieces.length).fill(1), [1, pieces.length]),
        graph.ints([0, 0, bins - 1, 0]),
      ]);
      const ones = graph.emit("Expand", [graph.float(1), graph.ints([bins, taps])]);
      const touches = graph.transpose(graph.scatterAdd(firstBin, 1, pieceOfTap, ones), [1, 0]);

      return pieces.map(([, length], piece) => {
        const touching = graph.reshape(
          graph.emit("NonZero", [graph.reshape(graph.slice(touches, 0, piece, 1), [-1])]),
          [-1],
        );
        const taken = (perBin: string) => graph.emit("Gather", [perBin, touching]);
        const isInside = graph.cast(graph.emit("Equal", [taken(pieceOfTap), int(piece)]), "float32");
        const matrixShape = graph.emit("Concat", [graph.emit("Shape", [touching]), graph.ints([size])], { axis: 0 });
        const zeros = graph.emit("ConstantOfShape", [matrixShape]);
        const matrix = graph.scatterAdd(zeros, 1, taken(cellInPiece), graph.emit("Mul", [taken(shares), isInside]));
        const sums = graph.emit("Gemm", [matrix, taken(rows)], { transA: 1 });
        return length === size ? sums : graph.slice(sums, 0, 0, length);
      });
    });
    return graph.reshape(graph.emit("Concat", ofImages.flat(), { axis: 0 }), shape);
  },
};
