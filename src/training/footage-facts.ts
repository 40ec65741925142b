/** What a run records of the frames that it trains on, so that its model is later given frames like them. */
import { dirname, extname } from "node:path";
import { groupBy, spread } from "../base/lists.js";
import type { LabelledImage } from "../data/dataset.js";
import { readLabelledFrames } from "../data/labelled-frame.js";
import type { RunSettings } from "../models/runs/run.js";
import type { InputSpec } from "../vision/model.js";

/** The depth is read from one file of each kind in each folder, up to this many, and from a few spread over all. */
const MOST_KINDS = 12;
const SPREAD_SAMPLES = 4;

export async function footageFacts(
  images: readonly LabelledImage[],
  { channels, past }: InputSpec,
  log: (line: string) => void = () => {},
): Promise<Pick<RunSettings, "depth" | "ignoresPast">> {
  const kinds = [...groupBy(images, ({ path }) => dirname(path) + extname(path)).values()].map(([first]) => first!);
  const samples = new Set([...spread(kinds, MOST_KINDS), kinds.at(-1)!, ...spread(images, SPREAD_SAMPLES)]);
  const depths = new Set<8 | 16>();
  for await (const { data } of readLabelledFrames([...samples], channels))
    depths.add(data instanceof Uint16Array ? 16 : 8);

  const ignoresPast = past.length > 0 && !images.some(({ clip }) => clip);
  if (ignoresPast)
    log("the data holds no video, so the model will learn nothing of motion, and will look at one frame");
  return { depth: depths.size === 1 ? [...depths][0] : undefined, ignoresPast: ignoresPast || undefined };
}
