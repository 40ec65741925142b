/**
 * Puts `quantize` and `dequantize` around a plan's 8-bit steps. A runtime fuses a step into an integer
 * kernel when such pairs stand on every side of it.
 */
import * as ir from "../ir/index.js";
import type { DType, Program, Shape, Tensor } from "../ir/index.js";
import { chooseLevels, LEAST_SCALE, type Levels, type Observation } from "./levels.js";
import type { QuantizationPlan } from "./quantization-plan.js";

/**
 * Weights take 7 bits. Without VNNI, x86 adds two products of an unsigned and a signed byte in 16
 * bits, and 2 × 255 × 127 would saturate.
 */
const LARGEST_WEIGHT = 63;
/** Leaves half of an int32 for the sum of products. */
const LARGEST_BIAS = 2 ** 30;

/**
 * Rounds an O×I×H×W filter, with a scale for each O, to work between two maps as they are stored.
 * `shifts` is the bias, less what the rounding adds on average.
 */
function roundFilter(weights: Float32Array, shape: Shape, bias: Float32Array, from: Levels, to: Levels) {
  const [outputs = 0, inputs = 0] = shape;
  const [length, groups] = [weights.length / outputs, from.gains.length / inputs];
  const taps = length / inputs;
  const [levels, scales] = [new Int32Array(weights.length), new Float32Array(outputs)];
  const shifts = bias.map((shift, output) => shift * to.gains[output]!);
  for (let output = 0; output < outputs; output++) {
    const [start, firstInput] = [output * length, Math.floor((output * groups) / outputs) * inputs];
    let largest = 0;
    for (let input = 0, at = start; input < inputs; input++) {
      const gain = to.gains[output]! / from.gains[firstInput + input]!;
      for (let tap = 0; tap < taps; tap++) largest = Math.max(largest, Math.abs((weights[at++]! *= gain)));
    }
    const fitsBias = Math.abs(shifts[output]!) / (from.scale * LARGEST_BIAS);
    const scale = (scales[output] = Math.fround(Math.max(LEAST_SCALE, largest / LARGEST_WEIGHT, fitsBias)));
    let lost = 0;
    for (let input = 0, at = start; input < inputs; input++) {
      const mean = from.means[firstInput + input]! * from.gains[firstInput + input]!;
      for (let tap = 0; tap < taps; tap++, at++)
        lost += (weights[at]! - scale * (levels[at] = Math.round(weights[at]! / scale))) * mean;
    }
    shifts[output]! += lost;
  }
  return { levels, scales, shifts };
}

/** A float32 value from stored levels, with a scale for each index of their first axis. */
function fromLevels(levels: Tensor, scales: Float32Array, dtype: DType): Tensor {
  const zeros = ir.constant(new Int32Array(scales.length));
  return ir.dequantize(ir.cast(levels, dtype), ir.constant(scales), ir.cast(zeros, dtype));
}

const amplified = (map: Tensor, gains: Float32Array) => ir.mul(map, ir.constant(gains, [1, gains.length, 1, 1]));

/**
 * Nearest resizing by a whole factor, as copies of cells and then of rows. Integer kernels keep the channels last, where
 * ONNX Runtime's own Resize moves a byte at a time and takes as long as a convolution.
 */
function repeated(map: Tensor, like: Tensor): Tensor {
  const [[batch, channels, height, width], [, , down, across]] = [ir.mapShape(map), ir.mapShape(like)];
  const [, scale, zero] = map.inputs as readonly [Tensor, Tensor, Tensor];
  const kept = (x: Tensor) => ir.dequantize(ir.quantize(x, scale, zero), scale, zero);
  const copies = (x: Tensor, runs: number, length: number) =>
    kept(ir.concat(new Array<Tensor>(down / height).fill(kept(ir.reshape(x, [batch, runs, length]))), 2));
  const cells = copies(kept(ir.transpose(map, [0, 2, 3, 1])), height * width, channels);
  const rows = copies(cells, height, across * channels);
  return ir.transpose(kept(ir.reshape(rows, [batch, down, across, channels])), [0, 3, 1, 2]);
}

/** `symmetric` is TensorRT's form: signed maps with a zero point of 0, and biases in float32. */
export function toInt8(
  program: Program,
  plan: QuantizationPlan,
  observations: readonly Observation[],
  symmetric: boolean,
): Program {
  const levelsAt = chooseLevels(plan, observations, symmetric);
  const integerResults = new Set(plan.results.values());
  // Each 8-bit map as the integer steps read it.
  const rounded = new Map<Tensor, Tensor>();
  const roundedOf = (map: Tensor) => rounded.get(map)!;
  const copyOf = (weight: Tensor) => new Float32Array(ir.storedValues(program, weight)!);

  function inIntegers(step: Tensor): Tensor {
    const layer = ir.biasedConv(step);
    if (step.op === "resize" && !symmetric) return repeated(roundedOf(step.inputs[0]), step);
    if (!layer) return ir.withOperands(step, step.inputs.map(roundedOf));
    const [map, filter] = layer.conv.inputs;
    const [from, to] = [levelsAt.get(map)!, levelsAt.get(plan.results.get(step)!)!];
    const bias = layer.bias ? copyOf(layer.bias) : new Float32Array(to.gains.length);
    const { levels, scales, shifts } = roundFilter(copyOf(filter), filter.shape, bias, from, to);
    const sumScales = scales.map((own) => own * from.scale);
    const sumShifts = Int32Array.from(shifts, (shift, channel) => Math.round(shift / sumScales[channel]!));
    return ir.biasAdd(
      ir.conv(roundedOf(map), fromLevels(ir.constant(levels, filter.shape), scales, "int8"), layer.conv.attrs),
      symmetric ? ir.constant(shifts) : fromLevels(ir.constant(sumShifts), sumScales, "int32"),
    );
  }

  return ir.rewrite(program, (node, original) => {
    const value = plan.results.has(original) ? inIntegers(original) : plan.caps.has(original) ? node.inputs[0]! : node;
    const levels = levelsAt.get(original);
    if (!levels) return value;
    const [scale, zero] = [ir.scalar(levels.scale), ir.cast(ir.scalar(levels.zero), symmetric ? "int8" : "uint8")];
    // An integer step's result has its gains already, and loses them for any float32 reader.
    const hasGains = integerResults.has(original);
    const stored = ir.quantize(hasGains ? value : amplified(value, levels.gains), scale, zero);
    rounded.set(original, ir.dequantize(stored, scale, zero));
    const losses = levels.gains.map((gain) => 1 / gain);
    return hasGains ? amplified(roundedOf(original), losses) : value;
  });
}
