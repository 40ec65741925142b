/** Writes a seeded synthetic thermal data set, so that a detector can be trained before there is real data. */
import { randomUUID } from "node:crypto";
import { existsSync } from "node:fs";
import { mkdir, readdir, rm, writeFile } from "node:fs/promises";
import { dirname, join, resolve } from "node:path";
import sharp from "sharp";
import { UsageError, UserError } from "../../base/errors.js";
import { Random } from "../../base/random.js";
import { makeFolder, renamePatiently } from "../../system/atomic-write.js";
import { cachePath } from "../../system/paths.js";
import { formatSize, type Size } from "../../vision/size.js";
import { SYNTHETIC_MARK } from "../formats/coco.js";
import { makeTexture } from "./landscape.js";
import { drawScene } from "./scene.js";

export interface SynthOptions {
  readonly seed: number;
  /** Frames in each split. With `val` 0 there is no such split. */
  readonly train: number;
  readonly val: number;
  readonly size: Size;
  /** Labels the birds as a second class. The frames are the same either way. */
  readonly birds?: boolean;
}

export const SYNTH_DEFAULTS: SynthOptions = { seed: 0, train: 600, val: 150, size: { width: 320, height: 256 } };

const SIDES = { least: 64, most: 4096 };
const MOST_FRAMES = 100_000;
const STAGING_PREFIX = ".synth-partial-";
/** Takes a new number whenever the drawing changes, so that no cache keeps the old frames. */
const CACHE_FOLDER = "synthetic-1";

function checkOptions({ train, val, size }: SynthOptions): void {
  const check = (what: string, value: number, least: number, most: number) => {
    if (Number.isInteger(value) && value >= least && value <= most) return;
    throw new UsageError(`${what} must be a whole number from ${least} to ${most}, not ${value}`);
  };
  check("the number of train frames", train, 1, MOST_FRAMES);
  check("the number of val frames", val, 0, MOST_FRAMES);
  check("the frames' width", size.width, SIDES.least, SIDES.most);
  check("the frames' height", size.height, SIDES.least, SIDES.most);
}

async function writeSplit(folder: string, split: "train" | "val", options: SynthOptions): Promise<void> {
  const { seed, size } = options;
  const texture = makeTexture(new Random(seed, "synth texture", split));
  const hundredths = (value: number) => Math.round(100 * value) / 100;
  const [images, annotations]: [object[], object[]] = [[], []];
  const categories = (options.birds ? ["drone", "bird"] : ["drone"]).map((name, index) => ({ id: index + 1, name }));
  await mkdir(join(folder, split));
  for (let id = 1; id <= options[split]; id++) {
    const { pixels, drones, birds } = drawScene(size, texture, new Random(seed, "synth frame", split, id));
    const name = `synthetic_${split}_${String(id).padStart(6, "0")}.jpg`;
    const jpeg = sharp(pixels, { raw: { ...size, channels: 1 } })
      .toColourspace("b-w")
      .jpeg({ quality: 90 });
    await writeFile(join(folder, split, name), await jpeg.toBuffer());
    images.push({ id, file_name: name, ...size });
    for (const [index, boxes] of [drones, birds].slice(0, categories.length).entries()) {
      for (const [x1, y1, x2, y2] of boxes) {
        const [bbox, area] = [[x1, y1, x2 - x1, y2 - y1].map(hundredths), hundredths((x2 - x1) * (y2 - y1))];
        annotations.push({ id: annotations.length + 1, image_id: id, category_id: index + 1, bbox, area, iscrowd: 0 });
      }
    }
  }
  const info = { description: `Synthetic thermal frames, drawn by suavc synth with seed ${seed}`, ...SYNTHETIC_MARK };
  const labels = { info, categories, images, annotations };
  await writeFile(join(folder, `${split}.json`), JSON.stringify(labels));
}

function readme({ seed, train, val, size, birds }: SynthOptions): string {
  const classes = birds ? "The classes are `drone` and `bird`." : "The one class is `drone`.\nBirds have no boxes.";
  return `# Synthetic thermal frames

\`suavc synth\` drew these frames; no camera took them. They are for trying the tools. A score on them says
nothing about real footage.

Seed ${seed}: ${train} train and ${val} val frames of ${formatSize(size)}, with COCO labels. ${classes}
`;
}

async function writeAside(folder: string, options: SynthOptions): Promise<void> {
  // An existing folder is filled and not replaced: it may be a mount point, a link, or a shell's working folder.
  const existing = existsSync(folder);
  if (existing && (await readdir(folder)).some((name) => !name.startsWith(STAGING_PREFIX))) {
    throw new UserError(`${folder} is not empty`, "Name a new or empty folder: nothing is ever overwritten.");
  }
  const staging = join(existing ? folder : dirname(resolve(folder)), STAGING_PREFIX + randomUUID());
  makeFolder(staging);
  try {
    await writeFile(join(staging, "README.md"), readme(options));
    await writeSplit(staging, "train", options);
    if (options.val > 0) await writeSplit(staging, "val", options);
    if (!existing) return await renamePatiently(staging, folder);
    // Training starts from train.json, so that arrives last.
    const others = (await readdir(staging)).filter((name) => name !== "train.json");
    for (const name of [...others, "train.json"]) await renamePatiently(join(staging, name), join(folder, name));
  } finally {
    await rm(staging, { recursive: true, force: true });
  }
}

/** The data set appears in `folder` only when it is complete. */
export async function synthesize(folder: string, chosen: Partial<SynthOptions> = {}): Promise<void> {
  const options = { ...SYNTH_DEFAULTS, ...chosen };
  checkOptions(options);
  await writeAside(folder, options).catch((error: unknown) => {
    if (!(error instanceof Error && "syscall" in error)) throw error;
    throw new UserError(`cannot write a data set to ${folder}: ${error.message}`);
  });
}

/** The folder of the data set that the shipped specs train on by default. It is made on first use. */
export async function defaultSyntheticData(log: (line: string) => void): Promise<string> {
  const folder = cachePath(CACHE_FOLDER);
  const isMade = () => existsSync(join(folder, "train.json"));
  if (isMade()) return folder;
  log(`Making ${SYNTH_DEFAULTS.train + SYNTH_DEFAULTS.val} synthetic frames in ${folder}`);
  await synthesize(folder).catch((error: unknown) => {
    // Another process may have finished the same data set first.
    if (!isMade()) throw error;
  });
  return folder;
}
