/** Searches a frame in a window of its own size, where a model has one. */
import { SCORE_FLOOR, type Findings, type Model } from "./model.js";
import type { ScaledFrame } from "./scaling.js";
import { searchStacks } from "./search.js";
import type { Size } from "./size.js";
import { sideFor } from "./tiles.js";

/** A larger window would take much memory, and save little. */
const LARGEST: Size = { width: 2048, height: 1152 };
/** Cameras' sides are multiples of this. Other pictures each have a size of their own, not worth compiling for. */
const CAMERA_STEP = 8;

/** The window that covers `frame` in the fewest passes, or nothing where that is the model's own `size`. */
export function windowFor(frame: Size, size: Size): Size | undefined {
  if (frame.width % CAMERA_STEP !== 0 || frame.height % CAMERA_STEP !== 0) return undefined;
  const side = (axis: keyof Size) => Math.max(size[axis], sideFor(frame[axis], Math.max(size[axis], LARGEST[axis])));
  const [width, height] = [side("width"), side("height")];
  return width > size.width || height > size.height ? { width, height } : undefined;
}

/** Tiles keep more boxes between them, so a crowded frame goes to those. */
export async function searchEnlarged(
  tiled: Model,
  stack: ScaledFrame,
  runnerAt: (size: Size) => Model["run"] | undefined | Promise<Model["run"] | undefined>,
): Promise<Findings> {
  const size = windowFor(stack, tiled.size);
  const run = size && (await runnerAt(size));
  const [found] = run ? await searchStacks({ ...tiled, size, run }, [stack]) : [];
  // The threshold must not choose between the two, or it would change the scores.
  const isCrowded = ({ detections, isFull }: Findings) =>
    detections.every(({ score }) => score >= SCORE_FLOOR) || (isFull && tiled.threshold >= SCORE_FLOOR);
  return found && !isCrowded(found) ? found : (await searchStacks(tiled, [stack]))[0]!;
}
