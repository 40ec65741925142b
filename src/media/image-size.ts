import { imageSize } from "image-size";
import sharp from "sharp";
import { readPart } from "../system/files.js";
import type { Size } from "../vision/size.js";

const HEADER_BYTES = 4096;

/** A plain JPEG or PNG, whose header has no tag that could turn it. */
function plainSize(head: Buffer): Size | undefined {
  const isJpeg = head[0] === 0xff && head[1] === 0xd8 && !head.includes("Exif");
  const isPng =
    head.includes("PNG") && head[0] === 0x89 && head.includes("IDAT") && !/exif/i.test(head.toString("latin1"));
  try {
    const { width, height } = isJpeg || isPng ? imageSize(head) : { width: 0, height: 0 };
    return width > 0 && height > 0 ? { width, height } : undefined;
  } catch {
    return undefined;
  }
}

/** An image's size once it is upright, from its header. The decoder costs ten times as much, so it has the rest. */
export async function readImageSize(path: string): Promise<Size> {
  const plain = plainSize(await readPart(path, HEADER_BYTES));
  return plain ?? (await sharp(path, { limitInputPixels: false }).metadata()).autoOrient;
}
