/** Draws a run's first training windows, with their boxes, as the network gets them. */
import sharp from "sharp";
import { UserError } from "../base/errors.js";
import type { HostTensors } from "../base/host-tensor.js";
import type { Dataset } from "../data/dataset.js";
import { TruthState } from "../graph/boxes/match.js";
import type { CompiledDetector } from "../language/elaborate/detector.js";
import { writeUserFile } from "../system/user-files.js";
import type { Size } from "../vision/size.js";
import { batchMaker } from "./loading/batches.js";

const [COLUMNS, ROWS] = [6, 4];
/** A smaller window is enlarged, by a whole factor, until its longer side has this many pixels. */
const LEAST_SIDE = 256;
const GUTTER = 6;
/** Pixels of the sheet left clear between a box and its outline, which would otherwise hide a tiny target. */
const GAP = 1;
const CACHE_BYTES = 64 << 20;
const MARK = "training windows drawn by suavc";
export const COLOURS = { real: "#39ff14", ignored: "#ff9f43" };

/** Slot `slot` of N×C×H×W levels, as an image of `cell`'s size. */
function drawCell({ image }: HostTensors, slot: number, cell: Size): Promise<Buffer> {
  const [, channels, height, width] = image!.shape as [number, 1 | 3, number, number];
  const plane = width * height;
  const levels = new Uint8ClampedArray(plane * channels).map(
    (_, at) => 255 * image!.data[(slot * channels + (at % channels)) * plane + Math.floor(at / channels)]!,
  );
  return sharp(levels, { raw: { width, height, channels } })
    .resize({ ...cell, kernel: "nearest" })
    .png()
    .toBuffer();
}

function outlines({ truth_boxes, truth_state }: HostTensors, slot: number, zoom: number, left: number, top: number) {
  const capacity = truth_state!.shape[1]!;
  const rows = Array.from({ length: capacity }, (_, index) => slot * capacity + index);
  return rows.flatMap((row) => {
    const state = truth_state!.data[row];
    if (state === TruthState.padding) return [];
    const side = (index: number) =>
      Math.round(zoom * truth_boxes!.data[4 * row + index]!) + (index < 2 ? -1 : 1) * (GAP + 0.5);
    const path = `M${left + side(0)} ${top + side(1)}H${left + side(2)}V${top + side(3)}H${left + side(0)}Z`;
    return `<path d="${path}" stroke="${state === TruthState.real ? COLOURS.real : COLOURS.ignored}"/>`;
  });
}

/** Writes a PNG. Targets are green; crowds, and boxes that the window cuts, are orange. */
export async function writeContactSheet(
  file: string,
  { path, splits }: Dataset,
  detector: CompiledDetector,
): Promise<void> {
  const { name, plan, channels, scaling } = detector;
  if (!plan) throw new UserError(`${name} has no train section, so it has no training windows to show`);
  const images = (splits.train ?? Object.values(splits)[0])?.images ?? [];
  if (images.length === 0) throw new UserError(`${path} has no images to show`);

  const zoom = Math.ceil(LEAST_SIDE / Math.max(plan.window.width, plan.window.height));
  const cell = { width: zoom * plan.window.width, height: zoom * plan.window.height };
  const sheet = { width: COLUMNS * (cell.width + GUTTER) + GUTTER, height: ROWS * (cell.height + GUTTER) + GUTTER };
  const batchAt = batchMaker({ images, plan, channels, scaling, seed: 0 }, CACHE_BYTES);
  const [layers, shapes]: [{ input: Buffer; left: number; top: number }[], string[]] = [[], []];
  try {
    for (let step = 0; layers.length < COLUMNS * ROWS; step++) {
      const batch = await batchAt(step);
      for (let slot = 0; slot < plan.batch && layers.length < COLUMNS * ROWS; slot++) {
        const left = GUTTER + (layers.length % COLUMNS) * (cell.width + GUTTER);
        const top = GUTTER + Math.floor(layers.length / COLUMNS) * (cell.height + GUTTER);
        layers.push({ input: await drawCell(batch, slot, cell), left, top });
        shapes.push(...outlines(batch, slot, zoom, left, top));
      }
    }
  } finally {
    batchAt.close();
  }
  const svg = `<svg xmlns="http://www.w3.org/2000/svg" width="${sheet.width}" height="${sheet.height}" fill="none">${shapes.join("")}</svg>`;
  const png = sharp({ create: { ...sheet, channels: 3, background: "#1b2433" } })
    .composite([...layers, { input: Buffer.from(svg), left: 0, top: 0 }])
    .removeAlpha()
    .png();
  const marked = png.withExif({ IFD0: { ImageDescription: MARK } });
  await writeUserFile(file, await marked.toBuffer(), { name: "a contact sheet", mark: new RegExp(MARK) });
}
