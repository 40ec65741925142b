/**
 * Which steps of a program run in 8 bits, and which maps are stored in them. A convolution and its bias are one step.
 *
 * Two kinds of convolution stay float32. Those on the image would lose a faint target of a 16-bit
 * frame to 256 levels, and those that give scores and box deltas would tie scores and move boxes.
 */
import { wholeGrowth } from "../backends/lowering.js";
import * as ir from "../ir/index.js";
import type { Program, Tensor } from "../ir/index.js";
import { featuresOf, pastFirstLayers } from "./features.js";

export interface QuantizationPlan {
  /** Every integer step, with the 8-bit map that it gives, past any relu. */
  readonly results: ReadonlyMap<Tensor, Tensor>;
  /** Such as the `min(x, 6)` of a relu6. Rounding to their range does their work. */
  readonly caps: ReadonlySet<Tensor>;
  /** Every 8-bit map, with the map whose range it takes: itself, unless it only picks from another. */
  readonly maps: ReadonlyMap<Tensor, Tensor>;
  /** For each 8-bit map, the maps that sums and picks join it to, channel by channel. */
  readonly streams: ReadonlyMap<Tensor, readonly Tensor[]>;
  /** Maps whose one use is in `relu(map + other)`, each with that other. */
  readonly partners: ReadonlyMap<Tensor, Tensor>;
}

/** Whether each value of the result is one of the operand's, from the same channel, and runtimes have a kernel for it. */
function onlyPicks(node: Tensor): boolean {
  if (node.op === "slice") return node.attrs.axis >= 2;
  if (node.op !== "resize") return node.op === "max_pool" || node.op === "stop_gradient";
  return node.attrs.mode === "nearest" && wholeGrowth(node.inputs[0].shape, node.shape) !== undefined;
}

function isCap({ op, inputs: [, limit] }: Tensor): boolean {
  return op === "minimum" && limit?.op === "constant" && limit.attrs.data.length === 1 && limit.attrs.data[0]! > 0;
}

export function planQuantization(program: Program): QuantizationPlan {
  const [features, readersOf] = [featuresOf(program), ir.readersIn(program)];
  const onlyReaderOf = (map: Tensor) => (readersOf(map).length === 1 ? readersOf(map)[0] : undefined);
  const order = ir.topologicalOrder(ir.rootsOf(program));

  // The inner convolutions, each with the map that it reads.
  const convolutions = new Map<Tensor, Tensor>();
  const pastFirstLayer = pastFirstLayers(program);
  for (const node of order) {
    const layer = features.has(node) && onlyReaderOf(node)?.op !== "bias_add" && ir.biasedConv(node);
    if (!layer) continue;
    const [map, filter] = layer.conv.inputs;
    const isStored = [filter, layer.bias].every((weight) => !weight || ir.storedValues(program, weight));
    if (pastFirstLayer.has(map) && isStored) convolutions.set(node, map);
  }

  const maps = new Map([...convolutions.values()].map((map) => [map, map]));
  const streams = new Map([...maps.keys()].map((map) => [map, [map]]));
  const [results, caps, partners] = [new Map<Tensor, Tensor>(), new Set<Tensor>(), new Map<Tensor, Tensor>()];
  for (const step of order.filter((node) => features.has(node))) {
    const joined = convolutions.has(step) ? [] : [...step.inputs];
    const isInteger = convolutions.has(step) || step.op === "add" || onlyPicks(step);
    if (!isInteger || !joined.every((map) => maps.has(map))) continue;

    // An integer kernel clamps its result anyway, so a relu behind it costs nothing.
    const relu = onlyPicks(step) ? undefined : onlyReaderOf(step);
    let result = step;
    if (relu?.op === "relu") {
      const cap = onlyReaderOf((result = relu));
      if (cap && isCap(cap)) caps.add((result = cap));
      joined.forEach((map, index) => onlyReaderOf(map) && partners.set(map, joined[1 - index]!));
    }
    maps.set(result, onlyPicks(step) ? maps.get(joined[0]!)! : result);
    results.set(step, result);
    const stream = [...new Set([result, ...joined.flatMap((map) => streams.get(map)!)])];
    for (const map of stream) streams.set(map, stream);
  }
  return { results, caps, maps, streams, partners };
}
