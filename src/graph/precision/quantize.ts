/**
 * Writes a plan's 8-bit steps as pairs of QuantizeLinear and DequantizeLinear. A runtime fuses a step
 * into an integer kernel when such pairs stand on every side of it.
 */
import {
  FLOAT,
  floatsOf,
  INT32,
  INT8,
  makeConstant,
  makeStep,
  UINT8,
  type Constant,
  type EditedModel,
  type Step,
} from "./edit-model.js";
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
function roundFilter(filter: Constant, bias: Float32Array, from: Levels, to: Levels) {
  const weights = floatsOf(filter);
  const [outputs = 0, inputs = 0] = filter.dims;
  const [length, groups] = [weights.length / outputs, from.gains.length / inputs];
  const taps = length / inputs;
  const [levels, scales] = [new Int8Array(weights.length), new Float32Array(outputs)];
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

/** `symmetric` is TensorRT's form: signed maps with a zero point of 0, and biases in float32. */
export function quantize(
  model: EditedModel,
  plan: QuantizationPlan,
  observations: readonly Observation[],
  { symmetric = false } = {},
): EditedModel {
  const levelsAt = chooseLevels(plan, observations, symmetric);
  const constants = new Map(model.constants);
  const steps: Step[] = [];
  const add = (step: Step) => (steps.push(step), step.output[0]);
  const store = (...parts: Parameters<typeof makeConstant>) => {
    constants.set(parts[0], makeConstant(...parts));
    return parts[0];
  };
  const amplified = (map: string, gains: Float32Array, name: string) =>
    add(makeStep("Mul", [map, store(`${name}/gains`, FLOAT, [1, gains.length, 1, 1], gains)], name));

  /** A float32 value from stored levels, with a scale for each index of their first axis. */
  function dequantized(name: string, dims: number[], levels: Int8Array | Int32Array, scales: Float32Array) {
    const [type, Zeros] = levels instanceof Int8Array ? [INT8, Int8Array] : [INT32, Int32Array];
    const operands = [
      store(`${name}/levels`, type, dims, levels),
      store(`${name}/scale`, FLOAT, [scales.length], scales),
      store(`${name}/zero`, type, [scales.length], new Zeros(scales.length)),
    ];
    return add(makeStep("DequantizeLinear", operands, name, { axis: 0 }));
  }

  function weightsOf(step: Step): string[] {
    const [[map = "", filterName = "", biasName], [name]] = [step.input, step.output];
    const [filter, from, to] = [constants.get(filterName)!, levelsAt.get(map)!, levelsAt.get(plan.results.get(step)!)!];
    const bias = biasName ? floatsOf(constants.get(biasName)!) : new Float32Array(to.gains.length);
    const { levels, scales, shifts } = roundFilter(filter, bias, from, to);
    const sumScales = scales.map((own) => own * from.scale);
    const sumShifts = Int32Array.from(shifts, (shift, channel) => Math.round(shift / sumScales[channel]!));
    return [
      dequantized(`${name}/filter`, filter.dims, levels, scales),
      symmetric
        ? store(`${name}/bias`, FLOAT, [bias.length], shifts)
        : dequantized(`${name}/bias`, [bias.length], sumShifts, sumScales),
    ];
  }

  /** Adds `map/rounded` for integer steps to read; and, where only they make the map, `map/restored` for others. */
  function round(map: string, { scale, zero, gains }: Levels): void {
    const settings = [
      store(`${map}/scale`, FLOAT, [], Float32Array.of(scale)),
      store(`${map}/zero`, symmetric ? INT8 : UINT8, [], Uint8Array.of(zero)),
    ];
    const stored = plan.integerResults.has(map) ? map : amplified(map, gains, `${map}/amplified`);
    const levels = add(makeStep("QuantizeLinear", [stored, ...settings], `${map}/levels`));
    const rounded = add(makeStep("DequantizeLinear", [levels, ...settings], `${map}/rounded`));
    const losses = gains.map((gain) => 1 / gain);
    if (plan.integerResults.has(map)) amplified(rounded, losses, `${map}/restored`);
  }

  for (const step of model.steps) {
    const input = step.input.map((value) => {
      if (plan.results.has(step) && plan.maps.has(value)) return `${value}/rounded`;
      return plan.integerResults.has(value) ? `${value}/restored` : value;
    });
    const result = plan.caps.has(step)
      ? add(makeStep("Identity", input.slice(0, 1), step.output[0]))
      : add({ ...step, input: plan.convolutions.has(step) ? [input[0]!, ...weightsOf(step)] : input });
    const levels = levelsAt.get(result);
    if (levels) round(result, levels);
  }
  return { ...model, steps, constants };
}
