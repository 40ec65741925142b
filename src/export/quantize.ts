/**
 * Puts a model's inner convolutions in 8 bits, as pairs of QuantizeLinear and DequantizeLinear. A
 * runtime fuses a step into an integer kernel when such pairs stand on every side of it.
 *
 * Two kinds of convolution stay float32. Those on the image would lose a faint target of a 16-bit
 * frame to 256 levels, and those that give scores and box deltas would tie scores and move boxes.
 */
import { featuresOf, FLOAT, floatsOf, INT32, INT8, isLayer, makeConstant, makeStep, UINT8 } from "./edit-model.js";
import type { Constant, EditedModel, Step } from "./edit-model.js";

/** What calibration saw of one map. */
export interface Observed {
  readonly low: number;
  readonly high: number;
  /** One for each channel. */
  readonly means: Float64Array;
}

export interface QuantizationPlan {
  readonly convolutions: ReadonlySet<Step>;
  /** Steps that read 8-bit maps. */
  readonly integerSteps: ReadonlySet<Step>;
  /** Maps that such steps give, and that therefore exist only in 8 bits. */
  readonly integerResults: ReadonlySet<string>;
  /** Every 8-bit map, with the map whose range it takes: itself, unless it only picks from another. */
  readonly maps: ReadonlyMap<string, string>;
}

/**
 * Weights take 7 bits. Without VNNI, x86 adds two products of an unsigned and a signed byte in 16
 * bits, and 2 × 255 × 127 would saturate.
 */
const LARGEST_WEIGHT = 63;
/** Leaves half of an int32 for the sum of products. */
const LARGEST_BIAS = 2 ** 30;
/** For a map or a filter of zeros: a scale must be positive, as must the product of two. */
const LEAST_SCALE = 1e-12;

/** Whether each value of the result is one of the operand's. */
function onlyPicks({ opType, attribute }: Step): boolean {
  const isNearest = attribute.some(({ name, s }) => name === "mode" && s && Buffer.from(s).toString() === "nearest");
  return opType === "MaxPool" || opType === "Slice" || (opType === "Resize" && isNearest);
}

export function planQuantization(model: EditedModel): QuantizationPlan {
  const features = featuresOf(model);
  const readers = new Map<string, Step[]>();
  const pastFirstLayer = new Set<string>();
  for (const step of model.steps) {
    for (const value of step.input) readers.set(value, [...(readers.get(value) ?? []), step]);
    if (isLayer(step) || step.input.some((value) => pastFirstLayer.has(value))) pastFirstLayer.add(step.output[0]);
  }
  const convolutions = new Set(
    model.steps.filter(({ opType, input: [map = "", ...weights], output: [result] }) => {
      const isInner = pastFirstLayer.has(map) && features.has(result);
      return opType === "Conv" && isInner && weights.every((name) => model.constants.has(name));
    }),
  );

  const maps = new Map([...convolutions].map(({ input: [map = ""] }) => [map, map]));
  const [integerSteps, integerResults] = [new Set<Step>(), new Set<string>()];
  for (const step of model.steps.filter(({ output }) => features.has(output[0]))) {
    const [first = ""] = step.input;
    let [result] = step.output;
    if (convolutions.has(step) || (step.opType === "Add" && step.input.every((value) => maps.has(value)))) {
      // An integer kernel clamps its result anyway, so a relu behind it costs nothing.
      const [next, ...others] = readers.get(result) ?? [];
      if (next?.opType === "Relu" && others.length === 0) [result] = next.output;
      maps.set(result, result);
    } else if (onlyPicks(step) && maps.has(first)) maps.set(result, maps.get(first)!);
    else continue;
    integerSteps.add(step);
    integerResults.add(result);
  }
  return { convolutions, integerSteps, integerResults, maps };
}

/**
 * The whole observed range, never a percentile of it: a drone is a few cells of a map, so its
 * values are the very outliers that a percentile would cut off.
 */
function levelsOf({ low, high }: Observed, symmetric: boolean): { scale: number; zero: number } {
  const [below, above] = [Math.max(0, -low), Math.max(0, high)];
  const scale = Math.fround(Math.max(LEAST_SCALE, symmetric ? Math.max(below, above) / 127 : (below + above) / 255));
  return { scale, zero: symmetric ? 0 : Math.round(below / scale) };
}

/** Rounds an O×I×H×W filter with a scale for each O, and takes the rounding's mean effect out of the bias. */
function roundFilter(filter: Constant, bias: Float32Array, inputScale: number, inputMeans: Float64Array) {
  const weights = floatsOf(filter);
  const [outputs = 0, inputs = 0] = filter.dims;
  const [length, groups] = [weights.length / outputs, inputMeans.length / inputs];
  const [levels, scales, shifts] = [new Int8Array(weights.length), new Float32Array(outputs), Float32Array.from(bias)];
  for (let output = 0; output < outputs; output++) {
    const own = weights.subarray(output * length, (output + 1) * length);
    const largest = own.reduce((most, weight) => Math.max(most, Math.abs(weight)), 0);
    const fitsBias = Math.abs(bias[output]!) / (inputScale * LARGEST_BIAS);
    const scale = (scales[output] = Math.fround(Math.max(LEAST_SCALE, largest / LARGEST_WEIGHT, fitsBias)));
    const firstInput = Math.floor((output * groups) / outputs) * inputs;
    let lost = 0;
    own.forEach((weight, index) => {
      const level = (levels[output * length + index] = Math.round(weight / scale));
      lost += (weight - level * scale) * inputMeans[firstInput + Math.floor((index * inputs) / length)]!;
    });
    shifts[output]! += lost;
  }
  return { levels, scales, shifts };
}

/** `symmetric` is TensorRT's form: signed maps with a zero point of 0, and biases in float32. */
export function quantize(
  model: EditedModel,
  plan: QuantizationPlan,
  observed: ReadonlyMap<string, Observed>,
  { symmetric = false } = {},
): EditedModel {
  const constants = new Map(model.constants);
  const steps: Step[] = [];
  const add = (step: Step) => (steps.push(step), step.output[0]);
  const store = (...parts: Parameters<typeof makeConstant>) => {
    constants.set(parts[0], makeConstant(...parts));
    return parts[0];
  };
  const levelsAt = (map: string) => levelsOf(observed.get(plan.maps.get(map)!)!, symmetric);

  /** A float32 value from stored levels, with a scale for each index of their first axis. */
  function dequantized(
    name: string,
    type: number,
    dims: number[],
    levels: Int8Array | Int32Array,
    scales: Float32Array,
  ) {
    const zeros = levels instanceof Int8Array ? new Int8Array(scales.length) : new Int32Array(scales.length);
    const operands = [
      store(`${name}/levels`, type, dims, levels),
      store(`${name}/scale`, FLOAT, [scales.length], scales),
      store(`${name}/zero`, type, [scales.length], zeros),
    ];
    return add(makeStep("DequantizeLinear", operands, name, { axis: 0 }));
  }

  function weightsOf({ input: [map = "", filterName = "", biasName], output: [result] }: Step): string[] {
    const filter = constants.get(filterName)!;
    const channels = filter.dims.slice(0, 1);
    const bias = biasName ? floatsOf(constants.get(biasName)!) : new Float32Array(channels[0]!);
    const { scale } = levelsAt(map);
    const { levels, scales, shifts } = roundFilter(filter, bias, scale, observed.get(map)!.means);
    const sumScales = scales.map((own) => own * scale);
    const sumShifts = Int32Array.from(shifts, (shift, channel) => Math.round(shift / sumScales[channel]!));
    return [
      dequantized(`${result}/filter`, INT8, filter.dims, levels, scales),
      symmetric
        ? store(`${result}/bias`, FLOAT, channels, shifts)
        : dequantized(`${result}/bias`, INT32, channels, sumShifts, sumScales),
    ];
  }

  for (const step of model.steps) {
    // A float32 step reads a map unrounded, where that exists.
    const isRounded = (value: string) => (plan.integerSteps.has(step) ? plan.maps : plan.integerResults).has(value);
    const input = step.input.map((value) => (isRounded(value) ? `${value}/rounded` : value));
    const result = add({ ...step, input: plan.convolutions.has(step) ? [input[0]!, ...weightsOf(step)] : input });
    if (!plan.maps.has(result)) continue;
    const { scale, zero } = levelsAt(result);
    const settings = [
      store(`${result}/scale`, FLOAT, [], Float32Array.of(scale)),
      store(`${result}/zero`, symmetric ? INT8 : UINT8, [], Uint8Array.of(zero)),
    ];
    const levels = add(makeStep("QuantizeLinear", [result, ...settings], `${result}/levels`));
    add(makeStep("DequantizeLinear", [levels, ...settings], `${result}/rounded`));
  }
  return { ...model, steps, constants };
}
