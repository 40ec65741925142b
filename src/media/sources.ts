/** Turns the inputs of `detect` into sources, and a source into its frames. */
import { stat } from "node:fs/promises";
import { UsageError, UserError } from "../base/errors.js";
import { readAddress, shownAddress } from "../system/address.js";
import { mapFiles } from "../system/files.js";
import { feed, type FeedOptions, type Source } from "./feed.js";
import type { TimedFrame } from "./ffmpeg.js";
import { decodeImage, isImage, listFiles } from "./images.js";
import { liveSource } from "./live-source.js";
import type { Outage } from "./live.js";
import { isVideo } from "./video.js";

export const isStill = (source: Source): source is string => typeof source === "string" && !isVideo(source);

async function expand(input: string, isOwnOutput: (file: string) => Promise<boolean>): Promise<Source[]> {
  const live = liveSource(await readAddress(input));
  if (live) return [live];
  const entry = await stat(input).catch(({ code }: NodeJS.ErrnoException) => {
    const hint = /^\d+$/.test(input) ? `A camera is written camera:${input}.` : undefined;
    const cause = code === "ENOENT" ? "no such file or folder" : code;
    throw new UserError(`cannot open ${shownAddress(input)}: ${cause}`, hint);
  });
  if (!entry.isDirectory()) return [input];
  const listed = await listFiles(input, (name) => isImage(name) || isVideo(name));
  const isOwn = await mapFiles(listed, isOwnOutput);
  const files = listed.filter((_, index) => !isOwn[index]);
  if (files.length === 0)
    throw new UserError(`the folder ${input} has no JPEG, PNG, TIFF or WebP images, and no videos`);
  return files;
}

/** Files in the order given, and in each folder's place the images and videos under it, less earlier outputs. */
export async function listSources(
  inputs: readonly string[],
  isOwnOutput: (file: string) => Promise<boolean> = () => Promise.resolve(false),
): Promise<Source[]> {
  const lists: Source[][] = [];
  for (const input of inputs) lists.push(await expand(input, isOwnOutput));
  const sources = lists.flat();
  if (sources.length > 1 && sources.some((source) => typeof source !== "string"))
    throw new UsageError("a camera or a stream must be the only input", "Start one `suavc detect` for each.");
  return sources;
}

/** A source that cannot be read ends with its error, so that it does not cost the results of the rest. */
export function framesOf(file: string, options?: FeedOptions): AsyncGenerator<TimedFrame | UserError>;
export function framesOf(source: Source, options?: FeedOptions): AsyncGenerator<TimedFrame | Outage | UserError>;
export async function* framesOf(source: Source, options?: FeedOptions) {
  try {
    if (isStill(source)) yield { pixels: await decodeImage(source), index: 0, time: 0 };
    else yield* feed(source, options);
  } catch (error) {
    if (!(error instanceof UserError)) throw error;
    yield error;
  }
}
