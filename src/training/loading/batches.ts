/** Builds a step's inputs. N is the batch, T the truth's capacity. */
import { LRUCache } from "lru-cache";
import type { HostTensors } from "../../base/host-tensor.js";
import { Random } from "../../base/random.js";
import type { LabelledImage } from "../../data/dataset.js";
import { readLabelledFrame } from "../../data/labelled-frame.js";
import { TruthState } from "../../graph/boxes/match.js";
import type { Augmentation, TrainingPlan } from "../../language/plan.js";
import { scaleFrame, type ScaledFrame, type Scaling } from "../../vision/scaling.js";
import { drawWindow } from "../augment/index.js";
import { donorsOf, pastedTargets, type LabelledFrame } from "../augment/paste.js";
import { sampleOrder } from "./epochs.js";

const PADDING_BOX = [0, 0, 1, 1];

export interface BatchSource {
  readonly images: readonly LabelledImage[];
  readonly plan: Pick<TrainingPlan, "batch" | "window" | "focus" | "augment">;
  readonly channels: 1 | 3;
  readonly scaling: Scaling;
  readonly seed: number;
}

/** Rows enough for the fullest image and what is pasted on it, and at least one, since no tensor may be empty. */
export function truthCapacity(images: readonly LabelledImage[], { transforms }: Augmentation): number {
  return images.reduce((most, image) => Math.max(most, image.boxes.length), 1) + pastedTargets(transforms);
}

/** Returns a pure function from a step, counted from 0, to its batch. It keeps up to `cacheBytes` of decoded frames. */
export function batchMaker(source: BatchSource, cacheBytes: number): (step: number) => Promise<HostTensors> {
  const { images, plan, channels, scaling, seed } = source;
  const { batch, window, focus, augment } = plan;
  const capacity = truthCapacity(images, augment);
  const windowLength = channels * window.height * window.width;
  const sampleAt = sampleOrder(images, augment, seed);

  const cache = new LRUCache<LabelledImage, ScaledFrame>({
    maxSize: cacheBytes,
    sizeCalculation: ({ data }) => data.byteLength,
  });
  const frameOf = async (image: LabelledImage) => {
    const frame = cache.get(image) ?? scaleFrame(await readLabelledFrame(image, channels), scaling);
    cache.set(image, frame);
    return frame;
  };

  return async (step) => {
    const pixels = new Float32Array(batch * windowLength);
    const boxes = new Float32Array(batch * capacity * 4).map((_, index) => PADDING_BOX[index % 4]!);
    const labels = new Float32Array(batch * capacity);
    const state = new Float32Array(batch * capacity).fill(TruthState.padding);

    const samples: (LabelledFrame & { transformed: boolean })[] = [];
    for (let slot = 0; slot < batch; slot++) {
      const { image, transformed } = sampleAt(step * batch + slot);
      samples.push({ frame: await frameOf(image), boxes: image.boxes, transformed });
    }
    const donors = augment.transforms.some(({ kind }) => kind === "paste") ? donorsOf(samples) : undefined;

    for (const [slot, sample] of samples.entries()) {
      const recipe = { window, focus, transforms: sample.transformed ? augment.transforms : [], donors };
      const into = pixels.subarray(slot * windowLength, (slot + 1) * windowLength);
      const seen = drawWindow(sample.frame, sample.boxes, recipe, new Random(seed, "window", step, slot), into);
      seen.forEach(({ box, label, ignored }, index) => {
        const row = slot * capacity + index;
        boxes.set(box, 4 * row);
        labels[row] = label;
        state[row] = ignored ? TruthState.ignored : TruthState.real;
      });
    }
    return {
      image: { shape: [batch, channels, window.height, window.width], data: pixels },
      truth_boxes: { shape: [batch, capacity, 4], data: boxes },
      truth_labels: { shape: [batch, capacity, 1], data: labels },
      truth_state: { shape: [batch, capacity, 1], data: state },
    };
  };
}
