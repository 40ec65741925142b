/** Turns the inputs of `detect` into image files. */
import { stat } from "node:fs/promises";
import { listImages } from "../data/images.js";
import { UserError } from "../errors.js";

const VIDEO_ENDING = /\.(mp4|m4v|mov|avi|mkv|webm|wmv|flv|mpe?g|m2?ts|ts|h26[45]|mjpe?g|3gp)$/i;
const VIDEO_HINT = "Save a video's frames as images first, for example: ffmpeg -i VIDEO frames/%06d.png";

async function expand(input: string): Promise<string[]> {
  const entry = await stat(input).catch((error: NodeJS.ErrnoException) => {
    throw new UserError(`cannot open ${input}: ${error.code === "ENOENT" ? "no such file or folder" : error.message}`);
  });
  if (!entry.isDirectory()) {
    if (VIDEO_ENDING.test(input)) throw new UserError(`${input} is a video, and only images can be read`, VIDEO_HINT);
    return [input];
  }
  const images = await listImages(input);
  if (images.length === 0) throw new UserError(`the folder ${input} has no JPEG, PNG, TIFF or WebP images`, VIDEO_HINT);
  return images;
}

/** Files in the order given, and in each folder's place the images under it. */
export async function listSources(inputs: readonly string[]): Promise<string[]> {
  const lists: string[][] = [];
  for (const input of inputs) lists.push(await expand(input));
  return lists.flat();
}
