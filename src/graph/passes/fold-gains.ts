/** Moves a fixed, positive gain for each channel into the filter that gives the map, or that reads it. */
import * as ir from "../ir/index.js";
import type { Program, Tensor } from "../ir/index.js";

/** The map that `node` multiplies, and its gains: 1×C×1×1. */
function gainedIn(node: Tensor): readonly [map: Tensor, gains: Tensor] | undefined {
  if (node.op !== "mul" || node.shape.length !== 4) return undefined;
  const gains = node.inputs[1];
  const fits = gains.op === "constant" && ir.sameShape(gains.shape, [1, ir.dim(node, 1), 1, 1]);
  return fits && ir.sameShape(node.inputs[0].shape, node.shape) && gains.attrs.data.every((gain) => gain > 0)
    ? node.inputs
    : undefined;
}

export function foldGains(program: Program): Program {
  const readersOf = ir.readersIn(program);
  /** Whether `map`, and all between it and the convolution that gives it, has one reader. */
  const isPrivate = (map: Tensor): boolean =>
    readersOf(map).length === 1 &&
    (map.op === "conv" || ((map.op === "relu" || map.op === "bias_add") && isPrivate(map.inputs[0])));
  const scaled = (map: Tensor, gains: Tensor): Tensor => {
    const [x, weight] = map.inputs as readonly [Tensor, Tensor];
    if (map.op === "relu") return ir.relu(scaled(x, gains));
    const byOutput = ir.mul(
      weight,
      ir.reshape(
        gains,
        weight.shape.map((size, axis) => (axis === 0 ? size : 1)),
      ),
    );
    return ir.withOperands(map, [map.op === "conv" ? x : scaled(x, gains), byOutput]);
  };

  return ir.rewrite(program, (node, original) => {
    const given = gainedIn(node);
    if (given && isPrivate(original.inputs[0]!)) return scaled(...given);
    const read = node.op === "conv" && node.attrs.groups === 1 && gainedIn(node.inputs[0]);
    return read ? ir.withOperands(node, [read[0], ir.mul(node.inputs[1], read[1])]) : node;
  });
}
