/** A data set's video files, each opened once. */
import { UserError } from "../../base/errors.js";
import { videoIndexer } from "../../media/video-index.js";
import { isVideo } from "../../media/video.js";
import type { Clip } from "../dataset.js";
import type { Reading } from "./reading.js";

const opened = new WeakMap<Reading, { indexOf: ReturnType<typeof videoIndexer>; clips: Map<string, Clip> }>();

/** Nothing, and a problem of `split`, if it cannot be read: only a warning, unless it `isNeeded`. */
export async function videoOf(
  file: string,
  reading: Reading,
  split?: string,
  isNeeded = true,
): Promise<Clip | undefined> {
  if (!opened.has(reading))
    opened.set(reading, {
      indexOf: videoIndexer(reading.files.filter(isVideo), reading.options.log),
      clips: new Map(),
    });
  const { indexOf, clips } = opened.get(reading)!;
  try {
    if (!clips.has(file)) clips.set(file, { ...(await indexOf(file)), name: reading.nameOf(file) });
    return clips.get(file);
  } catch (error) {
    if (!(error instanceof UserError)) throw error;
    return reading.problems[isNeeded ? "error" : "warn"](
      "unreadable video",
      { file, split },
      error.message,
      error.hint,
    );
  }
}
