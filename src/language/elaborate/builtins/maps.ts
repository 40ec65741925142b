/** Built-ins on N×C×H×W maps. */
import { counted } from "../../../base/lists.js";
import * as ir from "../../../graph/ir/index.js";
import { planesOf } from "../../../vision/model.js";
import { DEFAULT_SCALING } from "../../../vision/scaling.js";
import { asReal, requireSameGrid } from "../broadcast.js";
import type { Site } from "../run.js";
import {
  between,
  checked,
  kindOf,
  listOf,
  located,
  map,
  oneOf,
  optional,
  pixels,
  positive,
  real,
  setting,
  whole,
  type Type,
} from "../types.js";
import { describe, gridOf, widthOf, type GridSize, type Value, type ValueOf } from "../values.js";
import { convolve } from "./convolve.js";
import { builtin, type Builtins } from "./define.js";

const greyOrColour = checked("number", "1 or 3", ({ value }) => (value === 1 || value === 3 ? value : undefined));

/** Every frame back to the oldest age is kept in memory. */
const age = between(0.001, 2);
const MOST_AGES = 8;

const sixteenBits = whole(0, 65_535);

const gridSize: Type<GridSize> = {
  read: (operand, what) => ({ ...kindOf(["size"]).read(operand, what).value, ...pixels.read(operand, what) }),
};

function perChannel(item: Type<number>): Type<number[]> {
  return {
    read: (operand, what) =>
      operand.value.kind === "list" ? listOf(item).read(operand, what) : [item.read(operand, what)],
  };
}

function channelConstant(values: readonly number[], name: string, x: ValueOf<"map">, site: Site): ir.Tensor {
  if (values.length === 1 || values.length === widthOf(x)) return ir.constant(values, [1, values.length, 1, 1]);
  const message = `\`${name}\` has ${counted(values.length, "value")}, for ${describe(x)}`;
  throw site.error("channel-mismatch", message, widthOf(x) === 1 ? "`to_rgb` repeats a grey channel" : undefined);
}

/** Crops the far edge, or repeats it where an even pooling window dropped a cell. */
function fitAxis(x: ir.Tensor, axis: number, length: number): ir.Tensor {
  const present = ir.dim(x, axis);
  if (present >= length) return ir.slice(x, axis, 0, length);
  return ir.concat([x, ...new Array<ir.Tensor>(length - present).fill(ir.slice(x, axis, present - 1, 1))], axis);
}

/**
 * A 21-cell map at stride 32 covers more of a 641-pixel frame than a 41-cell map at stride 16.
 * Stretching one onto the other would slide cells off their anchors, so whole ratios are kept exact.
 */
function upsample(x: ValueOf<"map">, to: GridSize, mode: ir.ResizeMode): Value {
  const [from, input] = [gridOf(x), asReal(x.tensor)];
  const ratio = from.stride && to.stride && from.stride / to.stride;
  if (ratio && Number.isInteger(ratio)) {
    const enlarged = ir.resize(input, from.height * ratio, from.width * ratio, mode);
    return { kind: "map", tensor: fitAxis(fitAxis(enlarged, 2, to.height), 3, to.width), stride: to.stride };
  }
  const inProportion = from.width * to.height === from.height * to.width;
  const stride = to.stride ?? (inProportion && from.stride ? (from.stride * from.width) / to.width : undefined);
  return { kind: "map", tensor: ir.resize(input, to.height, to.width, mode), stride };
}

function pooling(doc: string, reduce: (x: ir.Tensor, axes: readonly number[]) => ir.Tensor) {
  return builtin(doc, { x: map }, ({ x: { tensor } }, site) => {
    const result = reduce(asReal(tensor), [2, 3]);
    site.run.poolings.push({ site, result });
    return { kind: "vector", tensor: ir.reshape(result, tensor.shape.slice(0, 2)) };
  });
}

export const maps: Builtins = {
  input: builtin(
    "The image: 1 or 3 channels, with values from 0 to 1. `scaling` says how 16-bit frames get there: `min_max()` by default, or `levels`. " +
      "`past` asks for earlier frames too, by their ages in seconds. `image.past` is a list of them, aligned for the camera's motion.",
    {
      size: pixels,
      channels: greyOrColour,
      scaling: optional(setting("scaling"), DEFAULT_SCALING),
      past: optional(listOf(age), []),
    },
    ({ size: declared, channels, scaling, past }, site) => {
      const { run } = site;
      if (run.input) throw site.error("misused-name", "input", "can be called only once", "use `image`");
      const size = pixels.read({ value: { kind: "size", value: run.root.size ?? declared }, site }, "the input's size");
      if (past.length > MOST_AGES || past.some((seconds, index) => seconds <= (past[index - 1] ?? 0))) {
        throw site.error("out-of-range", "`past`", `up to ${MOST_AGES} ages in rising order`, past.join(", "));
      }
      run.input = { size, channels, scaling, past };
      const stack = ir.input("image", [run.root.batch, planesOf(run.input), size.height, size.width]);
      const frameAt = (index: number) =>
        ({ kind: "map", tensor: ir.slice(stack, 1, index * channels, channels), stride: 1 }) as const;
      run.frames = [frameAt(0), ...past.map((_, index) => frameAt(index + 1))];
      return run.frames[0] as Value;
    },
  ),

  min_max: builtin(
    "Each 16-bit frame's own lowest and highest count become 0 and 1, but over at least `least_span` counts. Stuck pixels do not count.",
    { least_span: optional(whole(1, 65_535), DEFAULT_SCALING.leastSpan) },
    ({ least_span: leastSpan }) => ({ kind: "scaling", value: { kind: "min_max", leastSpan } }),
  ),

  levels: builtin(
    "The counts `low` and `high` of every 16-bit frame become 0 and 1.",
    { low: sixteenBits, high: sixteenBits },
    ({ low, high }, site) => {
      if (low >= high) throw site.error("out-of-range", "`low`", `below \`high\`, ${high}`, String(low));
      return { kind: "scaling", value: { kind: "levels", low, high } };
    },
  ),

  to_rgb: builtin("Repeats one channel three times; three stay as they are.", { x: map }, ({ x }, site) => {
    if (widthOf(x) === 3) return x;
    if (widthOf(x) !== 1) throw site.error("channel-mismatch", `\`to_rgb\` takes 1 or 3 channels, not ${widthOf(x)}`);
    return { ...x, tensor: ir.concat(new Array<ir.Tensor>(3).fill(asReal(x.tensor)), 1) };
  }),

  normalize: builtin(
    "(x - mean) / std, with one value in all or one for each channel.",
    { x: map, mean: perChannel(real), std: perChannel(positive) },
    ({ x, mean, std }, site) => {
      const centred = ir.sub(asReal(x.tensor), channelConstant(mean, "mean", x, site));
      return { ...x, tensor: ir.div(centred, channelConstant(std, "std", x, site)) };
    },
  ),

  max_pool: builtin(
    "The largest value of each window, padded by (kernel - 1) / 2, rounded down.",
    { x: map, kernel: whole(1, 31), stride: whole(1, 32) },
    ({ x, kernel, stride }, site) => {
      if (x.tensor.shape.slice(2).some((side) => ir.windowCount(side, kernel, stride) < 1)) {
        throw site.error("map-too-small", `a window of ${kernel}`, describe(x), "use a larger input or an odd kernel");
      }
      const tensor = ir.maxPool(asReal(x.tensor), { kernel, stride });
      return { kind: "map", tensor, stride: x.stride && x.stride * stride };
    },
  ),

  avg_pool: builtin(
    "The mean of each window, placed as `Conv` places its own. The padding counts as zeros.",
    { x: map, kernel: whole(1, 31), stride: whole(1, 32) },
    ({ x, kernel, stride }, site) => {
      const groups = widthOf(x);
      const even = ir.constant(new Float32Array(groups * kernel ** 2).fill(kernel ** -2), [groups, 1, kernel, kernel]);
      const tensor = convolve(asReal(x.tensor), even, { stride, groups, dilation: 1 }, x, site);
      return { kind: "map", tensor, stride: x.stride && x.stride * stride };
    },
  ),

  upsample: builtin(
    'Resizes a map to a size, such as `other.size`, by "nearest", or by "bilinear" with half-pixel centres.',
    { x: map, to: gridSize, mode: optional(oneOf("nearest", "bilinear"), "nearest") },
    ({ x, to, mode }) => upsample(x, to, mode),
  ),

  global_avg: pooling("Each channel's mean, as a vector.", ir.reduceMean),
  global_max: pooling("Each channel's largest value, as a vector.", ir.reduceMax),

  concat: builtin("Joins maps of one size by channel.", { maps: listOf(located(map), 1) }, ({ maps }, site) => {
    const first = maps.reduce((first, other) => (requireSameGrid(first, other, site), first));
    const parts = maps.map(({ value }) => asReal(value.tensor));
    return { ...first.value, tensor: ir.concat(parts, 1) };
  }),

  slice: builtin(
    "`count` channels of a map or a vector, or columns of rows, from the one numbered `first`. They count from 0.",
    { x: kindOf(["map", "vector", "rows"]), first: whole(0, 65_535), count: optional(whole(1, 65_536), 1) },
    ({ x, first, count }, site) => {
      if (first + count > widthOf(x)) {
        throw site.error("channel-mismatch", `a slice of ${count} from ${first} runs past the end of ${describe(x)}`);
      }
      const part = ir.slice(asReal(x.tensor), x.kind === "rows" ? 2 : 1, first, count);
      return { ...x, tensor: x.tensor.dtype === "bool" ? ir.greater(part, 0) : part };
    },
  ),
};
