/** Draws detections on a copy of their frame. */
import { createRequire } from "node:module";
import sharp, { type Sharp } from "sharp";
import { clamp, sumOf } from "../base/lists.js";
import { sharedArea, type Box } from "../vision/box.js";
import { withChannels, type Frame } from "../vision/frame.js";
import type { Detection, Model } from "../vision/model.js";
import { scaleFrame, toBytes } from "../vision/scaling.js";
import type { Size } from "../vision/size.js";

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

/** Containers and small boards often have no fonts, so one comes with the package. */
const FONT = {
  font: "Share Tech Mono 16",
  fontfile: createRequire(import.meta.url).resolve(
    "@expo-google-fonts/share-tech-mono/400Regular/ShareTechMono_400Regular.ttf",
  ),
};

/** Its label shows the number of its track. */
type Drawn = Detection & { readonly track?: number };

const MARGIN = GAP + OUTLINE;

const colourOf = ({ label }: Detection) => COLOURS[label % COLOURS.length]!;

/** The outline's outer edge, in the picture's pixels. */
function surround([x1, y1, x2, y2]: Box, zoom: number): Box {
  const [low, high] = [(at: number) => Math.floor(at * zoom) - MARGIN, (at: number) => Math.ceil(at * zoom) + MARGIN];
  return [low(x1), low(y1), high(x2), high(y2)];
}

function drawOutlines(outlines: readonly { box: Box; colour: string }[], { width, height }: Size): Buffer {
  const shapes = outlines.map(({ box: [x1, y1, x2, y2], colour }) => {
    const inset = OUTLINE / 2;
    const path = `d="M${x1 + inset} ${y1 + inset}H${x2 - inset}V${y2 - inset}H${x1 + inset}Z"`;
    return `<path ${path} stroke="black" stroke-opacity="0.5" stroke-width="${OUTLINE}"/><path ${path} stroke="${colour}"/>`;
  });
  const holes = outlines.flatMap(({ box: [x1, y1, x2, y2] }) => {
    const [across, down] = [x2 - x1 - 2 * MARGIN, y2 - y1 - 2 * MARGIN];
    return Math.min(across, down) < SMALL ? `M${x1 + MARGIN} ${y1 + MARGIN}h${across}v${down}h${-across}Z` : [];
  });
  const mask =
    `<mask id="clear" maskUnits="userSpaceOnUse"><rect width="100%" height="100%" fill="white"/>` +
    `<path d="${holes.join("")}" fill="black"/></mask>`;
  const attributes = `xmlns="http://www.w3.org/2000/svg" width="${width}" height="${height}" fill="none"`;
  return Buffer.from(`<svg ${attributes}>${mask}<g mask="url(#clear)">${shapes.join("")}</g></svg>`);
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
  const padded = await sharp({ text: { text, rgba: true, ...FONT } })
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
  const overlays = [{ input: drawOutlines(outlines, picture), left: 0, top: 0 }];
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
