/** What a model trained on, by content, so that no move, copy or new name lets it be scored on the same. */
import { stat } from "node:fs/promises";
import { z } from "zod";
import { groupBy } from "../base/lists.js";
import { sha256 } from "../system/digest.js";
import { readPart } from "../system/files.js";

/** In these, a change to any pixel changes the bytes after it, so a little tells as much as the whole. */
const COMPRESSED = /\.(jpe?g|png|webp)$/i;
const [COMPRESSED_PART_BYTES, OTHER_PART_BYTES] = [16_384, 4 << 20];
/** 48 bits: two sets of 100,000 pictures each have one chance in 28,000 of a single false match. */
const DIGEST_CHARACTERS = 8;

/** Each is a picture's digest, or a video's with its frames, as in `q0Zr8_Kd:0-310,320-320`. */
const picturesSchema = z.array(z.string().regex(/^[\w-]+(:[\d,-]+)?$/)).readonly();

/** The flags that say what labels mean. */
export const meaningSchema = z.object({
  unlabelled: z.enum(["skip", "empty"]).optional(),
  map: z.record(z.string(), z.string()).optional(),
  camera: z.enum(["infrared", "visible", "both"]).optional(),
});

export const recordSchema = meaningSchema.extend({
  /** With all that the runs which it started from trained on. */
  train: picturesSchema,
  val: picturesSchema,
  /** Too near in time to a training frame to be scored. */
  gap: picturesSchema,
  /** Why a score on `val` flatters. */
  caveats: z.array(z.string()).readonly(),
  /** Why `train` may not be all that was trained on. */
  doubt: z.string().optional(),
});
export type TrainingRecord = z.infer<typeof recordSchema>;

/** A picture that is on several counts as on the first. */
const SIDES = ["train", "val", "gap"] as const;
export type Side = (typeof SIDES)[number];

export interface Content {
  /** Of its file. */
  readonly digest: string;
  /** In a video. */
  readonly frame?: number;
}

/** Of a file's size, start, middle and end, which is all of a small one. Stored records depend on it never changing. */
export async function contentDigest(file: string): Promise<string> {
  const { size } = await stat(file);
  const part = COMPRESSED.test(file) ? COMPRESSED_PART_BYTES : OTHER_PART_BYTES;
  const parts =
    size <= 3 * part
      ? [readPart(file, size)]
      : [0, Math.floor((size - part) / 2), size - part].map((start) => readPart(file, part, start));
  const digest = sha256(Buffer.concat([Buffer.from(`${size} `), ...(await Promise.all(parts))]));
  return Buffer.from(digest, "hex").toString("base64url").slice(0, DIGEST_CHARACTERS);
}

export function listPictures(contents: readonly Content[]): string[] {
  return [...groupBy(contents, ({ digest }) => digest)].map(([digest, own]) => {
    const frames = new Set(own.flatMap(({ frame }) => frame ?? []).sort((a, b) => a - b));
    const ends = [...frames].filter((frame) => !frames.has(frame + 1));
    const ranges = [...frames].filter((frame) => !frames.has(frame - 1)).map((first, at) => `${first}-${ends[at]}`);
    return ranges.length > 0 ? `${digest}:${ranges.join()}` : digest;
  });
}

/** Without a frame, a video counts if any of its frames does. */
function finderOf(pictures: readonly string[]): (content: Content) => boolean {
  const parsed = pictures.map((picture) => picture.split(":"));
  const rangesIn = ([, text]: string[]) => text?.split(",").map((range) => range.split("-").map(Number)) ?? [];
  const ranges = new Map([...groupBy(parsed, ([digest]) => digest)].map(([key, own]) => [key, own.flatMap(rangesIn)]));
  return ({ digest, frame }) =>
    frame === undefined
      ? ranges.has(digest)
      : (ranges.get(digest) ?? []).some(([first, last]) => first! <= frame && frame <= last!);
}

export function sideFinder(record?: Pick<TrainingRecord, Side>): (content: Content) => Side | undefined {
  const finders = SIDES.map((side) => finderOf(record?.[side] ?? []));
  return (content) => SIDES.find((_, index) => finders[index]!(content));
}

/** What any of them has, on each side. */
export function joinRecords(records: readonly (Pick<TrainingRecord, Side> | undefined)[]): Pick<TrainingRecord, Side> {
  const all = (side: Side) => [...new Set(records.flatMap((record) => record?.[side] ?? []))];
  return { train: all("train"), val: all("val"), gap: all("gap") };
}
