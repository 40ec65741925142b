/** Measures a model's maps on windows of training images, cut as `detect` cuts them. */
import { DivergedError } from "../base/errors.js";
import type { HostTensors } from "../base/host-tensor.js";
import { Random } from "../base/random.js";
import type { LabelledImage } from "../data/dataset.js";
import { readInputs } from "../data/labelled-frame.js";
import { openOnnxSession } from "../engines/onnx-runtime.js";
import { lowerToOnnx } from "../graph/backends/onnx/model.js";
import * as ir from "../graph/ir/index.js";
import type { Program, Tensor } from "../graph/ir/index.js";
import type { Observation } from "../graph/precision/levels.js";
import type { ModelFacts } from "../models/model-facts.js";
import { planesOf } from "../vision/model.js";
import type { ScaledFrame } from "../vision/scaling.js";
import { planTiles } from "../vision/tiles.js";
import { copyWindow } from "../vision/window.js";

const MOST_WITH_TARGETS = 96;
const MOST_WITHOUT = 32;

function spread<T>(items: readonly T[], most: number): T[] {
  const count = Math.min(most, items.length);
  return Array.from({ length: count }, (_, index) => items[Math.floor(((index + 0.5) * items.length) / count)]!);
}

/** Mostly images with targets, however rare those are: they give the values that matter. */
export function calibrationImages(images: readonly LabelledImage[]): LabelledImage[] {
  const having = (any: boolean) => images.filter(({ boxes }) => boxes.length > 0 === any);
  return [...spread(having(true), MOST_WITH_TARGETS), ...spread(having(false), MOST_WITHOUT)];
}

/** Writes a tile that holds a target, or any tile of an empty image. */
function copyTile(
  image: LabelledImage,
  frame: ScaledFrame,
  facts: ModelFacts,
  into: Float32Array,
  offset: number,
): void {
  const tiles = planTiles(frame, facts.size);
  const holding = tiles.filter(({ owned: [left, top, right, bottom] }) =>
    image.boxes.some(({ box: [x, y] }) => x >= left && x < right && y >= top && y < bottom),
  );
  const choices = holding.length > 0 ? holding : tiles;
  const [left, top] = choices[new Random(0, `calibration ${image.name}`).below(choices.length)]!.window;
  copyWindow(frame, left, top, facts.size, into, offset);
}

/** N×3×C: each channel's least, largest and mean value. */
function statisticsOf(map: Tensor): Tensor {
  const cells = [2, 3];
  const each = [ir.neg(ir.reduceMax(ir.neg(map), cells)), ir.reduceMax(map, cells), ir.reduceMean(map, cells)];
  return ir.reshape(ir.concat(each, 1), [ir.dim(map, 0), each.length, ir.dim(map, 1)]);
}

function observationIn(results: HostTensors, slot: number, maps: readonly Tensor[], image: LabelledImage): Observation {
  const sightings = maps.map((map, index) => {
    const [{ data }, channels] = [ir.named(results, `${index}`), ir.dim(map, 1)];
    const row = (at: number) => Float32Array.from(data.subarray(at * channels, (at + 1) * channels));
    const sighting = { lows: row(3 * slot), highs: row(3 * slot + 1), means: row(3 * slot + 2) };
    if (sighting.means.every(Number.isFinite)) return [map, sighting] as const;
    throw new DivergedError(`the run's weights give NaN on ${image.name}`, "try --checkpoint best");
  });
  return { hasTarget: image.boxes.length > 0, maps: new Map(sightings) };
}

/** `program` takes `facts.batch` windows a call. */
export async function calibrate(
  program: Program,
  maps: readonly Tensor[],
  images: readonly LabelledImage[],
  facts: ModelFacts,
): Promise<Observation[]> {
  const [{ batch, size }, channels] = [facts, planesOf(facts)];
  const length = channels * size.height * size.width;
  const image = { shape: [batch, channels, size.height, size.width], data: new Float32Array(batch * length) };
  const observations: Observation[] = [];
  const outputs = Object.fromEntries(maps.map(statisticsOf).entries());
  const session = await openOnnxSession(lowerToOnnx({ ...program, outputs }, { nativeRoiAlign: true }));
  try {
    let read = 0;
    for await (const frame of readInputs(images, facts)) {
      copyTile(images[read]!, frame, facts, image.data, (read++ % batch) * length);
      if (read % batch > 0 && read < images.length) continue;
      const [group, results] = [images.slice(observations.length, read), await session.run({ image })];
      observations.push(...group.map((each, slot) => observationIn(results, slot, maps, each)));
    }
    return observations;
  } finally {
    await session.close();
  }
}
