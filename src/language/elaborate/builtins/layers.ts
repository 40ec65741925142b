/** The layers, and the numbers that are learned. Names, layouts and default initial values are PyTorch's. */
import { RANDOM_INPUT_PREFIX } from "../../../graph/boxes/match.js";
import * as ir from "../../../graph/ir/index.js";
import { asReal } from "../broadcast.js";
import type { Site } from "../run.js";
import { belowOne, bool, fraction, kindOf, map, nonNegative, optional, positive, real, whole } from "../types.js";
import { describe, widthOf, type Place, type ValueOf } from "../values.js";
import { convolve } from "./convolve.js";
import { layer, placed, type Builtins } from "./define.js";

const channelCount = whole(1, 65_536);
const initialValues = { bias: optional(bool, true), weight_std: optional(nonNegative), bias_init: optional(real) };

interface InitialValues {
  readonly bias: boolean;
  readonly weight_std: number | undefined;
  readonly bias_init: number | undefined;
}

const constant = (value: number): ir.Initializer => ({ kind: "constant", value });

function weightOf({ path }: Place, name: string, shape: ir.Shape, initial: ir.Initializer, site: Site): ir.Tensor {
  return site.run.variable({ name: `${path}.${name}`, shape, role: "weight", initial }, site);
}

/** `shape` is outputs first; the rest of it is what each output reads. */
function weightAndBias(shape: ir.Shape, settings: InitialValues, place: Place, site: Site) {
  const { bias, weight_std: std, bias_init: start } = settings;
  if (!bias && start !== undefined)
    throw site.error("out-of-range", "`bias`", "true when `bias_init` is given", "false");
  const usual: ir.Initializer = { kind: "uniform", bound: 1 / Math.sqrt(ir.elementCount(shape.slice(1))) };
  const weight = weightOf(place, "weight", shape, std === undefined ? usual : { kind: "normal", std }, site);
  if (!bias) return { weight };
  return {
    weight,
    bias: weightOf(place, "bias", shape.slice(0, 1), start === undefined ? usual : constant(start), site),
  };
}

/** A pooled vector counts as a map of one cell. */
const mapOrVector = kindOf(["map", "vector"]);
type Cells = ValueOf<"map" | "vector">;

const cellsOf = ({ kind, tensor }: Cells) =>
  asReal(kind === "map" ? tensor : ir.reshape(tensor, [...tensor.shape, 1, 1]));

function ofCells(like: Cells, tensor: ir.Tensor, stride = 1): Cells {
  if (like.kind === "vector") return { kind: "vector", tensor: ir.reshape(tensor, tensor.shape.slice(0, 2)) };
  return { kind: "map", tensor, stride: like.stride && like.stride * stride };
}

export const layers: Builtins = {
  Conv: layer(
    "Convolution with a square kernel. An even one needs an even `stride`, no larger than itself, and a `dilation` needs " +
      "a stride of 1. With `groups: x.channels` it is depthwise. `weight_std` draws the " +
      "weights from a normal distribution in place of PyTorch's default, and `bias_init` sets every bias. A pooled vector counts as a map of one cell.",
    {
      channels: channelCount,
      kernel: whole(1, 31),
      stride: optional(whole(1, 32), 1),
      groups: optional(channelCount, 1),
      ...initialValues,
      dilation: optional(whole(1, 32), 1),
    },
    mapOrVector,
    (settings, x, place, site) => {
      const { channels, kernel, stride, groups, dilation } = settings;
      if (widthOf(x) % groups !== 0 || channels % groups !== 0) {
        const message = `${groups} groups must divide both the ${widthOf(x)} input and the ${channels} output channels`;
        throw site.error("channel-mismatch", message);
      }
      const { weight, bias } = weightAndBias([channels, widthOf(x) / groups, kernel, kernel], settings, place, site);
      const filtered = convolve(cellsOf(x), weight, { stride, groups, dilation }, x, site);
      return ofCells(x, bias ? ir.biasAdd(filtered, bias) : filtered, stride);
    },
  ),

  BatchNorm: layer(
    "Batch normalisation. A `frozen` one uses its stored statistics in training too; its scale and shift still " +
      "learn. It stores one set of statistics, so a head that several levels share needs `LayerNorm`.",
    {
      momentum: optional(fraction, 0.1),
      epsilon: optional(positive, 1e-5),
      scale_init: optional(real, 1),
      frozen: optional(bool, false),
    },
    mapOrVector,
    ({ momentum, epsilon, scale_init, frozen }, x, { path }, site) => {
      const declare = (name: string, role: ir.Variable["role"], value: number): ir.Variable => {
        return { name: `${path}.${name}`, shape: [widthOf(x)], role, initial: constant(value) };
      };
      const read = (declaration: ir.Variable) => site.run.variable(declaration, site);
      const [scale, shift] = [read(declare("weight", "weight", scale_init)), read(declare("bias", "weight", 0))];
      const [mean, variance] = [declare("running_mean", "statistic", 0), declare("running_var", "statistic", 1)];
      const input = cellsOf(x);
      if (frozen || !site.run.root.training) {
        return ofCells(x, ir.frozenNorm(input, scale, shift, read(mean), read(variance), epsilon));
      }
      if (ir.elementCount(input.shape) === widthOf(x)) {
        const hint = "one value has no variance: train with a larger batch or size, or use `frozen: true`";
        throw site.error("map-too-small", "`BatchNorm`", `a batch of one with ${describe(x)}`, hint);
      }
      return ofCells(x, ir.batchNorm(input, scale, shift, epsilon, { mean, variance, momentum }));
    },
  ),

  LayerNorm: layer(
    "Normalises each cell over its channels, alike in training and deployment. It takes the place of group " +
      "normalisation, whose statistics span the map, and so differ between a training window and a whole frame.",
    { epsilon: optional(positive, 1e-5) },
    map,
    ({ epsilon }, x, place, site) => {
      const perChannel = (name: string, value: number) =>
        ir.reshape(weightOf(place, name, [widthOf(x)], constant(value), site), [1, widthOf(x), 1, 1]);
      if (widthOf(x) === 1)
        throw site.error("map-too-small", "`LayerNorm`", describe(x), "one channel has no variance");
      const input = asReal(x.tensor);
      const centred = ir.sub(input, ir.reduceMean(input, [1]));
      const deviation = ir.sqrt(ir.add(ir.reduceMean(ir.mul(centred, centred), [1]), epsilon));
      const scaled = ir.mul(ir.div(centred, deviation), perChannel("weight", 1));
      return { ...x, tensor: ir.add(scaled, perChannel("bias", 0)) };
    },
  ),

  Linear: layer(
    "A fully connected layer on a pooled vector, or on each row. It starts as `Conv` does.",
    { channels: channelCount, ...initialValues },
    kindOf(["vector", "rows"], "rows, or a pooled vector such as `global_avg` gives"),
    (settings, x, place, site) => {
      const { weight, bias } = weightAndBias([settings.channels, widthOf(x)], settings, place, site);
      const product = ir.matmul(asReal(x.tensor), ir.transpose(weight, [1, 0]));
      return { ...x, tensor: bias ? ir.add(product, bias) : product };
    },
  ),

  Dropout: layer(
    "In training, zeroes each value with probability `rate` and scales up the rest, afresh at each use. Deployed, it does nothing.",
    { rate: belowOne },
    kindOf(["map", "vector", "rows"]),
    ({ rate }, x, _, { run }) => {
      if (rate === 0 || !run.root.training) return x;
      const keys = ir.input(`${RANDOM_INPUT_PREFIX}dropout_${run.dropouts++}`, x.tensor.shape);
      return { ...x, tensor: ir.mul(asReal(x.tensor), ir.where(ir.less(keys, rate), 0, 1 / (1 - rate))) };
    },
  ),

  Learned: placed(
    "A positive number that training adjusts. Its weight, `log`, is the number's logarithm.",
    { start: positive },
    ({ start }, place, site) => ({
      kind: "scalar",
      tensor: ir.exp(weightOf(place, "log", [], constant(Math.log(start)), site)),
    }),
  ),
};
