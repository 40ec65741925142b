/**
 * Which steps of a model run in 8 bits, and which maps are stored in them.
 *
 * Two kinds of convolution stay float32. Those on the image would lose a faint target of a 16-bit
 * frame to 256 levels, and those that give scores and box deltas would tie scores and move boxes.
 */
import { featuresOf, floatsOf, isLayer, type EditedModel, type Step } from "./edit-model.js";

export interface QuantizationPlan {
  readonly convolutions: ReadonlySet<Step>;
  /** Every integer step, with the 8-bit map that it gives, past any relu. */
  readonly results: ReadonlyMap<Step, string>;
  /** Those maps, which exist only in 8 bits. */
  readonly integerResults: ReadonlySet<string>;
  /** Steps such as the `min(x, 6)` of a relu6. Rounding to their result's range does their work. */
  readonly caps: ReadonlySet<Step>;
  /** Every 8-bit map, with the map whose range it takes: itself, unless it only picks from another. */
  readonly maps: ReadonlyMap<string, string>;
  /** For each 8-bit map, the maps that sums and picks join it to, channel by channel. */
  readonly streams: ReadonlyMap<string, readonly string[]>;
  /** Maps whose one use is in `relu(map + other)`, each with that other. */
  readonly partners: ReadonlyMap<string, string>;
}

/** Whether each value of the result is one of the operand's, from the same channel. */
function onlyPicks({ opType, attribute }: Step): boolean {
  const isNearest = attribute.some(({ name, s }) => name === "mode" && s && Buffer.from(s).toString() === "nearest");
  return opType === "MaxPool" || (opType === "Resize" && isNearest);
}

function isCap({ opType, input: [, limit = ""] }: Step, { constants }: EditedModel): boolean {
  const values = opType === "Min" && constants.has(limit) ? floatsOf(constants.get(limit)!) : [];
  return values.length === 1 && values[0]! > 0;
}

function innerConvolutions({ steps, constants }: EditedModel, features: ReadonlySet<string>): Step[] {
  const pastFirstLayer = new Set<string>();
  for (const step of steps)
    if (isLayer(step) || step.input.some((value) => pastFirstLayer.has(value))) pastFirstLayer.add(step.output[0]);
  return steps.filter(({ opType, input: [map = "", ...weights], output: [result] }) => {
    const isInner = pastFirstLayer.has(map) && features.has(result);
    return opType === "Conv" && isInner && weights.every((name) => constants.has(name));
  });
}

export function planQuantization(model: EditedModel): QuantizationPlan {
  const features = featuresOf(model);
  const convolutions = new Set(innerConvolutions(model, features));
  const readers = new Map<string, Step[]>();
  for (const step of model.steps) {
    for (const value of step.input) readers.set(value, [...(readers.get(value) ?? []), step]);
  }
  const onlyReaderOf = (value: string) => (readers.get(value)?.length === 1 ? readers.get(value)![0] : undefined);

  const maps = new Map([...convolutions].map(({ input: [map = ""] }) => [map, map]));
  const streams = new Map([...maps.keys()].map((map) => [map, [map]]));
  const [results, caps, partners] = [new Map<Step, string>(), new Set<Step>(), new Map<string, string>()];
  for (const step of model.steps.filter(({ output }) => features.has(output[0]))) {
    const [first = "", second = ""] = step.input;
    const isSum = step.opType === "Add" && maps.has(first) && maps.has(second);
    let [result] = step.output;
    if (convolutions.has(step) || isSum) {
      // An integer kernel clamps its result anyway, so a relu behind it costs nothing.
      const relu = onlyReaderOf(result);
      if (relu?.opType === "Relu") {
        const cap = onlyReaderOf((result = relu.output[0]));
        if (cap && isCap(cap, model)) {
          caps.add(cap);
          [result] = cap.output;
        }
        if (isSum && onlyReaderOf(first)) partners.set(first, second);
        if (isSum && onlyReaderOf(second)) partners.set(second, first);
      }
      maps.set(result, result);
    } else if (onlyPicks(step) && maps.has(first)) maps.set(result, maps.get(first)!);
    else continue;

    results.set(step, result);
    const joined = convolutions.has(step) ? [] : isSum ? [first, second] : [first];
    const stream = [...new Set([result, ...joined.flatMap((map) => streams.get(map)!)])];
    for (const map of stream) streams.set(map, stream);
  }
  return { convolutions, results, integerResults: new Set(results.values()), caps, maps, streams, partners };
}
