/** Runs a detector over images, videos or a live source, and writes and sends what was asked for. */
import { dirname } from "node:path";
import { UsageError, UserError } from "../base/errors.js";
import { imageFinder } from "../data/image-finder.js";
import { nameOf, type Source } from "../media/feed.js";
import { isStill, listSources } from "../media/sources.js";
import type { Detector } from "../models/open.js";
import type { Model } from "../vision/model.js";
import { LONGEST_BLINDNESS } from "../vision/track/linker.js";
import { TOO_SLOW } from "./lookout.js";
import { openNotifier } from "./notify/notifier.js";
import { isDrawn, openOutputs, type OutputOptions } from "./outputs/open.js";
import type { WatchResult } from "./outputs/output.js";
import { framesIn, refuseUntimed, searchRecording, type Searcher, type SearchOptions } from "./search.js";

export interface DetectOptions extends SearchOptions, OutputOptions {
  /** Webhooks and MQTT brokers that get every event. This turns `track` on. */
  readonly notify?: readonly string[];
}

type Watcher = Model & Partial<Pick<Detector, "forMany">>;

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

function localSearcher(detector: Watcher): Searcher {
  return async function* (recordings, search, needsPixels) {
    const many = detector.forMany?.(framesIn(recordings.flat()));
    const own = { ...search, model: many ?? detector, grey: detector.channels === 1 && !needsPixels };
    try {
      for (const recording of recordings) yield searchRecording(recording, own);
    } finally {
      await many?.close();
    }
  };
}

/**
 * A result for each frame, and one for each outage of a live source. A source that cannot be read yields its error,
 * after any frames that it gave, and the next one follows. So do, at the end, events that were not delivered.
 */
export async function* detectFiles(
  detector: Watcher,
  inputs: string | readonly string[],
  given: DetectOptions = {},
  searcher = localSearcher(detector),
): AsyncGenerator<WatchResult | UserError> {
  const options = { ...given, track: given.track || Boolean(given.notify?.length) };
  const sources = await listSources([inputs].flat(), isDrawn);
  const recordings = recordingsOf(sources);
  checkCall(recordings, options);
  const { outputs, picturesOf } = await openOutputs(detector, sources, options);
  const notifier = await openNotifier([options.notify ?? []].flat(), detector.scaling, options);
  const needsPixels = [notifier, options.pictures, options.labels, options.video].some((user) => user !== undefined);
  let [searched, undelivered]: [number, UserError[]] = [0, []];
  try {
    for await (const findings of searcher(recordings, { ...options, model: detector }, needsPixels)) {
      const pictureNamers = recordings[searched++]!.map((source) => picturesOf?.(source));
      for await (const { position, result: found, pixels, candidates } of findings) {
        if (found instanceof UserError) {
          yield found;
          continue;
        }
        const result =
          found.frame === undefined ? found : { ...found, picture: pictureNamers[position]?.(found.frame) };
        notifier?.send(result, pixels);
        if (result.frame !== undefined) for (const output of outputs) await output.write(result, pixels!, candidates!);
        yield result;
      }
    }
  } finally {
    undelivered = (await notifier?.close()) ?? [];
    for (const output of outputs) await output.close?.();
  }
  yield* undelivered;
}
