/** What `detect` says of a frame, and where it goes. */
import type { NamedDetection } from "../../vision/detector.js";
import type { Frame } from "../../vision/frame.js";
import type { TrackEvent } from "../../vision/track/tracker.js";

/** Of the source itself. `slow` means that its frames are too far apart for any track to be confirmed. */
export interface SourceEvent {
  readonly event: "offline" | "online" | "slow";
  /** In the source's seconds. */
  readonly time: number;
  readonly cause?: string;
}

export type WatchEvent = TrackEvent | SourceEvent;

interface Result {
  readonly source: string;
  /** In seconds from the source's start. */
  readonly time?: number;
  /** Of a live source: when this happened, in ISO 8601. */
  readonly clock?: string;
  readonly detections: readonly (NamedDetection & { readonly track?: number })[];
  readonly events?: readonly WatchEvent[];
}

export interface FrameResult extends Result {
  /** Within its source, from 0; an image is one frame. */
  readonly frame: number;
  readonly width: number;
  readonly height: number;
  /** Of a live source: the frames dropped just before this one. */
  readonly dropped?: number;
  /** The frame may hold more targets than the model keeps. */
  readonly truncated?: true;
  readonly picture?: string;
}

/** A live source has gone or come back: there are events, and no frame. */
export interface OutageResult extends Result {
  readonly frame?: undefined;
}

export type WatchResult = FrameResult | OutageResult;

/** It touches no file before its first frame, so a call that fails to start leaves earlier results alone. */
export interface Output {
  /** `candidates` holds the boxes below the threshold too. An output that is a table must not read `pixels`. */
  write(result: FrameResult, pixels: Frame, candidates: readonly NamedDetection[]): void | Promise<void>;
  close?(): void | Promise<void>;
}

export interface Destination {
  /** As the user gave it. */
  readonly name: string;
  /** Makes an empty file, and gives its path. */
  readonly create: () => Promise<string>;
}
