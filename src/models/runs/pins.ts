/** `pins.json`: the spec and the labelled images that a run began with, so that a change cannot pass unseen. */
import { createHash } from "node:crypto";
import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { z } from "zod";
import { messageOf, UserError } from "../../base/errors.js";
import type { LabelledImage, Split } from "../../data/dataset.js";
import { writeAtomically } from "../../system/atomic-write.js";

const PINS_FILE = "pins.json";
const NAMES_SHOWN = 3;

/** Each image's name, with a digest of its size and boxes. */
const splitSchema = z.array(z.tuple([z.string(), z.string()]));
const pinsSchema = z.object({ spec: z.string(), train: splitSchema, val: splitSchema });
export type Pins = z.infer<typeof pinsSchema>;
type DataPins = Omit<Pins, "spec">;

const sha256 = (text: string) => createHash("sha256").update(text).digest("hex");

/** The same for either line ending and with a BOM, which copying a file can bring. */
export async function specDigest(path: string): Promise<string> {
  return sha256(new TextDecoder().decode(await readFile(path)).replaceAll("\r\n", "\n"));
}

function pinOf({ name, width, height, boxes }: LabelledImage): [string, string] {
  return [
    name,
    sha256(JSON.stringify([width, height, boxes.map(({ box, label, crowd }) => [box, label, crowd])])).slice(0, 16),
  ];
}

export function pinData({ train, val }: { train: Split; val?: Split }): DataPins {
  return { train: train.images.map(pinOf), val: val?.images.map(pinOf) ?? [] };
}

export function savePins(folder: string, pins: Pins): Promise<void> {
  return writeAtomically(join(folder, PINS_FILE), `${JSON.stringify(pins)}\n`);
}

export async function loadPins(folder: string): Promise<Pins> {
  const file = join(folder, PINS_FILE);
  try {
    return pinsSchema.parse(JSON.parse(new TextDecoder().decode(await readFile(file))));
  } catch (error) {
    throw new UserError(`cannot read ${file}: ${messageOf(error)}`);
  }
}

/** One line for each kind of change in each split. */
export function dataChanges(before: DataPins, now: DataPins): string[] {
  return (["train", "val"] as const).flatMap((split) => {
    const [old, current] = [new Map(before[split]), new Map(now[split])];
    const changes = {
      added: [...current.keys()].filter((name) => !old.has(name)),
      removed: [...old.keys()].filter((name) => !current.has(name)),
      "labelled differently": [...current.keys()].filter(
        (name) => old.has(name) && old.get(name) !== current.get(name),
      ),
    };
    const lines = Object.entries(changes)
      .filter(([, names]) => names.length > 0)
      .map(
        ([how, names]) =>
          `${split}: ${names.length} ${how}: ${names.slice(0, NAMES_SHOWN).join(", ")}${names.length > NAMES_SHOWN ? ", ..." : ""}`,
      );
    const reordered = lines.length === 0 && before[split].join() !== now[split].join();
    return reordered ? [`${split}: the images are in another order`] : lines;
  });
}

/** How many of a split's labelled images the run trained on. */
export function trainedOn({ train }: Pins, split: Split): number {
  const seen = new Set(train.map((pin) => pin.join()));
  return split.images.filter((image) => seen.has(pinOf(image).join())).length;
}
