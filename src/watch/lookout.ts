/** Searches one recording's frames in order, and says what happens in them. */
import type { Outage } from "../media/live.js";
import { oneAtATime } from "../system/calls.js";
import { frameDetector, type StreamResult } from "../vision/detector.js";
import type { Frame } from "../vision/frame.js";
import type { Model } from "../vision/model.js";
import { formatSize } from "../vision/size.js";
import type { Stream } from "../vision/stream.js";
import { LONGEST_BLINDNESS } from "../vision/track/linker.js";
import { Tracker } from "../vision/track/tracker.js";
import type { FrameResult, WatchEvent } from "./outputs/output.js";

/** One late frame is a hiccup; so many in a row are the source's pace. */
const SLOW_FRAMES = 2;

export const TOO_SLOW = `frames that are over ${LONGEST_BLINDNESS} s apart confirm no track`;

type Searched = Pick<FrameResult, "detections" | "events" | "truncated"> & Pick<StreamResult, "candidates">;

export class Lookout {
  private readonly stream: Stream<StreamResult>;
  private readonly tracker?: Tracker;
  private last?: { time: number; size: string };
  private lateFrames = 0;
  private readonly inOrder = oneAtATime();

  constructor(model: Model, track: boolean) {
    this.stream = frameDetector(model).stream({ forTracking: track });
    this.tracker = track ? new Tracker(model) : undefined;
  }

  /** Calls may overlap. Frames with no time of their own all get the same one, and so stand alone. */
  search(pixels: Frame, time = 0): Promise<Searched> {
    const pushed = this.stream.push(pixels, time);
    // A failure is met in its turn.
    pushed.catch(() => {});
    return this.inOrder(async () => this.follow(await pushed, formatSize(pixels), time));
  }

  private follow({ detections, candidates, motion, isFull }: StreamResult, size: string, time: number): Searched {
    const { tracker, last } = this;
    this.last = { time, size };
    // In a picture of another size, the places of the last one mean nothing.
    const lost = last && size !== last.size ? (tracker?.loseAll(time) ?? []) : [];
    const truncated = isFull ? ({ truncated: true } as const) : {};
    if (!tracker) return { detections, candidates, ...truncated };

    const tracked = tracker.update(candidates, time, motion);
    const numbers = new Map(tracked.detections.map(({ box, track }) => [box, track === undefined ? {} : { track }]));
    this.lateFrames = last && time - last.time > LONGEST_BLINDNESS ? this.lateFrames + 1 : 0;
    const slow = this.lateFrames === SLOW_FRAMES ? [{ event: "slow", time, cause: TOO_SLOW } as const] : [];
    const events = [...lost, ...tracked.events, ...slow];
    return {
      detections: detections.map((found) => ({ ...found, ...numbers.get(found.box) })),
      candidates,
      events,
      ...truncated,
    };
  }

  /** No frame will come to end the open tracks, so they are lost now. */
  interrupt({ event, time, cause }: Outage): WatchEvent[] {
    this.stream.reset();
    return [{ event, time, ...(cause && { cause }) }, ...(this.tracker?.loseAll(time) ?? [])];
  }
}
