/** What a spec compiles to. N is the batch, A the anchors, K the boxes kept, T the truth's capacity. */
import type { AnchorLevel } from "../../graph/boxes/geometry.js";
import type { IouThresholds } from "../../graph/boxes/match.js";
import type { InsideRule } from "../../graph/boxes/match-inside.js";
import type { Selection, SelectionRule } from "../../graph/boxes/select.js";
import type { Tensor } from "../../graph/ir/index.js";
import type { InputSpec } from "../../vision/model.js";
import type { Size } from "../../vision/size.js";
import type { TrainingPlan } from "../plan.js";

export interface DeploymentOptions {
  readonly size?: Size;
  /** A number or `ANY_BATCH`; 1 by default. */
  readonly batch?: number;
  readonly threshold?: number;
  /** One for each class, in place of `threshold`. */
  readonly thresholds?: readonly number[];
  readonly nmsIou?: number;
  /** How many of the best boxes enter NMS. */
  readonly candidates?: number;
  /** How many boxes come out of it. */
  readonly keep?: number;
  /** Only `dense` is wanted, with no selection on the way to it. A two-stage spec is refused. */
  readonly raw?: boolean;
}

export interface LayerSummary {
  /** The binding in the detector, such as `backbone`, or `rpn.head` inside a section. */
  readonly name: string;
  /** Such as `ResNet` or `3 x Conv`. */
  readonly kind: string;
  /** What it gave and the output reads, such as `32x32x1024 /16`. */
  readonly outputs: readonly string[];
  readonly parameters: number;
  /** Two for each multiply-add of its convolutions and matrix products, on one image. */
  readonly flops: number;
}

export interface LevelSummary {
  /** In cells. */
  readonly grid: Size;
  readonly stride: number;
  /** The side, in input pixels, of what one cell sees along the lateral path. Absent if it sees no pixel that way. */
  readonly receptiveField?: number;
  /** The sizes of one cell's anchors. */
  readonly shapes: readonly Size[];
}

/** Ahead of a selection: N×A×4 corners, clipped to the input, and N×A×classes scores. */
export type Dense = { readonly boxes: Tensor; readonly scores: Tensor };

/** The spec's `output`, from the input `image`, with stored batch-norm statistics. */
export interface Deployment {
  readonly size: Size;
  readonly anchors: number;
  readonly levels: readonly LevelSummary[];
  /** What each `propose` chooses from, with the sigmoid of its scores. Empty for a single stage. */
  readonly earlierStages: readonly Dense[];
  /** What `detect` chooses from. After `propose`, it has a row for each proposal. */
  readonly dense: Dense;
  readonly selected: Selection;
  readonly rule: SelectionRule;
  readonly layers: readonly LayerSummary[];
}

export interface TrainingOptions {
  readonly truthCapacity: number;
}

/** How one of the `match` built-ins gives targets to a grid of anchors. */
export interface Matcher {
  readonly rule:
    | ({ readonly kind: "iou" } & IouThresholds)
    | { readonly kind: "nearest" | "fields"; readonly count: number }
    | ({ readonly kind: "inside" } & InsideRule);
  readonly levels: readonly AnchorLevel[];
}

export interface CompiledDetector extends InputSpec {
  /** As declared, such as `Fusion`. */
  readonly name: string;
  readonly classes: readonly string[];
  /** Absent when the spec has no `train` section. */
  readonly plan?: TrainingPlan;
  /** One spec text with imports, parents and overrides worked in. It compiles to the same detector. */
  resolvedSource(): string;
  deployment(options?: DeploymentOptions): Deployment;
  /** The scalar loss terms by name, on `plan.batch / plan.accumulate` windows. Their sum is the loss. */
  losses(options: TrainingOptions): Record<string, Tensor>;
  /** The matchers on anchor grids that the loss reads, at the training window or else at `size`. None without a plan. */
  matchers(options?: { readonly size?: Size }): Matcher[];
  /** The tensor of a binding as deployment computes it. The path may go on into a record: `features.logits`. */
  probe(path: string, options?: DeploymentOptions): Tensor;
}
