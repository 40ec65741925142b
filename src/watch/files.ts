/** Runs a detector over images, videos or a live source, and writes and sends what was asked for. */
import { dirname } from "node:path";
import { DivergedError, UsageError, UserError } from "../base/errors.js";
import { ahead, counted, sumOf } from "../base/lists.js";
import { imageFinder } from "../data/image-finder.js";
import { nameOf, type FeedOptions, type Source } from "../media/feed.js";
import type { TimedFrame } from "../media/ffmpeg.js";
import type { Outage } from "../media/live.js";
import { framesOf, isStill, listSources } from "../media/sources.js";
import type { Detector } from "../models/open.js";
import type { Frame } from "../vision/frame.js";
import type { Model } from "../vision/model.js";
import { formatSize } from "../vision/size.js";
import { LONGEST_BLINDNESS } from "../vision/track/linker.js";
import { Lookout, TOO_SLOW } from "./lookout.js";
import { openNotifier, type Notifier } from "./notify/notifier.js";
import { isDrawn, openOutputs, type OutputOptions, type Outputs } from "./outputs/open.js";
import type { FrameResult, WatchResult } from "./outputs/output.js";

export interface DetectOptions extends Pick<FeedOptions, "signal">, OutputOptions {
  readonly track?: boolean;
  /** The rate of what records no times: a bare stream, or each folder's images, which become one recording. */
  readonly fps?: number;
  /** Webhooks and MQTT brokers that get every event. This turns `track` on. */
  readonly notify?: readonly string[];
}

interface Search extends DetectOptions, FeedOptions, Outputs {
  readonly model: Model;
  readonly notifier?: Notifier;
}

/** Sources that share a clock and a tracker: a video, or images that follow each other in one folder. */
function recordingsOf(sources: readonly Source[]): Source[][] {
  const recordings: Source[][] = [];
  sources.forEach((source, index) => {
    const before = sources[index - 1];
    const follows = before && isStill(before) && isStill(source) && dirname(before) === dirname(source);
    if (follows) recordings.at(-1)!.push(source);
    else recordings.push([source]);
  });
  return recordings;
}

/** `lack` says what has no times. */
function refuseUntimed({ track, video, fps }: DetectOptions, lack: string, looksBack = false): void {
  const user = track ? "--track" : video !== undefined ? "--video" : looksBack && "a model of motion";
  if (fps !== undefined || !user) return;
  throw new UsageError(`${user} needs each frame's time, and ${lack}`, "Give the recording's rate, as in --fps 30.");
}

function checkCall(recordings: readonly Source[][], options: DetectOptions): void {
  const { track, fps, video, ids } = options;
  if (recordings.flat().some(isStill)) refuseUntimed(options, "images have none");
  if (track && fps !== undefined && 1 / fps > LONGEST_BLINDNESS)
    throw new UsageError(`--fps ${fps} is too slow for --track: ${TOO_SLOW}`);
  if (video !== undefined && recordings.length > 1)
    throw new UsageError(`--video draws one recording, and the inputs are ${recordings.length}`);
  if (!ids) return;
  const find = imageFinder(ids);
  if (!recordings.flat().some((source) => find(nameOf(source), 0)))
    throw new UserError(`none of the inputs is in ${ids.source}`);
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
  | { readonly pixels: Frame; readonly place: Omit<FrameResult, "source" | "detections">; readonly picture?: string }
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
    const [name, pictureOf] = [nameOf(source), options.picturesOf?.(source)];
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
      yield { source: name, position, pixels, place, picture: pictureOf?.(index) };
      if (refused.has(position)) break;
    }
    if (isLive) log?.(`${name}: searched ${counted(searched, "frame")}, and dropped ${passed - searched}`);
  }
}

async function* searchRecording(recording: readonly Source[], options: Search) {
  const { model, notifier } = options;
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
    const { pixels, place, picture } = arrival;
    try {
      const { candidates, ...said } = await lookout.search(pixels, place.time);
      return { position, pixels, candidates, result: { source, ...place, ...said, picture } };
    } catch (error) {
      // Frames that do not fit the model, as of another depth, are the fault of their source alone.
      if (!(error instanceof UserError) || error instanceof DivergedError) throw error;
      return { position, isMisfit: true, result: new UserError(`${source}: ${error.message}`, error.hint) };
    }
  }

  for await (const found of ahead(arrivalsOf(recording, refused, options), model.overlap ?? 0, consider)) {
    if (refused.has(found.position)) continue;
    if (found.isMisfit) refused.add(found.position);
    if (!(found.result instanceof UserError)) notifier?.send(found.result, found.pixels);
    if (found.candidates)
      for (const output of options.outputs) await output.write(found.result, found.pixels, found.candidates);
    yield found.result;
  }
}

/**
 * A result for each frame, and one for each outage of a live source. A source that cannot be read yields its error,
 * after any frames that it gave, and the next one follows. So do, at the end, events that were not delivered.
 */
export async function* detectFiles(
  detector: Model & Partial<Pick<Detector, "forMany">>,
  inputs: string | readonly string[],
  given: DetectOptions = {},
): AsyncGenerator<WatchResult | UserError> {
  const options = { ...given, track: given.track || Boolean(given.notify?.length) };
  const sources = await listSources([inputs].flat(), isDrawn);
  const recordings = recordingsOf(sources);
  checkCall(recordings, options);
  const opened = await openOutputs(detector, sources, options);
  const notifier = await openNotifier([options.notify ?? []].flat(), detector.scaling, options);
  // A live source wants each answer soon, and files want them all soon.
  const frames = sumOf(sources, (source) => (isStill(source) ? 1 : typeof source === "string" ? Infinity : 0));
  const many = detector.forMany?.(frames);
  const model = many ?? detector;
  const grey =
    model.channels === 1 &&
    !notifier &&
    [options.pictures, options.labels, options.video].every((path) => path === undefined);
  let undelivered: UserError[];
  try {
    for (const recording of recordings)
      yield* searchRecording(recording, { ...options, ...opened, model, notifier, grey });
  } finally {
    await many?.close();
    undelivered = (await notifier?.close()) ?? [];
    for (const output of opened.outputs) await output.close?.();
  }
  yield* undelivered;
}
