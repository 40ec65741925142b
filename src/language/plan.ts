/** What a spec's `train` section says beside its loss: plain data, which workers can receive. */
import type { Optimizer } from "../graph/optimizer.js";
import type { Size } from "../vision/size.js";

export interface Duration {
  readonly count: number;
  readonly unit: "steps" | "epochs";
}

/** Multiplies the optimiser's rate. Durations stretch with the run under `--steps` and `--time`. */
export type Schedule = { readonly warmup?: Duration } & (
  | { readonly kind: "constant" }
  | { readonly kind: "cosine"; readonly floor: number }
  | { readonly kind: "decay"; readonly factor: number; readonly at: readonly Duration[]; readonly every?: Duration }
);

/** Grey levels run from 0 to 1. Each window draws its own value from each range. */
export type Transform =
  /** Log-uniform zoom, in all windows or in a `share` of them. */
  | { readonly kind: "rescale"; readonly low: number; readonly high: number; readonly share?: number }
  /** Uniform within ±degrees. */
  | { readonly kind: "rotate"; readonly degrees: number }
  /** Half of the windows are mirrored. */
  | { readonly kind: "flip"; readonly axis: "horizontal" | "vertical" }
  /** Multiplies every level, by a log-uniform factor. */
  | { readonly kind: "gray_gain"; readonly low: number; readonly high: number }
  /** Stretches levels about the window's mean, by a log-uniform factor. */
  | { readonly kind: "contrast"; readonly low: number; readonly high: number }
  /** Adds one level within ±shift. */
  | { readonly kind: "brightness"; readonly shift: number }
  /** Gaussian noise, its deviation uniform from 0 to `std`. */
  | { readonly kind: "noise"; readonly std: number }
  /** In this share of the windows, the earlier frames repeat the present one. */
  | { readonly kind: "still"; readonly share: number }
  /** In this share of the windows, black and white change places. */
  | { readonly kind: "invert"; readonly share: number }
  /** This share of the windows is made of four tiles, from as many of the batch's frames. */
  | { readonly kind: "mosaic"; readonly share: number }
  /** Of the windows from frames with no box, this share shows what stands out there, enlarged and turned. */
  | { readonly kind: "decoys"; readonly share: number }
  /** Adds from 0 to this many targets, and spots from frames with no target, out of the batch's frames. */
  | { readonly kind: "paste"; readonly targets: number; readonly distractors: number };

export interface BalanceBins {
  readonly feature: "width" | "aspect";
  readonly step: number;
}

export type Augmentation =
  /** An epoch has a window for each image. Images share them by their counts of targets to the power `byBoxes`. */
  | { readonly kind: "online"; readonly transforms: readonly Transform[]; readonly byBoxes?: number }
  /** An epoch shows each image once as it is, and `ratio` transformed copies on average, more of rare shapes. */
  | {
      readonly kind: "weighted";
      readonly transforms: readonly Transform[];
      readonly ratio: number;
      /** Empty for `direct`: every image gets `ratio` copies. */
      readonly balance: readonly BalanceBins[];
    };

export interface Pretrained {
  /** The layer's path, such as `backbone`; the file's names are relative to it. */
  readonly layer: string;
  readonly source: { readonly kind: "hub"; readonly repo: string } | { readonly kind: "file"; readonly path: string };
}

/** `declaredIn` is the spec file that holds the `data` line. */
export type DefaultData =
  { readonly kind: "folder"; readonly path: string } | { readonly kind: "synthetic"; readonly declaredIn: string };

export interface TrainingPlan {
  /** The windows behind one update of the weights. */
  readonly batch: number;
  /** In how many equal parts the batch passes through the network. It divides `batch`. */
  readonly accumulate: number;
  readonly length: Duration;
  readonly optimizer: Optimizer;
  readonly schedule: Schedule;
  /** The horizon of the weights' moving average, as a share of the steps so far; 0 for no average. */
  readonly average: number;
  readonly init: readonly Pretrained[];
  /** The paths of layers that training leaves as they are. */
  readonly freeze: readonly string[];
  readonly augment: Augmentation;
  /** The size of the training windows: `crop`, or else the input's size. */
  readonly window: Size;
  /** The share of windows that are placed over a target, where a frame is larger than a window. */
  readonly focus: number;
  readonly data?: DefaultData;
}
