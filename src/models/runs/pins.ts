/** `pins.json`: the spec and the labelled images that a run began with, so that a change cannot pass unseen. */
import { statSync } from "node:fs";
import { join } from "node:path";
import { z } from "zod";
import { firstFew } from "../../base/lists.js";
import type { LabelledImage, Split } from "../../data/dataset.js";
import { writeAtomically } from "../../system/atomic-write.js";
import { sha256 } from "../../system/digest.js";
import { readJson, readText } from "../../system/text.js";
import { locateCheckpoint } from "./checkpoint.js";

const PINS_FILE = "pins.json";

/** Each image's name, with a digest of its size and boxes. */
const splitSchema = z.array(z.tuple([z.string(), z.string()]));
const pinsSchema = z.object({ spec: z.string(), train: splitSchema, val: splitSchema });
export type Pins = z.infer<typeof pinsSchema>;
type DataPins = Omit<Pins, "spec">;

/** The same for either line ending and with a BOM, which copying a file can bring. */
export const specDigest = async (path: string) => sha256((await readText(path)).replaceAll("\r\n", "\n"));

function pinOf({ name, width, height, boxes }: LabelledImage): [string, string] {
  const labels = boxes.map(({ box, label, crowd }) => [box, label, crowd]);
  return [name, sha256(JSON.stringify([width, height, labels])).slice(0, 16)];
}

export function pinData({ train, val }: { train: Split; val?: Split }): DataPins {
  return { train: train.images.map(pinOf), val: val?.images.map(pinOf) ?? [] };
}

export function savePins(folder: string, pins: Pins): Promise<void> {
  return writeAtomically(join(folder, PINS_FILE), `${JSON.stringify(pins)}\n`);
}

export const loadPins = (folder: string) => readJson(join(folder, PINS_FILE), pinsSchema.parse);

/** One line for each kind of change in each split. */
export function dataChanges(before: DataPins, now: DataPins): string[] {
  return (["train", "val"] as const).flatMap((split) => {
    const [old, current] = [new Map(before[split]), new Map(now[split])];
    const names = [...current.keys()];
    const changes = {
      added: names.filter((name) => !old.has(name)),
      removed: [...old.keys()].filter((name) => !current.has(name)),
      "labelled differently": names.filter((name) => old.has(name) && old.get(name) !== current.get(name)),
    };
    const lines = Object.entries(changes)
      .filter(([, own]) => own.length > 0)
      .map(([how, own]) => `${split}: ${own.length} ${how}: ${firstFew(own)}`);
    const reordered = lines.length === 0 && before[split].join() !== now[split].join();
    return reordered ? [`${split}: the images are in another order`] : lines;
  });
}

/** How many of a split's labelled images a run trained on. An exported file does not record it. */
export async function trainedOn(model: string, split: Split): Promise<number | undefined> {
  const { folder } = locateCheckpoint(model);
  if (!statSync(folder).isDirectory()) return undefined;
  const { train } = await loadPins(folder);
  const seen = new Set(train.map((pin) => pin.join()));
  return split.images.filter((image) => seen.has(pinOf(image).join())).length;
}
