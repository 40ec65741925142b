/** Built-ins that describe a training plan. src/language/plan.ts says what each value means. */
import type { Duration, Pretrained, Schedule, Transform } from "../../plan.js";
import type { Site } from "../run.js";
import {
  belowOne,
  between,
  checked,
  durationFrom,
  fraction,
  layerPath,
  listOf,
  nonNegative,
  numberWhere,
  oneOf,
  optional,
  positive,
  setting,
  whole,
} from "../types.js";
import { type Value, type ValueOf } from "../values.js";
import { builtin, type Builtins } from "./define.js";

const clip = optional(nonNegative, 0);
const warmup = optional(durationFrom("zero"));
const duration = durationFrom("above zero");
const ratio = between(0, 100);
const transforms = listOf(setting("transform"));

const transform = (value: Transform): Value => ({ kind: "transform", value });

function schedule(value: Schedule, warmup: Duration | undefined): Value {
  return { kind: "schedule", value: warmup?.count ? { ...value, warmup } : value };
}

const factors = { low: between(0.05, 20), high: between(0.05, 20) };

function inOrder({ low, high }: { low: number; high: number }, site: Site) {
  if (low > high) throw site.error("out-of-range", "`low`", `at most \`high\`, ${high}`, String(low));
  return { low, high };
}

function factorRange(kind: "gray_gain" | "contrast", doc: string) {
  return builtin(doc, factors, (range, site) => transform({ kind, ...inOrder(range, site) }));
}

const isFile = (source: string) => source.endsWith(".safetensors");
const weightSource = checked(
  "text",
  'a .safetensors file, or a Hugging Face name such as "timm/resnet50.a1_in1k"',
  (text) => (isFile(text.value) || /^\w[\w.-]*\/\w[\w.-]*(@\w[\w.-]*)?$/.test(text.value) ? text : undefined),
);

function sourceOf(text: ValueOf<"text">, { run }: Site): Pretrained["source"] {
  return isFile(text.value) ? { kind: "file", path: run.filePath(text) } : { kind: "hub", repo: text.value };
}

export const training: Builtins = {
  sgd: builtin(
    "Stochastic gradient descent with momentum. `clip` bounds the norm of all gradients together; 0 means no bound. Decay spares biases and batch-norm weights.",
    { rate: positive, momentum: optional(belowOne, 0.9), weight_decay: optional(fraction, 0), clip },
    ({ weight_decay: weightDecay, ...rest }) => ({ kind: "optimizer", value: { kind: "sgd", weightDecay, ...rest } }),
  ),

  adamw: builtin(
    "Adam with decoupled weight decay, which spares biases and batch-norm weights. `clip` is as in `sgd`.",
    {
      rate: positive,
      weight_decay: optional(fraction, 0.01),
      beta1: optional(belowOne, 0.9),
      beta2: optional(belowOne, 0.999),
      clip,
    },
    ({ weight_decay: weightDecay, ...rest }) => ({ kind: "optimizer", value: { kind: "adamw", weightDecay, ...rest } }),
  ),

  muon: builtin(
    "Muon: momentum with orthogonal updates for filters and matrices, and AdamW for the rest. It takes AdamW's rates.",
    { rate: positive, weight_decay: optional(fraction, 0.01), momentum: optional(belowOne, 0.95), clip },
    ({ weight_decay: weightDecay, ...rest }) => ({
      kind: "optimizer",
      value: { kind: "muon", weightDecay, beta1: 0.9, beta2: 0.999, ...rest },
    }),
  ),

  constant: builtin(
    "Keeps the rate. In every schedule, `warmup` is a duration over which the rate first rises.",
    { warmup },
    ({ warmup }) => schedule({ kind: "constant" }, warmup),
  ),

  cosine: builtin(
    "Lowers the rate along half a cosine, to `floor` times itself.",
    { floor: optional(fraction, 0), warmup },
    ({ floor, warmup }) => schedule({ kind: "cosine", floor }, warmup),
  ),

  decay: builtin(
    "Multiplies the rate by `factor` at each duration in the list `at`, or after `every` so long.",
    {
      factor: numberWhere("a number above 0, up to 1", (factor) => factor > 0 && factor <= 1),
      at: optional(listOf(duration), []),
      every: optional(duration),
      warmup,
    },
    ({ factor, at, every, warmup }, site) => {
      if (at.length === 0 && !every) throw site.error("missing-argument", "decay", "at` or `every");
      return schedule({ kind: "decay", factor, at, ...(every && { every }) }, warmup);
    },
  ),

  pretrained: builtin(
    "Starts a layer from saved weights. A `source` that ends in `.safetensors` is a file; any other is a Hugging Face name, which `@` and a commit may pin.",
    { layer: layerPath, source: weightSource },
    ({ layer, source }, site) => ({ kind: "pretrained", value: { layer, source: sourceOf(source, site) } }),
  ),

  synthetic: builtin("The generated, synthetic data set.", {}, () => ({ kind: "synthetic", value: null })),

  online: builtin(
    "An epoch shows each image once, transformed afresh. With `by_boxes` above 0, an image's share of the epoch is its " +
      "count of targets, or 1 if it has none, to that power.",
    { transforms, by_boxes: optional(fraction, 0) },
    ({ transforms, by_boxes: byBoxes }) => ({
      kind: "augmentation",
      value: { kind: "online", transforms, ...(byBoxes > 0 && { byBoxes }) },
    }),
  ),

  direct: builtin(
    "An epoch shows each image as it is, and `ratio` transformed copies of it.",
    { transforms, ratio },
    (settings) => ({ kind: "augmentation", value: { kind: "weighted", ...settings, balance: [] } }),
  ),

  weighted: builtin(
    "An epoch shows each image as it is, and `ratio` transformed copies on average: more of those rare by `balance`.",
    { transforms, ratio, balance: optional(listOf(setting("bins")), []) },
    (settings) => ({ kind: "augmentation", value: { kind: "weighted", ...settings } }),
  ),

  bins: builtin(
    'Groups boxes by "width" or "aspect", in bins of `step`, for the `balance` of `weighted`.',
    { feature: oneOf("width", "aspect"), step: positive },
    (value) => ({ kind: "bins", value }),
  ),

  rescale: builtin(
    "Zooms a `share` of the windows by a factor from `low` to `high`. Any zoom blurs a little, so the rest show what a " +
      "frame really looks like.",
    { ...factors, share: optional(fraction, 1) },
    ({ share, ...range }, site) => transform({ kind: "rescale", ...inOrder(range, site), ...(share < 1 && { share }) }),
  ),
  gray_gain: factorRange("gray_gain", "Multiplies grey levels by a factor from `low` to `high`."),
  contrast: factorRange("contrast", "Stretches grey levels about their mean, by a factor from `low` to `high`."),

  rotate: builtin("Turns by up to `degrees` either way.", { degrees: between(0, 180) }, ({ degrees }) =>
    transform({ kind: "rotate", degrees }),
  ),

  flip: builtin(
    'Mirrors half of the windows: "horizontal" or "vertical".',
    { axis: optional(oneOf("horizontal", "vertical"), "horizontal") },
    ({ axis }) => transform({ kind: "flip", axis }),
  ),

  brightness: builtin("Adds up to `shift` either way, on a scale from 0 to 1.", { shift: fraction }, ({ shift }) =>
    transform({ kind: "brightness", shift }),
  ),

  noise: builtin("Adds Gaussian noise with a deviation of up to `std`.", { std: fraction }, ({ std }) =>
    transform({ kind: "noise", std }),
  ),

  still: builtin(
    "In a `share` of the windows, the earlier frames repeat the present one. It teaches a detector of motion to find what hovers.",
    { share: fraction },
    ({ share }) => transform({ kind: "still", share }),
  ),

  invert: builtin(
    "In a `share` of the windows, black and white change places, as between white-hot and black-hot.",
    { share: fraction },
    ({ share }) => transform({ kind: "invert", share }),
  ),

  mosaic: builtin(
    "A `share` of the windows is cut into four tiles, each drawn as a window of its own from one of the batch's frames. " +
      "The share is below 1, as only a whole window holds the largest targets.",
    { share: belowOne },
    ({ share }) => transform({ kind: "mosaic", share }),
  ),

  decoys: builtin(
    "A `share` of the windows from frames with no box is centred on a labelled background object, or else on a spot " +
      "that stands out. It is enlarged up to 2.5 times, turned and made bolder, so that a far bird stands in for a near one.",
    { share: fraction },
    ({ share }) => transform({ kind: "decoys", share }),
  ),

  paste: builtin(
    "Adds up to so many targets from the batch's frames, and hard negatives: labelled background objects, most of them " +
      "brought to a target's size, or else spots that stand out in frames with no box.",
    { targets: optional(whole(0, 32), 0), distractors: optional(whole(0, 32), 0) },
    (counts) => transform({ kind: "paste", ...counts }),
  ),
};
