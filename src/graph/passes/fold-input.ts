/**
 * Moves grey-to-RGB and the scaling of pixels into the filter that reads them.
 *
 * A shift cannot become a bias: the padding is zero after the shift, so border cells take less of it.
 * It becomes the filter of a channel of ones instead, which is padded alike.
 */
import * as ir from "../ir/index.js";
import type { Program, Tensor } from "../ir/index.js";

/** Channel c of a map is `gains[c]` × its source + `shifts[c]`. A source of one channel serves them all. */
interface Affine {
  readonly source: Tensor;
  readonly gains: readonly number[];
  readonly shifts: readonly number[];
}

function channelValues(operand: Tensor, channels: number): number[] | undefined {
  const fixed = operand.op === "reshape" ? operand.inputs[0] : operand;
  if (fixed.op !== "constant" || operand.shape.some((size, axis) => axis !== 1 && size !== 1)) return undefined;
  const { data } = fixed.attrs;
  return Array.from({ length: channels }, (_, channel) => Number(data[channel % data.length]));
}

function affineForm(map: Tensor): Affine {
  const channels = ir.dim(map, 1);
  if (map.op === "add" || map.op === "sub" || map.op === "mul" || map.op === "div") {
    const values = channelValues(map.inputs[1], channels);
    if (values && ir.sameShape(map.inputs[0].shape, map.shape)) {
      const { source, gains, shifts } = affineForm(map.inputs[0]);
      const factors = values.map((value) => ({ add: 1, sub: 1, mul: value, div: 1 / value })[map.op]);
      const terms = values.map((value) => ({ add: value, sub: -value, mul: 0, div: 0 })[map.op]);
      return {
        source,
        gains: gains.map((gain, channel) => gain * Number(factors[channel])),
        shifts: shifts.map((shift, channel) => shift * Number(factors[channel]) + Number(terms[channel])),
      };
    }
  }
  const isRepeated =
    map.op === "concat" &&
    map.attrs.axis === 1 &&
    map.inputs.every((part) => part === map.inputs[0] && ir.dim(part, 1) === 1);
  const each = (value: number) => new Array<number>(channels).fill(value);
  return { source: isRepeated ? map.inputs[0] : map, gains: each(1), shifts: each(0) };
}

export function foldInput(program: Program): Program {
  const readersOf = ir.readersIn(program);
  return ir.rewrite(program, (node, original) => {
    if (node.op !== "conv" || original.op !== "conv" || node.attrs.groups > 1) return node;
    const [map, filter] = node.inputs;
    const { source, gains, shifts } = affineForm(map);
    if (source.op !== "input" || source === map) return node;

    const perChannel = (values: readonly number[]) => ir.constant(values, [1, values.length, 1, 1]);
    const isShifted = shifts.some((shift) => shift !== 0);
    if (ir.dim(source, 1) === ir.dim(map, 1)) {
      // A channel of ones would cost more than the subtraction, so only the gain moves.
      if (gains.includes(0) || readersOf(original.inputs[0]).length > 1) return node;
      const moved = perChannel(shifts.map((shift, channel) => shift / Number(gains[channel])));
      return ir.conv(isShifted ? ir.add(source, moved) : source, ir.mul(filter, perChannel(gains)), node.attrs);
    }

    const summed = (values: readonly number[]) => ir.reduceSum(ir.mul(filter, perChannel(values)), [1]);
    if (!isShifted) return ir.conv(source, summed(gains), node.attrs);
    // Made from the source, as the batch may be known only when the model runs.
    const ones = ir.add(ir.mul(source, 0), 1);
    return ir.conv(ir.concat([source, ones], 1), ir.concat([summed(gains), summed(shifts)], 1), node.attrs);
  });
}
