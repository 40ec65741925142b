/**
 * Gradients in forms that ONNX Runtime keeps on a GPU. Its WebGPU provider has no MaxPool that gives indices, no
 * NonZero and no Sign. They take more passes over memory than the CPU's forms.
 */
import * as ir from "../ir/index.js";
import type { Node, Program, Tensor } from "../ir/index.js";

const LOWEST_FLOAT = -3.4e38;

/** Each window's first largest cell takes its gradient. A row holds one cell of every image and channel. */
function poolGradient({ inputs: [x, dy], attrs: { kernel, stride } }: Node<"max_pool_grad">): Tensor {
  const [[batch, channels, height, width], [, , down, across]] = [ir.mapShape(x), ir.mapShape(dy)];
  const [taps, windows, cells, planes] = [kernel * kernel, down * across, height * width, batch * channels];
  const rowsOf = (map: Tensor, count: number) =>
    ir.reshape(ir.turned(ir.reshape(map, [planes, count])), [1, count, planes]);
  const margin = ir.paddingOf(kernel);
  const places = new Int32Array(taps * windows).map((_, at) => {
    const [tap, window] = [Math.floor(at / windows), at % windows];
    const row = Math.floor(window / across) * stride + Math.floor(tap / kernel) - margin;
    const column = (window % across) * stride + (tap % kernel) - margin;
    return row >= 0 && row < height && column >= 0 && column < width ? row * width + column : cells;
  });
  const indices = ir.constant(places, [1, places.length]);
  const padding = ir.constant(new Float32Array(planes).fill(LOWEST_FLOAT), [1, 1, planes]);

  const seen = ir.reshape(ir.gather(ir.concat([rowsOf(x, cells), padding], 1), indices), [taps, windows, planes]);
  const countdown = ir.constant(
    Array.from({ length: taps }, (_, tap) => taps - tap),
    [taps, 1, 1],
  );
  const ranks = ir.where(ir.equal(seen, ir.reduceMax(seen, [0])), countdown, 0);
  const shares = ir.where(ir.equal(ranks, ir.reduceMax(ranks, [0])), rowsOf(dy, windows), 0);
  const sums = ir.scatterAdd(ir.reshape(shares, [1, taps * windows, planes]), indices, cells + 1);
  return ir.reshape(ir.turned(ir.reshape(ir.slice(sums, 1, 0, cells), [cells, planes])), x.shape);
}

/** One tap at a time, since all at once would hold each channel of each. */
function scatteredTaps({ inputs: [values, indices, weights], attrs: { rows } }: Node<"scatter_mix">): Tensor {
  const each = Array.from({ length: ir.dim(indices, 2) }, (_, tap) => {
    const cells = ir.reshape(ir.slice(indices, 2, tap, 1), indices.shape.slice(0, 2));
    return ir.scatterAdd(ir.mul(values, ir.slice(weights, 2, tap, 1)), cells, rows);
  });
  return each.reduce((sum, part) => ir.add(sum, part));
}

export function gpuGradients(program: Program): Program {
  return ir.rewrite(program, (node) => {
    if (node.op === "sign")
      return ir.where(ir.less(node.inputs[0], 0), -1, ir.cast(ir.greater(node.inputs[0], 0), "float32"));
    return node.op === "max_pool_grad" ? poolGradient(node) : node.op === "scatter_mix" ? scatteredTaps(node) : node;
  });
}
