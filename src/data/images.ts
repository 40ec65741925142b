/** Finds and decodes image files. Training, evaluation and detection all get their pixels here. */
import { readdir, readFile } from "node:fs/promises";
import { join, sep } from "node:path";
import sharp, { type Metadata } from "sharp";
import { messageOf, UserError } from "../errors.js";
import { formatSize } from "../plan.js";
import type { Frame, LabelledImage } from "./dataset.js";
import { isFile } from "./files.js";

export const MAX_PIXELS = 100_000_000;

const FORMATS = ["jpeg", "png", "tiff", "webp"];
const FORMATS_HINT = "Images must be whole JPEG, PNG, TIFF or WebP files.";
/** BMP cannot be decoded, but is listed so that such frames are refused aloud and not passed over. */
const IMAGE_ENDING = /\.(jpe?g|png|tiff?|webp|bmp)$/i;

function checkReadable(path: string, metadata: Metadata): void {
  const { format, depth, width, height, pages = 1 } = metadata;
  if (!FORMATS.includes(format)) throw new UserError(`${path} is a ${format.toUpperCase()} image`, FORMATS_HINT);
  if (depth !== "uchar") {
    throw new UserError(
      `${path} has ${depth.endsWith("short") ? "16-bit" : depth} samples, and only 8-bit images can be read`,
      "Convert the frames to 8 bits, by the same rule for training and for detection.",
    );
  }
  if (width * height > MAX_PIXELS) {
    throw new UserError(`${path} is ${formatSize(metadata)}, over the limit of ${MAX_PIXELS / 1e6} million pixels`);
  }
  if (pages > 1) throw new UserError(`${path} holds ${pages} pictures`, "Save each one as a file of its own.");
}

/** BT.601 luma, as OpenCV and Pillow compute it, so that a deployed model sees the levels it was trained on. */
function luma(rgb: Uint8Array): Uint8Array {
  const grey = new Uint8Array(rgb.length / 3);
  for (let pixel = 0, at = 0; pixel < grey.length; pixel++, at += 3) {
    grey[pixel] = (19595 * rgb[at]! + 38470 * rgb[at + 1]! + 7471 * rgb[at + 2]! + 32768) >> 16;
  }
  return grey;
}

/** The picture upright, with its stored levels: colour profiles and transparency are not applied. */
export async function readFrame(path: string, channels: 1 | 3): Promise<Frame> {
  try {
    const image = sharp(await readFile(path), { autoOrient: true, ignoreIcc: true, limitInputPixels: false });
    const metadata = await image.metadata();
    checkReadable(path, metadata);
    const { data, info } = await image
      .removeAlpha()
      .toColourspace(channels === 1 && metadata.space === "b-w" ? "b-w" : "srgb")
      .raw()
      .toBuffer({ resolveWithObject: true });
    const levels = new Uint8Array(data.buffer, data.byteOffset, data.length);
    return { width: info.width, height: info.height, channels, data: info.channels > channels ? luma(levels) : levels };
  } catch (error) {
    if (error instanceof UserError) throw error;
    throw new UserError(`cannot read the image ${path}: ${messageOf(error).split("\n")[0]}`, FORMATS_HINT);
  }
}

/** As `readFrame`, but refuses a picture of another size than its boxes were drawn on. */
export async function readLabelledFrame(image: LabelledImage, channels: 1 | 3): Promise<Frame> {
  const frame = await readFrame(image.path, channels);
  if (frame.width === image.width && frame.height === image.height) return frame;
  throw new UserError(
    `${image.path} is ${formatSize(frame)}, but its label file says ${formatSize(image)}`,
    frame.width === image.height && frame.height === image.width
      ? "Images are turned upright by their EXIF tag. If the boxes were drawn without it, remove the tag."
      : "If the image was resized after labelling, its boxes need the same scaling.",
  );
}

/** Every image under `folder`, with frame2 before frame10. Hidden files and macOS's archive litter are left out. */
export async function listImages(folder: string): Promise<string[]> {
  const names = await readdir(folder, { recursive: true }).catch((error: unknown) => {
    throw new UserError(`cannot list the folder ${folder}: ${messageOf(error)}`);
  });
  const isLitter = (part: string) => part.startsWith(".") || part === "__MACOSX";
  const paths = names
    .filter((name) => IMAGE_ENDING.test(name) && !name.split(sep).some(isLitter))
    .sort()
    .sort(new Intl.Collator("en", { numeric: true }).compare)
    .map((name) => join(folder, name));
  const files = await Promise.all(paths.map(isFile));
  return paths.filter((_, index) => files[index]);
}
