/** The heart of the Muon optimiser (Jordan et al., 2024): an update that moves every direction about equally far. */
import * as ir from "../ir/index.js";
import type { Shape, Tensor } from "../ir/index.js";

/** Five rounds of s ← as + bs³ + cs⁵ bring singular values from 0.003 to 1 to between 0.68 and 1.2. */
const [A, B, C] = [3.4445, -4.775, 2.0315];
const ROUNDS = 5;
/** Keeps a gradient of zeros finite. */
const EPSILON = 1e-7;
/** A stem, a head or a depthwise filter has too few directions to even out. */
const LEAST_SIDE = 16;
/** The root mean square of a usual AdamW update, so that one rate suits both. */
const ADAM_RMS = 0.2;

/** A weight as a matrix, with a row for each output. */
function sidesOf([rows = 1, ...rest]: Shape): [number, number] {
  return [rows, ir.elementCount(rest)];
}

export function isWideMatrix(shape: Shape): boolean {
  return Math.min(...sidesOf(shape)) >= LEAST_SIDE;
}

export function orthogonalize(direction: Tensor): Tensor {
  const [rows, columns] = sidesOf(direction.shape);
  const turned = (matrix: Tensor) => ir.transpose(matrix, [1, 0]);
  let x = ir.reshape(direction, [rows, columns]);
  x = ir.div(x, ir.add(ir.sqrt(ir.total(ir.mul(x, x))), EPSILON));
  for (let round = 0; round < ROUNDS; round++) {
    // The product on the shorter side is the cheaper one.
    const gram = rows <= columns ? ir.matmul(x, turned(x)) : ir.matmul(turned(x), x);
    const factor = ir.add(ir.mul(gram, B), ir.mul(ir.matmul(gram, gram), C));
    x = ir.add(ir.mul(x, A), rows <= columns ? ir.matmul(factor, x) : ir.matmul(x, factor));
  }
  return ir.reshape(ir.mul(x, ADAM_RMS * Math.sqrt(Math.max(rows, columns))), direction.shape);
}
