/** Finds and decodes image files. Training, evaluation and detection all get their pixels here. */
import { readdir, readFile } from "node:fs/promises";
import { join, sep } from "node:path";
import sharp, { type Metadata } from "sharp";
import { messageOf, UserError } from "../base/errors.js";
import { isFile } from "../system/files.js";
import { withChannels, type Frame } from "../vision/frame.js";
import { formatSize, type Size } from "../vision/size.js";

// No picture is decoded twice from the same bytes, so its cache would only cost time and memory.
sharp.cache(false);

const MAX_PIXELS = 100_000_000;

const FORMATS = ["jpeg", "png", "tiff", "webp"];
const FORMATS_HINT = "Images must be whole JPEG, PNG, TIFF or WebP files.";
/** BMP cannot be decoded, but is listed so that such frames are refused aloud and not passed over. */
const IMAGE_ENDING = /\.(jpe?g|png|tiff?|webp|bmp)$/i;

/** The samples that are refused, by sharp's names for them. */
const OTHER_SAMPLES: Partial<Record<Metadata["depth"], string>> = {
  char: "signed 8-bit",
  short: "signed 16-bit",
  int: "signed 32-bit",
  uint: "32-bit",
  double: "64-bit float",
};

export function checkPixels(path: string, size: Size): void {
  if (size.width * size.height <= MAX_PIXELS) return;
  throw new UserError(`${path} is ${formatSize(size)}, over the limit of ${MAX_PIXELS / 1e6} million pixels`);
}

function checkReadable(path: string, metadata: Metadata): void {
  const { format, depth, pages = 1 } = metadata;
  if (!FORMATS.includes(format)) throw new UserError(`${path} is a ${format.toUpperCase()} image`, FORMATS_HINT);
  if (depth !== "uchar" && depth !== "ushort") {
    throw new UserError(
      `${path} has ${OTHER_SAMPLES[depth] ?? depth} samples, and only unsigned ones of 8 or 16 bits can be read`,
      "Save the frames as unsigned 16-bit counts. For temperatures, use hundredths of a kelvin.",
    );
  }
  checkPixels(path, metadata);
  if (pages > 1) throw new UserError(`${path} holds ${pages} pictures`, "Save each one as a file of its own.");
}

const colourspaceOf = (wide: boolean, grey: boolean) => (wide ? (grey ? "grey16" : "rgb16") : grey ? "b-w" : "srgb");

/** The picture upright, grey or RGB, with its stored levels: colour profiles and transparency are not applied. */
export async function decodeImage(path: string): Promise<Frame> {
  try {
    const image = sharp(await readFile(path), { autoOrient: true, ignoreIcc: true, limitInputPixels: false });
    const metadata = await image.metadata();
    checkReadable(path, metadata);
    // Asking for the file's own kind of pixel keeps sharp from converting, which would round counts or apply a gamma.
    const [wide, grey] = [metadata.depth === "ushort", metadata.channels < 3];
    const { data, info } = await image
      .removeAlpha()
      .toColourspace(colourspaceOf(wide, grey))
      .raw({ depth: wide ? "ushort" : "uchar" })
      .toBuffer({ resolveWithObject: true });
    const levels = wide
      ? new Uint16Array(data.buffer, data.byteOffset, data.length / 2)
      : new Uint8Array(data.buffer, data.byteOffset, data.length);
    return { width: info.width, height: info.height, channels: grey ? 1 : 3, data: levels };
  } catch (error) {
    if (error instanceof UserError) throw error;
    throw new UserError(`cannot read the image ${path}: ${messageOf(error).split("\n")[0]}`, FORMATS_HINT);
  }
}

/** A video gives a picture for each frame, so time counts for more than size. */
const QUICK_PNG = { compressionLevel: 1 };

/** With every level as it is, of 8 or 16 bits. */
export function encodePng({ data, width, height, channels }: Frame): Promise<Buffer> {
  const space = colourspaceOf(data instanceof Uint16Array, channels === 1);
  return sharp(data, { raw: { width, height, channels } }).toColourspace(space).png(QUICK_PNG).toBuffer();
}

/** As `decodeImage`, with a model's channels. */
export async function readFrame(path: string, channels: 1 | 3): Promise<Frame> {
  return withChannels(await decodeImage(path), channels);
}

/** The wanted files under `folder`, with frame2 before frame10. Hidden files and macOS's archive litter are left out. */
export async function listFiles(folder: string, isWanted: (name: string) => boolean): Promise<string[]> {
  const names = await readdir(folder, { recursive: true }).catch((error: unknown) => {
    throw new UserError(`cannot list the folder ${folder}: ${messageOf(error)}`);
  });
  const isLitter = (part: string) => part.startsWith(".") || part === "__MACOSX";
  const paths = names
    .filter((name) => isWanted(name) && !name.split(sep).some(isLitter))
    .sort()
    .sort(new Intl.Collator("en", { numeric: true }).compare)
    .map((name) => join(folder, name));
  const files = await Promise.all(paths.map(isFile));
  return paths.filter((_, index) => files[index]);
}

export function listImages(folder: string): Promise<string[]> {
  return listFiles(folder, isImage);
}

export const isImage = (path: string) => IMAGE_ENDING.test(path);
