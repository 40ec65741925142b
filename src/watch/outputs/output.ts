/** What `detect` says of a frame, and where it goes. */
import type { NamedDetection } from "../../vision/detector.js";
import type { Frame } from "../../vision/frame.js";
import type { TrackEvent } from "../../vision/track/tracker.js";

export interface FrameResult {
  readonly source: string;
  /** Within its source, from 0; an image is one frame. */
  readonly frame: number;
  /** In seconds from the source's start. */
  readonly time?: number;
  /** Of a live source: when the frame came, in ISO 8601, and the frames dropped just before it. */
  readonly clock?: string;
  readonly dropped?: number;
  readonly detections: readonly (NamedDetection & { readonly track?: number })[];
  readonly events?: readonly TrackEvent[];
  readonly picture?: string;
}

/** It touches no file before its first frame, so a call that fails to start leaves earlier results alone. */
export interface Output {
  write(result: FrameResult, pixels: Frame): void | Promise<void>;
  close?(): void | Promise<void>;
}
