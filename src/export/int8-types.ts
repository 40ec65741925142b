/** The library's types for INT8. They stand apart because onnx-proto's do not compile in a user's strict project. */
import type { ReadOptions } from "../data/dataset.js";

export interface Int8Options extends ReadOptions {
  /** The run's own by default. */
  readonly data?: string;
  /** The most points of AP50, out of 100, that may be lost. */
  readonly maxLoss?: number;
  readonly onScored?: (done: number, total: number) => void;
}

export interface Accuracy {
  /** From 0 to 1. */
  readonly ap: number;
  readonly ap50: number;
}

export interface Int8Report {
  /** The val split's label file, and its number of images. */
  readonly source: string;
  readonly images: number;
  readonly before: Accuracy;
  readonly after: Accuracy;
  readonly maxLoss: number;
}
