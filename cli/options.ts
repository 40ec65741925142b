/** Flags that several commands share, and the parsers of their values. */
import { InvalidArgumentError, Option, type Command } from "commander";
import { sumOf } from "../src/base/lists.js";
import type { Size } from "../src/vision/size.js";

const SECONDS_IN = { s: 1, m: 60, h: 3600, d: 86_400 };

export function wholeNumber(least: number) {
  return (text: string): number => {
    if (!/^\d{1,15}$/.test(text) || Number(text) < least)
      throw new InvalidArgumentError(`Give a whole number from ${least}.`);
    return Number(text);
  };
}

function share(text: string): number {
  if (!/^\d*\.?\d+(e-?\d+)?$/.test(text) || Number(text) > 1)
    throw new InvalidArgumentError("Give a number from 0 to 1.");
  return Number(text);
}

function size(text: string): Size {
  const sides = /^([1-9]\d*)[x×]([1-9]\d*)$/i.exec(text);
  if (!sides) throw new InvalidArgumentError("Give width by height, such as 320x256.");
  return { width: Number(sides[1]), height: Number(sides[2]) };
}

export function seconds(text: string): number {
  const parts = /^(\d*\.?\d+[smhd])+$/.test(text) ? [...text.matchAll(/([\d.]+)([smhd])/g)] : [];
  const total = sumOf(parts, ([, count, unit]) => Number(count) * SECONDS_IN[unit as keyof typeof SECONDS_IN]);
  if (!(total > 0)) throw new InvalidArgumentError("Give a time with its unit, such as 90s, 3m or 1h30m.");
  return total;
}

export const sizeOption = (description = "the input's size, in place of the spec's") =>
  new Option("--size <WxH>", description).argParser(size);

/** Commander keeps the last of a repeated flag's values, and drops the others in silence. A flag that gathers them says so. */
export function refuseRepeats(command: Command): Command {
  for (const option of command.options.filter(({ description }) => !description.includes("may be repeated"))) {
    const values = new Set<unknown>();
    command.on(`option:${option.name()}`, (value) => {
      if (values.add(value).size > 1)
        command.error(`error: option '${option.flags}' was given twice, and takes one value`);
    });
  }
  return command;
}

function override(item: string, earlier: string[] = []): string[] {
  const pathOf = (text: string) => text.split("=")[0]!.trim();
  const rival = earlier.find((other) => other !== item && pathOf(other) === pathOf(item));
  if (rival !== undefined) throw new InvalidArgumentError(`--set ${rival} is given too. Keep one.`);
  return [...earlier, item];
}

export const setOption = (description = "override a value of the spec") =>
  new Option("--set <path=value>", `${description}; may be repeated`).argParser(override);

export const gather = (item: string, earlier: string[] = []) => [...earlier, item];

export const dataOption = (description: string) =>
  new Option("--data <path>", `${description}; may be repeated, to join several`).argParser(gather);

function classMap(text: string, earlier: Record<string, string> = {}): Record<string, string> {
  const map = new Map(Object.entries(earlier));
  for (const item of text.split(",")) {
    const [name, target, more] = item.split("=").map((part) => part.trim());
    if (!name || !target || more !== undefined)
      throw new InvalidArgumentError("Give pairs such as uav=drone,DontCare=ignore,bird=background.");
    if ((map.get(name) ?? target) !== target) throw new InvalidArgumentError(`${name} is mapped twice.`);
    map.set(name, target);
  }
  return Object.fromEntries(map);
}

export const engineOption = (description = "tfjs when it is installed, else onnx") =>
  new Option("--engine <name>", description).choices(["tfjs", "onnx"]);

export const deviceOption = (description = "gpu when there is an NVIDIA card, else cpu") =>
  new Option("--device <kind>", description).choices(["cpu", "gpu"]);

export const thresholdOption = () =>
  new Option(
    "--threshold <score>",
    "the lowest score that counts, of a box or a track, in place of the model's",
  ).argParser(share);

function perHour(text: string): number {
  const [, count, unit] = /^(\d*\.?\d+)\/(s|m|min|h|d|day)$/.exec(text) ?? [];
  if (!(Number(count) > 0)) throw new InvalidArgumentError("Give a rate above 0 with its unit, such as 6/h or 1/d.");
  return (Number(count) * SECONDS_IN.h) / SECONDS_IN[unit![0] as keyof typeof SECONDS_IN];
}

export const falseAlarmsOption = () =>
  new Option(
    "--false-alarms <rate>",
    "alarm at the level that gave at most this rate on labelled video, such as 6/h",
  ).argParser(perHour);

export const nmsIouOption = () =>
  new Option("--nms-iou <iou>", "the overlap above which NMS drops a box, in place of the spec's").argParser(share);

export const anyDepthOption = () =>
  new Option("--any-depth", "give 16-bit frames to a model that trained on 8-bit ones, or the reverse");

export const keepOption = () =>
  new Option("--keep <count>", "the most boxes of a frame or tile, in place of the spec's").argParser(wholeNumber(1));

export const checkpointOption = () =>
  new Option("--checkpoint <name>", "which of a run's weights to use; last by default").choices(["last", "best"]);

/** Adds the flags that say how labels are read. */
export function readingLabels(command: Command): Command {
  const unlabelled = new Option(
    "--unlabelled <frames>",
    "leave out frames that nobody labelled, or take them as empty sky",
  );
  const map = new Option(
    "--map <class=role,...>",
    "take a class of the data's as one of the detector's, ignore or background; may be repeated",
  );
  const camera = new Option("--camera <kind>", "which to read, of a data set that has both");
  return command
    .addOption(unlabelled.choices(["skip", "empty"]))
    .addOption(map.argParser(classMap))
    .addOption(camera.choices(["infrared", "visible", "both"]))
    .option("--format <name>", "the labels' format, where two would fit, such as voc or yolo");
}

/** Adds the flags that send the work to a cluster. */
export function runningOnCluster(command: Command): Command {
  return command
    .addOption(new Option("--on <scheduler>", "run as a job array there, and wait for it").choices(["slurm"]))
    .option("--sbatch <argument>", "pass it to sbatch, as in --sbatch=--gres=gpu:1; may be repeated", gather)
    .option("--cancel", "end the job that the same command started");
}
