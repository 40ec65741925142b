/** Measures a model's maps on windows of training images, cut as `detect` cuts them. */
import type { LabelledImage } from "../data/dataset.js";
import { readLabelledFrame } from "../data/images.js";
import { scaleFrame } from "../data/scaling.js";
import { copyWindow } from "../data/window.js";
import type { ModelFacts } from "../detect/model-facts.js";
import { planTiles } from "../detect/tiles.js";
import { openOnnxSession } from "../engines/onnx-runtime.js";
import { DivergedError } from "../errors.js";
import { named } from "../ir/index.js";
import { Random } from "../random.js";
import { FLOAT, makeStep, serializeModel, type EditedModel } from "./edit-model.js";
import type { Observed } from "./quantize.js";

const MOST_WITH_TARGETS = 96;
const MOST_WITHOUT = 32;
const STATISTIC = "statistic";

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
async function copyTile(image: LabelledImage, facts: ModelFacts, into: Float32Array, offset: number): Promise<void> {
  const frame = scaleFrame(await readLabelledFrame(image, facts.channels), facts.scaling);
  const tiles = planTiles(frame, facts.size);
  const holding = tiles.filter(({ owned: [left, top, right, bottom] }) =>
    image.boxes.some(({ box: [x, y] }) => x >= left && x < right && y >= top && y < bottom),
  );
  const choices = holding.length > 0 ? holding : tiles;
  const [left, top] = choices[new Random(0, `calibration ${image.name}`).below(choices.length)]!.window;
  copyWindow(frame, left, top, facts.size, into, offset);
}

/** The model, giving each map's least and largest value and its channels' means. */
function withStatistics(model: EditedModel, maps: readonly string[]): Uint8Array {
  const added = maps.flatMap((map) => [
    makeStep("ReduceMin", [map], `${STATISTIC}${map}/low`),
    makeStep("ReduceMax", [map], `${STATISTIC}${map}/high`),
    makeStep("GlobalAveragePool", [map], `${STATISTIC}${map}/means`),
  ]);
  const outputs = added.map(({ output: [name] }) => ({ name, type: { tensorType: { elemType: FLOAT } } }));
  return serializeModel({ ...model, steps: [...model.steps, ...added], outputs }, STATISTIC);
}

/** `model` takes `facts.batch` windows a call. */
export async function calibrate(
  model: EditedModel,
  maps: readonly string[],
  images: readonly LabelledImage[],
  facts: ModelFacts,
): Promise<Map<string, Observed>> {
  const { batch, channels, size } = facts;
  const length = channels * size.height * size.width;
  const image = { shape: [batch, channels, size.height, size.width], data: new Float32Array(batch * length) };
  const calls = Math.ceil(images.length / batch);
  const observed = new Map<string, Observed>();
  const session = await openOnnxSession(withStatistics(model, maps));
  try {
    for (let call = 0; call < calls; call++) {
      for (let slot = 0; slot < batch; slot++)
        await copyTile(images[(call * batch + slot) % images.length]!, facts, image.data, slot * length);
      const results = await session.run({ image });
      for (const map of maps) {
        const statistic = (name: string) => named(results, `${map}/${name}`).data;
        const means = statistic("means");
        if (!means.every(Number.isFinite))
          throw new DivergedError("the run's weights give NaN on a training image", "try --checkpoint best");
        const seen = observed.get(map) ?? { low: 0, high: 0, means: new Float64Array(means.length / batch) };
        means.forEach((mean, index) => (seen.means[index % seen.means.length]! += mean / (calls * batch)));
        const [low, high] = [Math.min(seen.low, ...statistic("low")), Math.max(seen.high, ...statistic("high"))];
        observed.set(map, { ...seen, low, high });
      }
    }
    return observed;
  } finally {
    await session.close();
  }
}
