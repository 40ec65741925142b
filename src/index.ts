/** suavc as a library. */
export { compile, SpecError } from "./language/files.js";
export type { Frame } from "./vision/frame.js";
export type { Box } from "./vision/box.js";
export { loadDetector, type Detector, type DetectorOptions } from "./models/open.js";
export type { NamedDetection, StreamResult } from "./vision/detector.js";
export type { Stream, StreamOptions } from "./vision/stream.js";
export { movePoint, type CameraMotion } from "./vision/camera.js";
export type { CompiledDetector } from "./language/elaborate/detector.js";
export { UsageError, UserError } from "./base/errors.js";
export type { Metrics } from "./scoring/metrics.js";
export { exportModel, type ExportOptions, type ExportResult } from "./export/export.js";
export type { Size } from "./vision/size.js";
export type { Progress } from "./training/loop.js";
export { resume, train, type ResumeOptions, type TrainOptions, type TrainResult } from "./training/train.js";
export { detectFiles as watch, type DetectOptions as WatchOptions } from "./watch/files.js";
export type { FrameResult, OutageResult, SourceEvent, WatchEvent, WatchResult } from "./watch/outputs/output.js";
