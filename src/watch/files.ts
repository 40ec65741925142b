/** Runs a detector over images, videos or a live source, and writes and sends what was asked for. */
import { dirname } from "node:path";
import { DivergedError, UsageError, UserError } from "../base/errors.js";
import { counted } from "../base/lists.js";
import { imageFinder } from "../data/image-finder.js";
import { nameOf, type FeedOptions, type Source } from "../media/feed.js";
import type { TimedFrame } from "../media/ffmpeg.js";
import { framesOf, isStill, listSources } from "../media/sources.js";
import type { Model } from "../vision/model.js";
import { formatSize } from "../vision/size.js";
import { LONGEST_BLINDNESS } from "../vision/track/linker.js";
import { Lookout, TOO_SLOW } from "./lookout.js";
import { openNotifier, type Notifier } from "./notify/notifier.js";
import { isDrawn, openOutputs, type OutputOptions, type Outputs } from "./outputs/open.js";
import type { WatchResult } from "./outputs/output.js";

export interface DetectOptions extends FeedOptions, OutputOptions {
  readonly track?: boolean;
  /** The rate of what records no times: a bare stream, or each folder's images, which become one recording. */
  readonly fps?: number;
  /** Webhooks and MQTT brokers that get every event. This turns `track` on. */
  readonly notify?: readonly string[];
}

interface Search extends DetectOptions, Outputs {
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

async function* searchRecording(recording: readonly Source[], options: Search) {
  const { model, log, signal, notifier } = options;
  const lookout = new Lookout(model, options.track ?? false);
  for (const [position, source] of recording.entries()) {
    if (signal?.aborted) return;
    const [name, pictureOf] = [nameOf(source), options.picturesOf?.(source)];
    let [searched, passed, isLive, size] = [0, 0, false, ""];
    for await (const item of framesOf(source, options)) {
      if (item instanceof UserError) {
        yield item;
      } else if ("event" in item) {
        const events = lookout.interrupt(item);
        const result = { source: name, time: item.time, clock: clockOf(item.arrival), detections: [], events };
        notifier?.send(result);
        yield result;
      } else {
        const { pixels, index, arrival } = item;
        const time = timeOf(source, position, item, options);
        const live = arrival === undefined ? {} : { clock: clockOf(arrival), dropped: index - passed };
        if (size && size !== formatSize(pixels))
          log?.(`note: ${name} changes from ${size} to ${formatSize(pixels)} at frame ${index}`);
        [searched, passed, isLive, size] = [searched + 1, index + 1, arrival !== undefined, formatSize(pixels)];
        const place = { source: name, frame: index, time, ...live, width: pixels.width, height: pixels.height };
        const found = await lookout.search(pixels, time).catch((error: unknown) => {
          // Frames that do not fit the model, as of another depth, are the fault of their source alone.
          if (!(error instanceof UserError) || error instanceof DivergedError) throw error;
          return new UserError(`${name}: ${error.message}`, error.hint);
        });
        if (found instanceof UserError) {
          yield found;
          break;
        }
        const { candidates, ...said } = found;
        const result = { ...place, ...said, picture: pictureOf?.(index) };
        notifier?.send(result, pixels);
        for (const output of options.outputs) await output.write(result, pixels, candidates);
        yield result;
      }
    }
    if (isLive) log?.(`${name}: searched ${counted(searched, "frame")}, and dropped ${passed - searched}`);
  }
}

/**
 * A result for each frame, and one for each outage of a live source. A source that cannot be read yields its error,
 * after any frames that it gave, and the next one follows. So do, at the end, events that were not delivered.
 */
export async function* detectFiles(
  model: Model,
  inputs: string | readonly string[],
  given: DetectOptions = {},
): AsyncGenerator<WatchResult | UserError> {
  const options = { ...given, track: given.track || Boolean(given.notify?.length) };
  const sources = await listSources([inputs].flat(), isDrawn);
  const recordings = recordingsOf(sources);
  checkCall(recordings, options);
  const opened = await openOutputs(model, sources, options);
  const notifier = await openNotifier([options.notify ?? []].flat(), model.scaling, options);
  let undelivered: UserError[];
  try {
    for (const recording of recordings) yield* searchRecording(recording, { ...options, ...opened, model, notifier });
  } finally {
    undelivered = (await notifier?.close()) ?? [];
    for (const output of opened.outputs) await output.close?.();
  }
  yield* undelivered;
}
