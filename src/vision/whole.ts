/** Searches a frame in a window of its own size, where a model has one. */
import type { Findings, Model } from "./model.js";
import type { ScaledFrame } from "./scaling.js";
import { isReported, searchStacks } from "./search.js";
import type { Size } from "./size.js";
import { sideFor } from "./tiles.js";

/** A larger window would take much memory, and save little. */
const LARGEST: Size = { width: 2048, height: 1152 };

/** The window that covers `frame` in the fewest passes, or nothing if that is the model's own `size`. */
export function windowFor(frame: Size, size: Size): Size | undefined {
  const side = (axis: keyof Size) => Math.max(size[axis], sideFor(frame[axis], Math.max(size[axis], LARGEST[axis])));
  const [width, height] = [side("width"), side("height")];
  return width > size.width || height > size.height ? { width, height } : undefined;
}

/** `tiled` has no `search` of its own. Its tiles keep more boxes between them, so a crowded frame goes to those. */
export async function searchEnlarged(
  tiled: Model,
  stack: ScaledFrame,
  runnerAt: (size: Size) => Model["run"] | undefined | Promise<Model["run"] | undefined>,
): Promise<Findings> {
  const size = windowFor(stack, tiled.size);
  const run = size && (await runnerAt(size));
  const [found] = run ? await searchStacks({ ...tiled, size, run }, [stack]) : [];
  const hadRoom = found && !found.isFull && found.detections.some((each) => !isReported(tiled, each));
  return hadRoom ? found : (await searchStacks(tiled, [stack]))[0]!;
}
