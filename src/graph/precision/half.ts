/** Puts a model's layers in float16. Its input, outputs, box decoding and selection stay float32. */
import { Float16Array } from "@petamoriken/float16";
import {
  dataOperands,
  featuresOf,
  FLOAT,
  FLOAT16,
  floatsOf,
  isLayer,
  makeConstant,
  makeStep,
  type EditedModel,
  type Step,
} from "./edit-model.js";

/** Sums over a map, powers and batch norm's variance are left out: they overflow too easily. */
const SAFE_IN_HALF = new Set([
  ...["Add", "Sub", "Mul", "Div", "Neg", "Abs", "Max", "Min", "Relu", "Sigmoid", "Tanh"],
  ...["MaxPool", "Resize", "Concat", "Reshape", "Transpose", "Slice", "Gather", "Pad"],
]);

/**
 * A CPU runtime computes a float16 model in float32, which hides overflow and rounding. With
 * `simulated`, the steps stay float32 and each operand and result is rounded, as on a GPU.
 */
export function toHalf(model: EditedModel, { simulated = false } = {}): EditedModel {
  const features = featuresOf(model);
  const constants = new Map(model.constants);
  // By result, so that a cast that two steps need is made once.
  const steps = new Map<string, Step>();
  const add = (step: Step) => (steps.set(step.output[0], steps.get(step.output[0]) ?? step), step.output[0]);
  const cast = (value: string, to: number, result: string) => add(makeStep("Cast", [value], result, { to }));

  function halfOf(value: string): string {
    const [half, constant] = [`${value}/half`, constants.get(value)];
    if (!constant) return cast(value, FLOAT16, half);
    const { buffer } = new Float16Array(floatsOf(constant));
    constants.set(half, makeConstant(half, FLOAT16, constant.dims, new Uint16Array(buffer)));
    return half;
  }
  const operandOf = (value: string) => (simulated ? cast(halfOf(value), FLOAT, `${value}/rounded`) : halfOf(value));

  for (const step of model.steps) {
    const [result] = step.output;
    if (!isLayer(step) && !(features.has(result) && SAFE_IN_HALF.has(step.opType))) {
      add(step);
      continue;
    }
    const input = step.input.map((value, index) => (index < dataOperands(step) ? operandOf(value) : value));
    const computed = add({ ...step, input, output: [`${result}/${simulated ? "exact" : "half"}`] });
    // Dropped again where only float16 steps read the result.
    cast(simulated ? cast(computed, FLOAT16, `${result}/half`) : computed, FLOAT, result);
  }
  return { ...model, steps: [...steps.values()], constants };
}
