/** Searches one recording's frames in order, and says what happens in them. */
import type { Outage } from "../media/live.js";
import type { Frame } from "../vision/frame.js";
import type { Model } from "../vision/model.js";
import { toFrame } from "../vision/pixels.js";
import { passes, searchFrame } from "../vision/search.js";
import { formatSize } from "../vision/size.js";
import { LONGEST_BLINDNESS } from "../vision/track/linker.js";
import { Tracker } from "../vision/track/tracker.js";
import type { FrameResult, WatchEvent } from "./outputs/output.js";

/** One late frame is a hiccup; so many in a row are the source's pace. */
const SLOW_FRAMES = 2;

export const TOO_SLOW = `frames that are over ${LONGEST_BLINDNESS} s apart confirm no track`;

export class Lookout {
  private readonly tracker?: Tracker;
  private last?: { time: number; size: string };
  private lateFrames = 0;

  constructor(
    private readonly model: Model,
    track: boolean,
  ) {
    this.tracker = track ? new Tracker(model) : undefined;
  }

  /** A frame with no time stands alone. */
  async search(pixels: Frame, time?: number): Promise<Pick<FrameResult, "detections" | "events" | "truncated">> {
    const { model, tracker, last } = this;
    const size = formatSize(pixels);
    // In a picture of another size, the places of the last one mean nothing.
    const lost = time === undefined || (last && size !== last.size) ? this.forget(time ?? 0) : [];
    const found = await searchFrame(model, toFrame(pixels, model.channels));
    const named = found.map(({ box, score, label }) => ({ box, score, class: model.classes[label]! }));
    const tracked = tracker?.update(named, time!);
    const detections = (tracked?.detections ?? named).filter((detection) => passes(detection, model.threshold));
    this.last = time === undefined ? undefined : { time, size };
    if (!tracked) return { detections };

    this.lateFrames = last && time! - last.time > LONGEST_BLINDNESS ? this.lateFrames + 1 : 0;
    const slow = this.lateFrames === SLOW_FRAMES ? [{ event: "slow", time: time!, cause: TOO_SLOW } as const] : [];
    return { detections, events: [...lost, ...tracked.events, ...slow] };
  }

  /** No frame will come to end the open tracks, so they are lost now. */
  interrupt({ event, time, cause }: Outage): WatchEvent[] {
    return [{ event, time, ...(cause && { cause }) }, ...this.forget(time)];
  }

  private forget(time: number): WatchEvent[] {
    return this.tracker?.loseAll(time) ?? [];
  }
}
