/** suavc as a library. */
export { compile, SpecError } from "./compile.js";
export type { Box, Frame } from "./data/dataset.js";
export { loadDetector, type Detector, type DetectorOptions, type NamedDetection } from "./detect/open.js";
export type { CompiledDetector } from "./elaborate/detector.js";
export { UsageError, UserError } from "./errors.js";
export type { Metrics } from "./evaluate/metrics.js";
export { exportModel, type ExportOptions, type ExportResult } from "./export/export.js";
export type { Size } from "./plan.js";
export type { Progress } from "./train/loop.js";
export { resume, train, type ResumeOptions, type TrainOptions, type TrainResult } from "./train/train.js";
