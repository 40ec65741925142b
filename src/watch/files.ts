/** Runs a detector over images, videos or a live source, and writes what was asked for. */
import { basename, dirname, join, resolve } from "node:path";
import { UsageError, UserError } from "../base/errors.js";
import { counted } from "../base/lists.js";
import type { Split } from "../data/dataset.js";
import { imageFinder } from "../data/image-finder.js";
import { nameOf, type FeedOptions, type Source } from "../media/feed.js";
import { annotate } from "../media/pictures.js";
import { framesOf, isStill, listSources } from "../media/sources.js";
import type { Detector } from "../models/open.js";
import { refuseAddress } from "../system/address.js";
import { writeAtomically } from "../system/atomic-write.js";
import { claimFile, outputGuard } from "../system/user-files.js";
import type { Frame } from "../vision/frame.js";
import { Tracker } from "../vision/track/tracker.js";
import { MOVIE_SIGNATURE, movieOutput } from "./outputs/movie.js";
import type { FrameResult, Output } from "./outputs/output.js";
import { COCO_SIGNATURE, cocoOutput, CSV_SIGNATURE, csvOutput, IDS_BY_NAME, idsOfSplit } from "./outputs/tables.js";

export interface DetectOptions extends FeedOptions {
  readonly track?: boolean;
  /** Makes each folder's images the frames of one recording, at this rate. */
  readonly fps?: number;
  /** A folder. */
  readonly pictures?: string;
  readonly video?: string;
  readonly csv?: string;
  readonly coco?: string;
  /** The labels whose ids `coco` takes, opened with the detector's classes. */
  readonly ids?: Split;
}

const PICTURE_ENDING = /\.detections(-\d+)?\.png$/;

/** Names differ from every source's, and from each other when two folders hold the same name. */
function pictureNamer(folder: string): (source: Source) => (frame: number) => string {
  const uses = new Map<string, number>();
  return (source) => {
    const name = typeof source === "string" ? basename(source) : source.name.replace(/[^\w.]+/g, "-").slice(0, 100);
    const use = (uses.get(name.toLowerCase()) ?? 0) + 1;
    uses.set(name.toLowerCase(), use);
    return (frame) => {
      const number = isStill(source) ? "" : `.${String(frame).padStart(6, "0")}`;
      return join(folder, `${name}${number}.detections${use > 1 ? `-${use}` : ""}.png`);
    };
  };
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

function checkCall(recordings: readonly Source[][], { track, fps, video, ids }: DetectOptions): void {
  const hasStills = recordings.flat().some(isStill);
  if (fps !== undefined && !hasStills) throw new UsageError("--fps is for images; a video has its own times");
  if ((track || video !== undefined) && hasStills && fps === undefined) {
    const message = `${track ? "--track" : "--video"} needs each frame's time, and images have none`;
    throw new UsageError(message, "If they are frames of a recording, give its rate, as in --fps 30.");
  }
  if (video !== undefined && recordings.length > 1)
    throw new UsageError(`--video draws one recording, and the inputs are ${recordings.length}`);
  if (!ids) return;
  const find = imageFinder(ids);
  if (!recordings.flat().some((source) => find(nameOf(source), 0)))
    throw new UserError(`none of the inputs is in ${ids.source}`);
}

async function openOutputs(detector: Detector, sources: readonly Source[], options: DetectOptions) {
  const [{ classes }, { csv, coco, ids, video, pictures }] = [detector, options];
  const guard = outputGuard(sources.filter((source) => typeof source === "string"));
  // Labels are often named as results would be, and `--video *.mp4` names footage.
  const claim = async (path: string, mark: RegExp) => {
    guard(path);
    await claimFile(path, { name: "such an output of detect", mark });
    return path;
  };
  const draw = ({ detections }: FrameResult, pixels: Frame) => {
    const labelled = detections.map((found) => ({ ...found, label: classes.indexOf(found.class) }));
    return annotate(pixels, labelled, detector);
  };
  const outputs: Output[] = [];
  if (csv !== undefined) outputs.push(csvOutput(await claim(csv, CSV_SIGNATURE)));
  if (coco !== undefined)
    outputs.push(cocoOutput(await claim(coco, COCO_SIGNATURE), classes, ids ? idsOfSplit(ids) : IDS_BY_NAME));
  if (video !== undefined) outputs.push(movieOutput(await claim(video, MOVIE_SIGNATURE), draw));
  if (pictures !== undefined) {
    refuseAddress(pictures);
    outputs.push({
      async write(result, pixels) {
        guard(result.picture!, { remember: false });
        await writeAtomically(result.picture!, await (await draw(result, pixels)).png().toBuffer());
      },
    });
  }
  return outputs;
}

type Search = DetectOptions & { outputs: readonly Output[]; picturesOf?: ReturnType<typeof pictureNamer> };

async function* searchRecording(detector: Detector, recording: readonly Source[], options: Search) {
  const { fps, log, signal } = options;
  const tracker = options.track ? new Tracker() : undefined;
  for (const [position, source] of recording.entries()) {
    if (signal?.aborted) return;
    const pictureOf = options.picturesOf?.(source);
    let [searched, passed, isLive] = [0, 0, false];
    for await (const frame of framesOf(source, options)) {
      if (frame instanceof UserError) {
        yield frame;
        continue;
      }
      const { pixels, index, arrival } = frame;
      const time = isStill(source) ? fps && position / fps : frame.time;
      const live = arrival === undefined ? {} : { clock: new Date(arrival).toISOString(), dropped: index - passed };
      [searched, passed, isLive] = [searched + 1, index + 1, arrival !== undefined];
      const detections = await detector.detect(pixels);
      const found = tracker?.update(detections, time!) ?? { detections };
      const result = { source: nameOf(source), frame: index, time, ...live, ...found, picture: pictureOf?.(index) };
      for (const output of options.outputs) await output.write(result, pixels);
      yield result;
    }
    if (isLive) log?.(`${nameOf(source)}: searched ${counted(searched, "frame")}, and dropped ${passed - searched}`);
  }
}

/** A source that cannot be read yields its error, after any frames that it gave, and the next one follows. */
export async function* detectFiles(
  detector: Detector,
  inputs: readonly string[],
  options: DetectOptions = {},
): AsyncGenerator<FrameResult | UserError> {
  const { pictures, video } = options;
  // An input folder may hold an earlier call's pictures or video.
  const isOwnOutput = (file: string) =>
    (video !== undefined && resolve(file) === resolve(video)) ||
    (pictures !== undefined && dirname(resolve(file)) === resolve(pictures) && PICTURE_ENDING.test(file));
  const sources = await listSources(inputs, isOwnOutput);
  const recordings = recordingsOf(sources);
  checkCall(recordings, options);
  const outputs = await openOutputs(detector, sources, options);
  const picturesOf = pictures === undefined ? undefined : pictureNamer(pictures);
  try {
    for (const recording of recordings)
      yield* searchRecording(detector, recording, { ...options, outputs, picturesOf });
  } finally {
    for (const output of outputs) await output.close?.();
  }
}
