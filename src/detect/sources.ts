/** Turns the inputs of `detect` into files, and a file into its frames. */
import { stat } from "node:fs/promises";
import type { Frame } from "../data/dataset.js";
import { decodeImage, IMAGE_ENDING, listFiles } from "../data/images.js";
import { isVideo } from "../data/names.js";
import { UserError } from "../errors.js";
import { readVideo } from "./video.js";

async function expand(input: string): Promise<string[]> {
  const entry = await stat(input).catch((error: NodeJS.ErrnoException) => {
    throw new UserError(`cannot open ${input}: ${error.code === "ENOENT" ? "no such file or folder" : error.message}`);
  });
  if (!entry.isDirectory()) return [input];
  const files = await listFiles(input, (name) => IMAGE_ENDING.test(name) || isVideo(name));
  if (files.length === 0)
    throw new UserError(`the folder ${input} has no JPEG, PNG, TIFF or WebP images, and no videos`);
  return files;
}

/** Files in the order given, and in each folder's place the images and videos under it. */
export async function listSources(inputs: readonly string[]): Promise<string[]> {
  const lists: string[][] = [];
  for (const input of inputs) lists.push(await expand(input));
  return lists.flat();
}

/** A file that cannot be read ends with its error, so that it does not cost the results of the rest. */
export async function* framesOf(source: string): AsyncGenerator<Frame | UserError> {
  try {
    if (isVideo(source)) yield* readVideo(source);
    else yield await decodeImage(source);
  } catch (error) {
    if (!(error instanceof UserError)) throw error;
    yield error;
  }
}
