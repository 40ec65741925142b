/** `pins.json`: the spec and the labelled images that a run began with, so that a change cannot pass unseen. */
import { join } from "node:path";
import { z } from "zod";
import { firstFew, groupBy } from "../../base/lists.js";
import type { LabelledImage, Split } from "../../data/dataset.js";
import { writeAtomically } from "../../system/atomic-write.js";
import { sha256 } from "../../system/digest.js";
import { readJson, readText } from "../../system/text.js";

export const PINS_FILE = "pins.json";

/** Each file's name, a digest of its size and boxes, and one of its content. Format 1 had the first two of each frame. */
const splitSchema = z.array(z.tuple([z.string(), z.string(), z.string().optional()]));
const pinsSchema = z.object({ spec: z.string(), train: splitSchema, val: splitSchema });
export type Pins = z.infer<typeof pinsSchema>;

interface PinnedData {
  readonly train: Split;
  readonly val?: Split;
  /** Of each file's content, by its name. */
  readonly digests: ReadonlyMap<string, string>;
}

/** The same for either line ending and with a BOM, which copying a file can bring. */
export const specDigest = async (path: string) => sha256((await readText(path)).replaceAll("\r\n", "\n"));

const shortDigest = (value: unknown) => sha256(JSON.stringify(value)).slice(0, 16);
const labelsOf = ({ width, height, boxes }: LabelledImage) => [
  width,
  height,
  boxes.map(({ box, label, crowd }) => [box, label, crowd]),
];

export const pinInFormat1 = (image: LabelledImage): [string, string] => [image.name, shortDigest(labelsOf(image))];

function pinFiles(images: readonly LabelledImage[], digests: PinnedData["digests"]): Pins["train"] {
  const files = groupBy(images, ({ name }) => (digests.has(name) ? name : name.replace(/#\d+$/, "")));
  return [...files].map(([file, own]) => {
    const labels = own.map((image) => [image.name.slice(file.length), labelsOf(image)]);
    return [file, shortDigest(labels), digests.get(file)];
  });
}

export function pinData({ train, val, digests }: PinnedData): Omit<Pins, "spec"> {
  return { train: pinFiles(train.images, digests), val: pinFiles(val?.images ?? [], digests) };
}

export function savePins(folder: string, pins: Pins): Promise<void> {
  return writeAtomically(join(folder, PINS_FILE), `${JSON.stringify(pins)}\n`);
}

export const loadPins = (folder: string) => readJson(join(folder, PINS_FILE), (content) => pinsSchema.parse(content));

/** One line for each kind of change in each split. */
export function dataChanges(before: Pins, data: PinnedData): string[] {
  const isFormat1 = before.train.every(([, , content]) => content === undefined);
  return (["train", "val"] as const).flatMap((split) => {
    const images = data[split]?.images ?? [];
    const now: Pins["train"] = isFormat1 ? images.map(pinInFormat1) : pinFiles(images, data.digests);
    const [old, current] = [new Map(before[split].map((pin) => [pin[0], pin])), new Set(now.map(([name]) => name))];
    const differing = (part: 1 | 2) => now.filter((pin) => old.has(pin[0]) && old.get(pin[0])![part] !== pin[part]);
    const changes = {
      added: now.filter(([name]) => !old.has(name)),
      removed: before[split].filter(([name]) => !current.has(name)),
      "labelled differently": differing(1),
      "with other content": differing(2),
    };
    const lines = Object.entries(changes)
      .filter(([, pins]) => pins.length > 0)
      .map(([how, pins]) => `${split}: ${pins.length} ${how}: ${firstFew(pins.map(([name]) => name))}`);
    const reordered = lines.length === 0 && before[split].some(([name], index) => name !== now[index]?.[0]);
    return reordered ? [`${split}: the images are in another order`] : lines;
  });
}
