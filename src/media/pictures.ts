/** Draws detections on a copy of their frame. */
import sharp, { type OverlayOptions, type Sharp } from "sharp";
import { clamp, sumOf } from "../base/lists.js";
import { centreOf, sharedArea, type Box } from "../vision/box.js";
import { withChannels, type Frame } from "../vision/frame.js";
import type { Detection, Model } from "../vision/model.js";
import { scaleFrame, toBytes, type ScaledFrame } from "../vision/scaling.js";
import type { Size } from "../vision/size.js";
import { fontFor } from "./fonts.js";

/** A smaller frame is enlarged, by a whole factor, until its longer side has this many pixels. */
const MIN_SIDE = 960;
/** Pixels of the picture left clear between a box and its outline. */
const GAP = 2;
/** A bright line of one pixel between two dark ones, which shows on white-hot and black-hot frames alike. */
const OUTLINE = 3;
/** No outline crosses a box that is thinner than this in the picture, since it would hide the target. */
const SMALL = 16;
const COLOURS = ["#39ff14", "#ffd60a", "#00e5ff", "#ff7ad9", "#ff9f43", "#b9a7ff"];
/** More labels than this would bury the frame, so weaker boxes go without. */
const MAX_LABELS = 100;
const MAX_NAME_LENGTH = 40;

/** Its label shows the number of its track. */
type Drawn = Detection & { readonly track?: number };

const MARGIN = GAP + OUTLINE;

const colourOf = ({ label }: Detection) => COLOURS[label % COLOURS.length]!;

/** The outline's outer edge, in the picture's pixels. */
function surround([x1, y1, x2, y2]: Box, zoom: number): Box {
  const [low, high] = [(at: number) => Math.floor(at * zoom) - MARGIN, (at: number) => Math.ceil(at * zoom) + MARGIN];
  return [low(x1), low(y1), high(x2), high(y2)];
}

/** A layer of RGBA pixels. An SVG would be shorter to write, but can have at most 32,767 pixels a side. */
function drawOutlines(outlines: readonly { box: Box; colour: string }[], { width, height }: Size): OverlayOptions {
  const input = Buffer.alloc(4 * width * height);
  const fill = ([x1, y1, x2, y2]: Box, rgba: string) => {
    const [left, right] = [clamp(x1, 0, width), clamp(x2, 0, width)];
    for (let y = Math.max(0, y1); y < Math.min(height, y2) && left < right; y++)
      input.fill(rgba, 4 * (y * width + left), 4 * (y * width + right), "hex");
  };
  const inset = ([x1, y1, x2, y2]: Box, by: number): Box => [x1 + by, y1 + by, x2 - by, y2 - by];
  const ring = ([x1, y1, x2, y2]: Box, thickness: number, rgba: string) => {
    for (const y of [y1, y2 - thickness]) fill([x1, y, x2, y + thickness], rgba);
    for (const x of [x1, x2 - thickness]) fill([x, y1, x + thickness, y2], rgba);
  };
  for (const { box } of outlines) ring(box, OUTLINE, "00000080");
  for (const { box, colour } of outlines) ring(inset(box, 1), 1, `${colour.slice(1)}ff`);
  for (const [x1, y1, x2, y2] of outlines.map(({ box }) => inset(box, MARGIN)))
    if (Math.min(x2 - x1, y2 - y1) < SMALL) fill([x1, y1, x2, y2], "00000000");
  return { input, raw: { width, height, channels: 4 }, left: 0, top: 0 };
}

/** Pango reads markup, so every character of a name goes in as a number. */
function asMarkup(name: string): string {
  const characters = [...name.replace(/[\p{Cc}\p{Cs}\p{Noncharacter_Code_Point}\s]/gu, " ")];
  const shown = characters.length > MAX_NAME_LENGTH ? [...characters.slice(0, MAX_NAME_LENGTH - 1), "…"] : characters;
  return shown.map((character) => `&#${character.codePointAt(0)};`).join("");
}

async function drawLabel(detection: Drawn, name: string, picture: Size) {
  const figures = `${detection.track === undefined ? "" : `#${detection.track} `}${detection.score.toFixed(2)}`;
  const text = `<span foreground="${colourOf(detection)}">${asMarkup(name)} ${figures}</span>`;
  const padded = await sharp({ text: { text, rgba: true, ...(await fontFor(name)) } })
    .flatten({ background: "black" })
    .extend({ top: 2, bottom: 2, left: 3, right: 3, background: "black" })
    .png()
    .toBuffer();
  // An overlay may not be larger than its picture.
  return sharp(padded)
    .resize({ ...picture, fit: "inside", withoutEnlargement: true })
    .toBuffer({ resolveWithObject: true });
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
    const left = clamp(x, 0, picture.width - width);
    const top = clamp(y, 0, picture.height - height);
    return [left, top, left + width, top + height];
  });
  const covered = places.map((place) => sumOf(taken, (other) => sharedArea(place, other)));
  return places[covered.indexOf(Math.min(...covered))]!;
}

/** An RGB picture. `detections` are best first, in the frame's pixels; all are drawn. */
export async function annotate(
  frame: Frame,
  detections: readonly Drawn[],
  { classes, scaling }: Pick<Model, "classes" | "scaling">,
): Promise<Sharp> {
  const { width, height } = frame;
  const zoom = Math.ceil(MIN_SIDE / Math.max(width, height));
  const picture = { width: width * zoom, height: height * zoom };
  const outlines = detections.map((found) => ({ box: surround(found.box, zoom), colour: colourOf(found) }));

  const taken = outlines.map(({ box }) => box);
  const overlays = [drawOutlines(outlines, picture)];
  for (const [index, detection] of detections.slice(0, MAX_LABELS).entries()) {
    const label = await drawLabel(detection, classes[detection.label]!, picture);
    const place = placeLabel(outlines[index]!.box, label.info, picture, taken);
    taken.push(place);
    overlays.push({ input: label.data, left: place[0], top: place[1] });
  }
  const pixels = toBytes(scaleFrame(withChannels(frame, 3), scaling));
  return sharp(pixels, { raw: { width, height, channels: 3 } })
    .resize({ ...picture, kernel: "nearest" })
    .composite(overlays.reverse())
    .removeAlpha();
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
