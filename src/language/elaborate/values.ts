/** What a spec's expressions evaluate to. N is the batch, C the channels or columns, R the rows. */
import { counted } from "../../base/lists.js";
import type { AnchorLevel } from "../../graph/boxes/geometry.js";
import type { Matches, Truth } from "../../graph/boxes/match.js";
import type { SelectionRule } from "../../graph/boxes/select.js";
import { dim, type Tensor } from "../../graph/ir/index.js";
import type { Optimizer } from "../../graph/optimizer.js";
import type { Scaling } from "../../vision/scaling.js";
import { formatSize, type Size } from "../../vision/size.js";
import type { Augmentation, BalanceBins, Duration, Pretrained, Schedule, Transform } from "../plan.js";
import type { Expression, Word } from "../syntax/tree.js";
import type { Lazy, Site } from "./run.js";

/** The identity that rows, boxes and samples share when their rows correspond. */
export interface BoxSet {
  /** Such as `15360 anchors`. */
  readonly description: string;
  /** N×R×1 bool: the rows that take part in a sum. Absent when all do. */
  readonly valid?: Tensor;
  readonly levels?: readonly AnchorLevel[];
  /** The set that this one was drawn from, by N×R `indices` or else row for row. */
  readonly origin?: { readonly set: BoxSet; readonly indices?: Tensor };
}

/** Where a layer is bound, which names its weights. */
export interface Place {
  readonly path: string;
  /** The detector's binding that holds it. Absent inside a block. */
  readonly owner?: string;
}

/** A value with the place in the source that gave it. */
export interface Operand {
  readonly value: Value;
  readonly site: Site;
}

export interface Given extends Operand {
  readonly name?: Word;
}

export type Apply = (args: readonly Given[], site: Site, place?: Place) => Value;

/** A map's size remembers its stride: the input pixels from one cell to the next. */
export interface GridSize extends Size {
  readonly stride?: number;
}

/** The input's scaling and the parts of a training plan, which only built-ins make. */
export interface Settings {
  duration: Duration;
  scaling: Scaling;
  optimizer: Optimizer;
  schedule: Schedule;
  transform: Transform;
  augmentation: Augmentation;
  bins: BalanceBins;
  pretrained: Pretrained;
  synthetic: null;
  auto: null;
}

type Contents = { [Kind in keyof Settings]: { value: Settings[Kind] } } & {
  number: { value: number };
  bool: { value: boolean };
  text: { value: string; literal: Expression };
  size: { value: GridSize };
  list: { items: readonly Lazy[]; place?: Place };
  record: { fields: ReadonlyMap<string, Lazy> };
  function: { name: string; apply: Apply };
  layer: { name: string; apply: Apply; place: Place };
  /** N×C×H×W. A map stretched to a size of other proportions has no stride. */
  map: { tensor: Tensor; stride?: number };
  /** N×C. */
  vector: { tensor: Tensor };
  /** One value for the whole batch. */
  scalar: { tensor: Tensor };
  /** N×R×C. */
  rows: { tensor: Tensor; set: BoxSet };
  /** N×R×4, or 1×R×4 for anchors. */
  boxes: { tensor: Tensor; set: BoxSet };
  samples: { matches: Matches; set: BoxSet };
  truth: { truth: Truth };
  detections: { boxes: Tensor; scores: Tensor; rule: SelectionRule };
};

export type Kind = keyof Contents;
export type ValueOf<K extends Kind> = { [Each in K]: { readonly kind: Each } & Readonly<Contents[Each]> }[K];
export type Value = ValueOf<Kind>;

export const TENSOR_KINDS = ["map", "vector", "scalar", "rows"] as const;
export type TensorValue = ValueOf<(typeof TENSOR_KINDS)[number]>;

export function isTensor(value: Value): value is TensorValue {
  return (TENSOR_KINDS as readonly Kind[]).includes(value.kind);
}

export const KIND_NAMES: Record<Kind, string> = {
  number: "a number",
  bool: "true or false",
  text: "text",
  size: "a size",
  duration: "a duration, such as `500 steps` or `5 epochs`",
  list: "a list",
  record: "a record",
  function: "a function",
  layer: "a layer",
  map: "a map",
  vector: "a pooled vector",
  scalar: "a scalar",
  rows: "rows",
  boxes: "boxes",
  samples: "samples",
  truth: "the truth",
  detections: "the result of `detect`",
  scaling: "`min_max(...)` or `levels(...)`",
  optimizer: "an optimiser",
  schedule: "a schedule",
  transform: "a transform",
  augmentation: "`online(...)`, `direct(...)` or `weighted(...)`",
  bins: "`bins(...)`",
  pretrained: "`pretrained(...)`",
  synthetic: "`synthetic()`",
  auto: "`auto`",
};

export function gridOf({ tensor, stride }: ValueOf<"map">): GridSize {
  return { width: dim(tensor, 3), height: dim(tensor, 2), stride };
}

export function formatGrid(grid: GridSize): string {
  return `${formatSize(grid)}, ${grid.stride === undefined ? "no stride" : `stride ${grid.stride}`}`;
}

/** A map's or vector's channels, or the columns of rows. */
export function widthOf({ kind, tensor }: TensorValue): number {
  return kind === "scalar" ? 1 : dim(tensor, kind === "rows" ? 2 : 1);
}

export function describe(value: Value): string {
  switch (value.kind) {
    case "number":
    case "bool":
      return String(value.value);
    case "text":
      return `"${value.value}"`;
    case "size":
      return formatSize(value.value);
    case "duration":
      return `${value.value.count} ${value.value.unit}`;
    case "list":
      return `a list of ${counted(value.items.length, "item")}`;
    case "function":
      return `the function \`${value.name}\``;
    case "layer":
      return `the layer \`${value.place.path}\``;
    case "map":
      return `a ${formatSize(gridOf(value))} map of ${counted(widthOf(value), "channel")}`;
    case "rows":
      return `rows of ${counted(widthOf(value), "column")}`;
    default:
      return KIND_NAMES[value.kind];
  }
}

export const numberValue = (value: number): Value => ({ kind: "number", value });
export const boolValue = (value: boolean): Value => ({ kind: "bool", value });
