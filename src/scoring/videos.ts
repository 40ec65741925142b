/** Scores a split whose videos are played as `detect --track` plays them. */
import { share } from "../base/lists.js";
import type { ScoredSplit } from "../data/use/for-scoring.js";
import { feed } from "../media/feed.js";
import { withChannels, type Frame } from "../vision/frame.js";
import type { Detection, Model } from "../vision/model.js";
import { passes, searchFrame } from "../vision/search.js";
import { searchImages, type OnProgress } from "./evaluate.js";
import { scoringOf, worthScoring, type Metrics } from "./metrics.js";
import { combine, Watch, type VideoMetrics } from "./watch.js";

export interface FootageScores {
  readonly metrics: Metrics;
  /** Of its videos, when it has any. */
  readonly watch?: VideoMetrics;
}

/** `image` is the frame's index in the split, if it has labels. Nothing means that the frame was not searched. */
type Search = (pixels: Frame, image?: number) => Promise<readonly Detection[]> | readonly Detection[] | undefined;

/** Plays each video from its first labelled frame to its last. */
async function play({ videos, images, classes }: ScoredSplit, threshold: number, search: Search) {
  const figures: VideoMetrics["videos"][number][] = [];
  let [searched, milliseconds] = [0, 0];
  for (const { name, path, frames } of videos) {
    const watch = new Watch(classes.length, threshold);
    let [left, began] = [frames.size, performance.now()];
    for await (const { pixels, index, time } of feed(path)) {
      const image = frames.get(index);
      if (image === undefined && left === frames.size) {
        began = performance.now();
        continue;
      }
      const reported = (await search(pixels, image))?.filter((found) => passes(found, threshold));
      watch.add(time, reported, image === undefined ? undefined : images[image]!.boxes);
      searched++;
      if (image !== undefined && --left === 0) break;
    }
    milliseconds += performance.now() - began;
    figures.push({ name, ...watch.figures() });
  }
  return { figures, framesPerSecond: share(1000 * searched, milliseconds) };
}

/** `split` must have been opened with the model's classes. */
export async function evaluateFootage(
  model: Model,
  split: ScoredSplit,
  onProgress?: OnProgress,
): Promise<FootageScores> {
  const { images, videos } = split;
  const inVideos = new Set(videos.flatMap(({ frames }) => [...frames.values()]));
  const stills = images.filter((_, index) => !inVideos.has(index));
  const inStills = await searchImages(model, { ...split, images: stills }, (done) => onProgress?.(done, images.length));
  let [still, done] = [0, stills.length];
  const detections = images.map((_, index) => (inVideos.has(index) ? [] : inStills[still++]!));

  const { figures, framesPerSecond } = await play(split, model.threshold, async (pixels, image) => {
    const found = worthScoring(await searchFrame(model, withChannels(pixels, model.channels)), model.threshold);
    if (image !== undefined) {
      detections[image] = found;
      onProgress?.(++done, images.length);
    }
    return found;
  });
  const { metrics } = scoringOf(split, detections, model.threshold);
  return { metrics, watch: videos.length > 0 ? combine(figures, framesPerSecond) : undefined };
}

/** For another detector's results, one list for each of the split's images. The videos supply only their times. */
export async function scoreFootage(
  split: ScoredSplit,
  detections: readonly (readonly Detection[])[],
  threshold: number,
): Promise<FootageScores> {
  const { figures } = await play(split, threshold, (_, image) =>
    image === undefined ? undefined : worthScoring(detections[image]!, threshold),
  );
  const { metrics } = scoringOf(split, detections, threshold);
  return { metrics, watch: figures.length > 0 ? combine(figures, null) : undefined };
}
