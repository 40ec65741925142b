import { UserError } from "../base/errors.js";
import { readFrame } from "../media/images.js";
import type { Frame } from "../vision/frame.js";
import { formatSize } from "../vision/size.js";
import type { LabelledImage } from "./dataset.js";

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
