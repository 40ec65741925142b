/** The text of `specs/starter.suav`, with the values that suit a data set and the reason for each. */
import { readFile } from "node:fs/promises";
import { dirname, relative, resolve, sep } from "node:path";
import { UserError } from "../../base/errors.js";
import { clamp, spread } from "../../base/lists.js";
import { quote } from "../../base/markup.js";
import { chooseTargets, quoted } from "../../data/classes.js";
import { readOptionsOf, type DataPaths, type LabelledImage, type ReadOptions } from "../../data/dataset.js";
import { LabelSet } from "../../data/label-set.js";
import { readLabelledFrames } from "../../data/labelled-frame.js";
import { packagePath } from "../../system/paths.js";
import type { Frame } from "../../vision/frame.js";
import { formatSize } from "../../vision/size.js";
import { openTrainingData } from "../training-data.js";
import { fitCrop, fitInput, fitLevels, fitNms, measure, roundUp } from "./fit.js";

const STARTER = packagePath("specs", "starter.suav");
const FRAMES_LOOKED_AT = 12;
/** In levels of 255, between a pixel's channels, on average. Compression leaves grey footage below it. */
const LEAST_TINT = 2;
/** With fewer pixels, a step spends too much of its time on the optimiser. */
const STEP_PIXELS = 20 * 128 * 128;
const [LEAST_BATCH, MOST_BATCH] = [4, 48];
/** What is pasted needs room beside the target. */
const PASTING_ROOM = 2;

function isInColour({ data }: Frame): boolean {
  let tint = 0;
  for (let at = 0; at < data.length; at += 3)
    tint += Math.abs(data[at]! - data[at + 1]!) + Math.abs(data[at + 1]! - data[at + 2]!);
  return tint / (data.length / 3) > LEAST_TINT * (data instanceof Uint16Array ? 257 : 1);
}

async function hasColour(images: readonly LabelledImage[]): Promise<boolean> {
  for await (const frame of readLabelledFrames(spread(images, FRAMES_LOOKED_AT), 3)) if (isInColour(frame)) return true;
  return false;
}

/** Each line that binds a name, as its new value or a change to the old one, and the reason. */
type Changes = Record<string, readonly [value: string | ((old: string) => string), reason: string]>;

function rewritten(text: string, changes: Changes): string {
  return text.replace(/^( +)(\w+) = (.*)$/gm, (line, indent: string, name: string, old: string) => {
    const [value, reason] = changes[name] ?? [];
    if (value === undefined) return line;
    return `${indent}# ${reason}\n${indent}${name} = ${typeof value === "string" ? value : value(old)}`;
  });
}

/** `spec` is where the text will be saved. */
export async function fittedStarter(spec: string, data: DataPaths, options: ReadOptions = {}): Promise<string> {
  const [paths, reading] = [[data].flat(), readOptionsOf(options)];
  const labelled: string[] = [];
  for (const path of paths) labelled.push(...(await LabelSet.read(path, reading)).classesInUse());
  const classes = chooseTargets(labelled) ?? ["drone"];
  const broken = classes.find((name) => /[\r\n]/.test(name));
  if (broken)
    throw new UserError(`the class ${JSON.stringify(broken)} has a line break in its name`, "rename it in the labels");
  const { train, summary } = await openTrainingData(data, { classes, past: [] }, reading);
  summary.forEach((line) => options.log?.(line));

  const measures = measure(train.images);
  const [levels, isColour] = [fitLevels(measures), await hasColour(train.images)];
  const input = fitInput(measures, levels);
  const pastes = train.images.some(({ distractors }) => distractors?.length);
  const crop = fitCrop(
    Math.max(measures.held, pastes ? PASTING_ROOM * measures.large : 0),
    input,
    levels.at(-1)!.stride,
  );
  const keep = roundUp(2 * measures.fullest, 100);
  const [small, large] = [Number(measures.small.toPrecision(2)), Math.round(measures.large)];
  const strides = levels.map(({ stride }) => stride);
  const text = rewritten(await readFile(STARTER, "utf8"), {
    classes: [
      `[${quoted(classes)}]`,
      pastes
        ? "What has boxes, less what only might pass for a target: that is learned as background."
        : "What has boxes in the labels.",
    ],
    image: [
      `input(${formatSize(input)}, channels: ${isColour ? 3 : 1})`,
      `Most frames, and the large boxes, fit in it. Frames are padded or tiled, never resized. They are ${isColour ? "in colour" : "grey"}.`,
    ],
    shapes: [
      `[${levels.map(({ anchor }) => `[${formatSize(anchor)}]`).join(", ")}]`,
      `An anchor for each level, at stride ${strides.join(", ")}: the median of the boxes that it answers for.`,
    ],
    body: [
      (old) => old.replace(/finest: \d+/, `finest: ${strides[0]}`),
      `A tenth of the boxes are under ${small} px a side, which sets the finest stride. The large ones, of ${large} px, set the last.`,
    ],
    output: [
      (old) =>
        old.replace(
          /nms_iou: .*\)/,
          `nms_iou: ${fitNms(measures)}, keep: ${keep}${keep > 100 ? `, candidates: ${10 * keep}` : ""})`,
        ),
      `NMS must spare neighbours: 99% of the boxes overlap theirs by an IoU of ${measures.overlap.toFixed(2)} or less. A frame has up to ${measures.fullest}.`,
    ],
    crop: [
      formatSize(crop),
      `It holds a box of ${large} px${pastes ? ", and what is pasted beside it" : ""}. The smaller it is, the more targets a step sees.`,
    ],
    batch: [
      `${clamp(Math.round(STEP_PIXELS / (crop.width * crop.height)), LEAST_BATCH, MOST_BATCH)}`,
      "Enough crops that a step spends its time on pixels, and not on the optimiser.",
    ],
    ...(pastes && {
      changes: [
        (old) => old.replace("flip(), ", "flip(), paste(distractors: 2), "),
        "The labelled background objects are pasted at a target's size, so that only their shape gives them away.",
      ],
    }),
  });
  // `--data` alone can join sets, or say how they are read.
  const folder = relative(dirname(resolve(spec)), resolve(paths[0]!)).replaceAll(sep, "/") || ".";
  const isPlain = paths.length === 1 && !Object.values(reading).some(Boolean);
  return text
    .replace(/ +data = .*\n/, () => (isPlain ? `    data = ${quote(folder)}\n` : ""))
    .replace(/ `suavc init --data` fits.*/, "");
}
