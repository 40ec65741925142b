/** Flags that several commands share, and the parsers of their values. */
import { InvalidArgumentError, Option } from "commander";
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

export const setOption = () =>
  new Option("--set <path=value>", "override a value of the spec; may be repeated").argParser(
    (item, earlier?: string[]) => [...(earlier ?? []), item],
  );

export const engineOption = (description = "tfjs when it is installed, else onnx") =>
  new Option("--engine <name>", description).choices(["tfjs", "onnx"]);

export const deviceOption = (description = "gpu when there is an NVIDIA card, else cpu") =>
  new Option("--device <kind>", description).choices(["cpu", "gpu"]);

export const thresholdOption = () =>
  new Option("--threshold <score>", "the lowest score that counts, in place of the spec's").argParser(share);

export const nmsIouOption = () =>
  new Option("--nms-iou <iou>", "the overlap above which NMS drops a box, in place of the spec's").argParser(share);

export const checkpointOption = () =>
  new Option("--checkpoint <name>", "which of a run's weights to use; last by default").choices(["last", "best"]);

export const unlabelledOption = () =>
  new Option(
    "--unlabelled <frames>",
    "leave long unlabelled stretches of video out, or take them as empty sky",
  ).choices(["skip", "empty"]);
