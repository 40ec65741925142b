/** Searches the sources of one recording in order. */
import { DivergedError, UsageError, UserError } from "../base/errors.js";
import { ahead, counted, sumOf } from "../base/lists.js";
import { nameOf, type FeedOptions, type Source } from "../media/feed.js";
import type { TimedFrame } from "../media/ffmpeg.js";
import type { Outage } from "../media/live.js";
import { framesOf, isStill } from "../media/sources.js";
import type { NamedDetection } from "../vision/detector.js";
import type { Frame } from "../vision/frame.js";
import type { Model } from "../vision/model.js";
import { formatSize } from "../vision/size.js";
import { Lookout } from "./lookout.js";
import type { OutputOptions } from "./outputs/open.js";
import type { FrameResult, WatchResult } from "./outputs/output.js";

export interface SearchOptions extends Pick<FeedOptions, "signal">, Pick<OutputOptions, "video" | "log"> {
  readonly track?: boolean;
  /** The rate of what records no times: a bare stream, or each folder's images, which become one recording. */
  readonly fps?: number;
}

export interface Search extends SearchOptions, FeedOptions {
  readonly model: Model;
}

/** Of the source at `position` in its recording. A frame's result comes with the other two. */
export interface Found {
  readonly position: number;
  readonly result: WatchResult | UserError;
  readonly pixels?: Frame;
  readonly candidates?: readonly NamedDetection[];
}

/** Gives what is found in each recording, in order. It may leave `pixels` out unless they are needed. */
export type Searcher = (
  recordings: readonly Source[][],
  search: Search,
  needsPixels: boolean,
) => AsyncIterable<AsyncIterable<Found> | Iterable<Found>>;

/** How many are waiting to be searched. A live source wants each answer soon, and files want them all soon. */
export function framesIn(sources: readonly Source[]): number {
  return sumOf(sources, (source) => (isStill(source) ? 1 : typeof source === "string" ? Infinity : 0));
}

/** `lack` says what has no times. */
export function refuseUntimed({ track, video, fps }: SearchOptions, lack: string, looksBack = false): void {
  const user = track ? "--track" : video !== undefined ? "--video" : looksBack && "a model of motion";
  if (fps !== undefined || !user) return;
  throw new UsageError(`${user} needs each frame's time, and ${lack}`, "Give the recording's rate, as in --fps 30.");
}

/** `position` is the source's in its recording. */
function timeOf(source: Source, position: number, frame: TimedFrame, options: Search): number | undefined {
  const { fps, log } = options;
  if (isStill(source)) return fps && position / fps;
  if (frame.isUntimed) {
    refuseUntimed(options, `${nameOf(source)} records none`, options.model.past.length > 0);
    return fps && frame.index / fps;
  }
  if (fps !== undefined && frame.index === 0) log?.(`note: ${nameOf(source)} has its own times, and --fps is not used`);
  return frame.time;
}

const clockOf = (arrival: number) => new Date(arrival).toISOString();

/** What the source at `position` in its recording gave. */
type Arrival = { readonly source: string; readonly position: number } & (
  | { readonly pixels: Frame; readonly place: Omit<FrameResult, "source" | "detections"> }
  | { readonly other: Outage | UserError }
);

/** A source whose position comes to be `refused` is read no further. */
async function* arrivalsOf(
  recording: readonly Source[],
  refused: ReadonlySet<number>,
  options: Search,
): AsyncGenerator<Arrival> {
  const { log, signal } = options;
  for (const [position, source] of recording.entries()) {
    if (signal?.aborted) return;
    const name = nameOf(source);
    let [searched, passed, isLive, size] = [0, 0, false, ""];
    for await (const item of framesOf(source, options)) {
      if (item instanceof UserError || "event" in item) {
        yield { source: name, position, other: item };
        continue;
      }
      const { pixels, index, arrival } = item;
      const time = timeOf(source, position, item, options);
      const live = arrival === undefined ? {} : { clock: clockOf(arrival), dropped: index - passed };
      if (size && size !== formatSize(pixels))
        log?.(`note: ${name} changes from ${size} to ${formatSize(pixels)} at frame ${index}`);
      [searched, passed, isLive, size] = [searched + 1, index + 1, arrival !== undefined, formatSize(pixels)];
      const place = { frame: index, time, ...live, width: pixels.width, height: pixels.height };
      yield { source: name, position, pixels, place };
      if (refused.has(position)) break;
    }
    if (isLive) log?.(`${name}: searched ${counted(searched, "frame")}, and dropped ${passed - searched}`);
  }
}

export async function* searchRecording(recording: readonly Source[], options: Search): AsyncGenerator<Found> {
  const { model } = options;
  const lookout = new Lookout(model, options.track ?? false);
  const refused = new Set<number>();

  async function consider(arrival: Arrival) {
    const { source, position } = arrival;
    if ("other" in arrival) {
      const { other } = arrival;
      if (other instanceof UserError) return { position, result: other };
      const events = lookout.interrupt(other);
      return { position, result: { source, time: other.time, clock: clockOf(other.arrival), detections: [], events } };
    }
    const { pixels, place } = arrival;
    try {
      const { candidates, ...said } = await lookout.search(pixels, place.time);
      return { position, pixels, candidates, result: { source, ...place, ...said } };
    } catch (error) {
      // Frames that do not fit the model, as of another depth, are the fault of their source alone.
      if (!(error instanceof UserError) || error instanceof DivergedError) throw error;
      return { position, isMisfit: true, result: new UserError(`${source}: ${error.message}`, error.hint) };
    }
  }

  for await (const found of ahead(arrivalsOf(recording, refused, options), model.overlap ?? 0, consider)) {
    if (options.signal?.aborted) return;
    if (refused.has(found.position)) continue;
    if (found.isMisfit) refused.add(found.position);
    yield found;
  }
}
