/** Runs a detector over image and video files. */
import { basename, dirname, join, resolve } from "node:path";
import { isVideo } from "../data/names.js";
import { UserError } from "../errors.js";
import type { Detector, NamedDetection } from "./open.js";
import { drawDetections } from "./pictures.js";
import { framesOf, listSources } from "./sources.js";

export interface FrameResult {
  readonly source: string;
  /** Within its source, from 0; an image is one frame. */
  readonly frame: number;
  readonly detections: readonly NamedDetection[];
  readonly picture?: string;
}

const PICTURE_ENDING = /\.detections(-\d+)?\.png$/;

/** Names differ from every source's, and from each other when two folders hold the same name. */
function pictureNamer(folder: string): (source: string) => (frame: number) => string {
  const uses = new Map<string, number>();
  return (source) => {
    const name = basename(source);
    const use = (uses.get(name.toLowerCase()) ?? 0) + 1;
    uses.set(name.toLowerCase(), use);
    return (frame) => {
      const number = isVideo(source) ? `.${String(frame).padStart(6, "0")}` : "";
      return join(folder, `${name}${number}.detections${use > 1 ? `-${use}` : ""}.png`);
    };
  };
}

/** A file that cannot be read yields its error, after any frames that it gave, and the next file follows. */
export async function* detectFiles(
  detector: Detector,
  inputs: readonly string[],
  picturesFolder?: string,
): AsyncGenerator<FrameResult | UserError> {
  const picturesOf = picturesFolder === undefined ? undefined : pictureNamer(picturesFolder);
  const isOwnPicture = (source: string) =>
    picturesFolder !== undefined && dirname(resolve(source)) === resolve(picturesFolder) && PICTURE_ENDING.test(source);
  for (const source of await listSources(inputs)) {
    // The pictures' folder may lie inside an input folder, with an earlier call's pictures in it.
    if (isOwnPicture(source)) continue;
    const pictureAt = picturesOf?.(source);
    let index = 0;
    for await (const frame of framesOf(source)) {
      if (frame instanceof UserError) {
        yield frame;
        continue;
      }
      const detections = await detector.detect(frame);
      const picture = pictureAt?.(index);
      if (picture) {
        const labelled = detections.map((found) => ({ ...found, label: detector.classes.indexOf(found.class) }));
        await drawDetections({ path: source, frame }, labelled, detector, picture);
      }
      yield { source, frame: index++, detections, picture };
    }
  }
}
