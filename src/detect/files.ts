/** Runs a detector over image files. */
import { basename, join } from "node:path";
import { UserError } from "../errors.js";
import type { Detector, NamedDetection } from "./open.js";
import { drawDetections } from "./pictures.js";
import { listSources } from "./sources.js";

export interface FrameResult {
  readonly source: string;
  /** Within its source, from 0; an image is one frame. */
  readonly frame: number;
  readonly detections: readonly NamedDetection[];
  readonly picture?: string;
}

/** Names differ from every source's, and from each other when two folders hold the same name. */
function pictureNamer(folder: string): (source: string) => string {
  const uses = new Map<string, number>();
  return (source) => {
    const name = basename(source);
    const use = (uses.get(name.toLowerCase()) ?? 0) + 1;
    uses.set(name.toLowerCase(), use);
    return join(folder, `${name}.detections${use > 1 ? `-${use}` : ""}.png`);
  };
}

/** A file that cannot be read yields its error, so that it does not cost the results of the rest. */
export async function* detectFiles(
  detector: Detector,
  inputs: readonly string[],
  picturesFolder?: string,
): AsyncGenerator<FrameResult | UserError> {
  const pictureFor = picturesFolder === undefined ? undefined : pictureNamer(picturesFolder);
  for (const source of await listSources(inputs)) {
    const detections = await detector.detect(source).catch((error: unknown) => {
      if (error instanceof UserError) return error;
      throw error;
    });
    if (detections instanceof UserError) {
      yield detections;
      continue;
    }
    const picture = pictureFor?.(source);
    if (picture) {
      const labelled = detections.map((found) => ({ ...found, label: detector.classes.indexOf(found.class) }));
      await drawDetections(source, labelled, detector.classes, picture);
    }
    yield { source, frame: 0, detections, picture };
  }
}
