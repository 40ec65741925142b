/** Draws detections on a copy of their frame. */
import sharp from "sharp";
import { clamp, sumOf } from "../base/lists.js";
import { centreOf, sharedArea, type Box } from "../vision/box.js";
import type { Frame } from "../vision/frame.js";
import type { Detection, Model } from "../vision/model.js";
import { scaleFrame, toBytes, type ScaledFrame } from "../vision/scaling.js";
import type { Size } from "../vision/size.js";
import { Canvas, type Colour } from "./canvas.js";
import { wordOf, type Word } from "./lettering.js";

/** A smaller frame is enlarged, by a whole factor, until its longer side has this many pixels. */
const MIN_SIDE = 640;
/** Pixels of the picture left clear between a box and its outline. */
const GAP = 2;
/** A bright line of one pixel between two dark ones, which shows on white-hot and black-hot frames alike. */
const OUTLINE = 3;
/** No outline crosses a box that is thinner than this in the picture, since it would hide the target. */
const SMALL = 16;
const COLOURS = [
  [57, 255, 20],
  [255, 214, 10],
  [0, 229, 255],
  [255, 122, 217],
  [255, 159, 67],
  [185, 167, 255],
] as const;
const BLACK: Colour = [0, 0, 0];
/** More labels than this would bury the frame, so weaker boxes go without. */
const MAX_LABELS = 100;
/** In pixels: around a label's words, and between them. */
const [PADDING, SPACE] = [3, 9];

/** Its label shows the number of its track. */
type Drawn = Detection & { readonly track?: number };

const MARGIN = GAP + OUTLINE;

const colourOf = ({ label }: Detection) => COLOURS[label % COLOURS.length]!;

/** The outline's outer edge, in the picture's pixels. */
function surround([x1, y1, x2, y2]: Box, zoom: number): Box {
  const [low, high] = [(at: number) => Math.floor(at * zoom) - MARGIN, (at: number) => Math.ceil(at * zoom) + MARGIN];
  return [low(x1), low(y1), high(x2), high(y2)];
}

const inset = ([x1, y1, x2, y2]: Box, by: number): Box => [x1 + by, y1 + by, x2 - by, y2 - by];

function drawOutlines(canvas: Canvas, outlines: readonly { box: Box; colour: Colour }[]): void {
  const targets = outlines.map(({ box }) => inset(box, MARGIN));
  const spared = targets
    .filter(([x1, y1, x2, y2]) => Math.min(x2 - x1, y2 - y1) < SMALL)
    .map((box) => canvas.keep(box));
  for (const { box } of outlines) canvas.ring(box, OUTLINE, BLACK, 0.5);
  for (const { box, colour } of outlines) canvas.ring(inset(box, 1), 1, colour);
  for (const putBack of spared) putBack();
}

function wordsOf({ track, score }: Drawn, name: string): Promise<Word[]> {
  return Promise.all([name, ...(track === undefined ? [] : [`#${track}`]), score.toFixed(2)].map(wordOf));
}

function sizeOfLabel(words: readonly Word[]): Size {
  const width = sumOf(words, (word) => word.width + SPACE) - SPACE;
  return { width: width + 2 * PADDING, height: Math.max(...words.map(({ height }) => height)) + 2 * PADDING };
}

function drawLabel(canvas: Canvas, words: readonly Word[], place: Box, colour: Colour): void {
  canvas.fill(place, BLACK);
  let left = place[0] + PADDING;
  for (const word of words) {
    canvas.write(word, left, Math.floor((place[1] + place[3] - word.height) / 2), colour);
    left += word.width + SPACE;
  }
}

/** The place beside `box`, within the picture, that covers least of what is `taken`. */
function placeLabel([x1, y1, x2, y2]: Box, { width, height }: Size, picture: Size, taken: readonly Box[]): Box {
  const corners = [
    [x1, y1 - height],
    [x1, y2],
    [x2, y1],
    [x1 - width, y1],
    [x2 - width, y1 - height],
    [x2 - width, y2],
  ] as const;
  const places = corners.map(([x, y]): Box => {
    const left = Math.max(0, Math.min(x, picture.width - width));
    const top = Math.max(0, Math.min(y, picture.height - height));
    return [left, top, left + width, top + height];
  });
  const covered = places.map((place) => sumOf(taken, (other) => sharedArea(place, other)));
  return places[covered.indexOf(Math.min(...covered))]!;
}

/** An RGB picture. `detections` are best first, in the frame's pixels; all are drawn. `spare` is an earlier one, no longer needed. */
export async function annotate(
  frame: Frame,
  detections: readonly Drawn[],
  { classes, scaling }: Pick<Model, "classes" | "scaling">,
  spare?: Canvas,
): Promise<Canvas> {
  const zoom = Math.ceil(MIN_SIDE / Math.max(frame.width, frame.height));
  const canvas = new Canvas({ ...frame, data: toBytes(scaleFrame(frame, scaling)) }, zoom, spare?.data);
  const outlines = detections.map((found) => ({ box: surround(found.box, zoom), colour: colourOf(found) }));

  const taken = outlines.map(({ box }) => box);
  const labelled = detections.slice(0, MAX_LABELS).map((found) => wordsOf(found, classes[found.label]!));
  const labels = (await Promise.all(labelled)).map((words, index) => {
    const { box, colour } = outlines[index]!;
    const place = placeLabel(box, sizeOfLabel(words), canvas, taken);
    taken.push(place);
    return { words, place, colour };
  });
  for (const { words, place, colour } of labels.reverse()) drawLabel(canvas, words, place, colour);
  drawOutlines(canvas, outlines);
  return canvas;
}

/** A crop shows so many lengths of its target, and at least so many of the frame's pixels, in a picture of `side`. */
const CROP = { lengths: 4, leastPixels: 64, side: 256 };

/** A JPEG of the frame's square around `box`, moved to lie within the frame. */
export function cropAround(frame: ScaledFrame, box: Box): Promise<Buffer> {
  const { width, height, channels } = frame;
  const wanted = Math.max(CROP.leastPixels, CROP.lengths * Math.max(box[2] - box[0], box[3] - box[1]));
  const side = Math.min(Math.ceil(wanted), width, height);
  const [x, y] = centreOf(box);
  const start = (centre: number, length: number) => clamp(Math.round(centre - side / 2), 0, length - side);
  return sharp(toBytes(frame), { raw: { width, height, channels } })
    .extract({ left: start(x, width), top: start(y, height), width: side, height: side })
    .resize(CROP.side, CROP.side, { kernel: side < CROP.side ? "nearest" : "lanczos3" })
    .jpeg({ quality: 90 })
    .toBuffer();
}
