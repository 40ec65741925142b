/** The pixels of labelled images, whether each is a file or a frame of a video. */
import { UserError } from "../base/errors.js";
import { gathered } from "../base/lists.js";
import { decodeImage } from "../media/images.js";
import { readVideoFrames } from "../media/video-frames.js";
import { withChannels, type Frame } from "../vision/frame.js";
import type { InputSpec } from "../vision/model.js";
import type { ScaledFrame } from "../vision/scaling.js";
import { formatSize } from "../vision/size.js";
import { lookBack, stackFrames, type Moment } from "../vision/stack.js";
import type { LabelledImage } from "./dataset.js";

/** Files, or stretches of video, that are being opened while the caller works. */
const READ_AHEAD = { stills: 4, clips: 1 };

/** Refuses a picture of another size than its boxes were drawn on. */
function checked(frame: Frame, image: LabelledImage, channels: 1 | 3): Frame {
  if (frame.width === image.width && frame.height === image.height) return withChannels(frame, channels);
  const place = image.clip ? `${image.path}#${image.frame}` : image.path;
  throw new UserError(
    `${place} is ${formatSize(frame)}, but its label file says ${formatSize(image)}`,
    frame.width === image.height && frame.height === image.width
      ? "Images are turned upright by their EXIF tag. If the boxes were drawn without it, remove the tag."
      : "If the image was resized after labelling, its boxes need the same scaling.",
  );
}

/** What one decoder can give: a still, or frames of one clip that ascend. */
export function runsOf(images: readonly LabelledImage[]): LabelledImage[][] {
  const runs: LabelledImage[][] = [];
  images.forEach((image, index) => {
    const last = images[index - 1];
    if (image.clip && image.clip === last?.clip && image.frame! > last.frame!) runs.at(-1)!.push(image);
    else runs.push([image]);
  });
  return runs;
}

async function* readRun(run: readonly LabelledImage[], channels: 1 | 3, signal?: AbortSignal): AsyncGenerator<Frame> {
  const { clip, path } = run[0]!;
  const numbers = run.map(({ frame }) => frame!);
  let index = 0;
  for await (const frame of clip ? readVideoFrames(clip, numbers, signal) : [decodeImage(path)]) {
    yield checked(frame, run[index++]!, channels);
  }
}

/** What `read` gives for each run in turn. The next few are started early. */
async function* inOrder<T>(images: readonly LabelledImage[], read: (run: LabelledImage[]) => AsyncGenerator<T>) {
  const started: { first: Promise<IteratorResult<T>>; rest: AsyncGenerator<T> }[] = [];
  async function* finishOldest() {
    const { first, rest } = started[0]!;
    yield (await first).value as T;
    yield* rest;
    started.shift();
  }
  try {
    for (const run of runsOf(images)) {
      const rest = read(run);
      started.push({ first: rest.next(), rest });
      // A failure is thrown when its turn comes; until then it must not count as unhandled.
      started.at(-1)!.first.catch(() => {});
      while (started.length > READ_AHEAD[run[0]!.clip ? "clips" : "stills"]) yield* finishOldest();
    }
    while (started.length > 0) yield* finishOldest();
  } finally {
    await Promise.all(started.map(({ rest }) => rest.return(undefined)));
  }
}

/** In the order given. That is quickest when each clip's frames come together and ascend: ffmpeg is slow to start. */
export function readLabelledFrames(images: readonly LabelledImage[], channels: 1 | 3): AsyncGenerator<Frame> {
  return inOrder(images, (run) => readRun(run, channels));
}

export interface InputOptions {
  /** Decodes and aligns only the earlier frames that are stacked, as if a live source had dropped those between. */
  readonly sparse?: boolean;
  readonly signal?: AbortSignal;
}

/** The frames that must be decoded for a run's inputs: its own, and earlier ones whether labelled or not. */
export function withPast(run: readonly LabelledImage[], past: readonly number[], sparse = false): LabelledImage[] {
  const { clip } = run[0]!;
  if (!clip) return [...run];
  const needed = new Set<number>();
  for (const image of run) {
    let at = image.frame!;
    const now = clip.times[at]!;
    needed.add(at);
    for (const age of past) {
      const miss = (frame: number) => Math.abs(now - age - clip.times[frame]!);
      while (at > 0 && (sparse ? miss(at - 1) < miss(at) : clip.times[at]! > now - age)) {
        at--;
        if (!sparse) needed.add(at);
      }
      needed.add(at);
    }
  }
  return [...needed].sort((a, b) => a - b).map((frame) => ({ ...run[0]!, frame }));
}

/** As `readLabelledFrames`, but as a network takes them: scaled, and with the earlier frames that it asks for. */
export function readInputs(
  images: readonly LabelledImage[],
  input: Omit<InputSpec, "size">,
  { sparse, signal }: InputOptions = {},
): AsyncGenerator<ScaledFrame> {
  return inOrder(images, async function* (run) {
    const [needed, moments] = [withPast(run, input.past, sparse), [] as Moment[]];
    let [read, given] = [0, 0];
    for await (const frame of readRun(needed, input.channels, signal)) {
      const { clip, frame: number } = needed[read++]!;
      const time = clip?.times[number!] ?? 0;
      moments.push({ frame, time });
      while (moments.length > 1 && moments[1]!.time <= time - lookBack(input)) moments.shift();
      if (number !== run[given]!.frame) continue;
      given++;
      yield stackFrames(input, moments);
    }
  });
}

export async function readLabelledFrame(image: LabelledImage, channels: 1 | 3): Promise<Frame> {
  return (await gathered(readRun([image], channels)))[0]!;
}
