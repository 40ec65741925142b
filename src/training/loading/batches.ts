/** Builds a step's inputs. N is the batch, T the truth's capacity. */
import type { HostTensors } from "../../base/host-tensor.js";
import { Random } from "../../base/random.js";
import type { LabelledImage } from "../../data/dataset.js";
import { TruthState } from "../../graph/boxes/match.js";
import type { Augmentation, TrainingPlan } from "../../language/plan.js";
import { planesOf } from "../../vision/model.js";
import type { ScaledFrame, Scaling } from "../../vision/scaling.js";
import { drawWindow } from "../augment/index.js";
import { donorsOf, pastedTargets } from "../augment/paste.js";
import { FrameStore, type Share } from "./frame-store.js";
import { scheduleOf } from "./takes.js";

const PADDING_BOX = [0, 0, 1, 1];

export interface BatchSource {
  readonly images: readonly LabelledImage[];
  readonly plan: Pick<TrainingPlan, "batch" | "window" | "focus" | "augment">;
  readonly channels: 1 | 3;
  readonly scaling: Scaling;
  readonly past?: readonly number[];
  readonly seed: number;
  /** For the frames of videos. It decides which are shown when, so it must not depend on the machine. */
  readonly poolBytes?: number;
}

/** Rows enough for the fullest image and what is pasted on it, and at least one, since no tensor may be empty. */
export function truthCapacity(images: readonly LabelledImage[], { transforms }: Augmentation): number {
  return images.reduce((most, image) => Math.max(most, image.boxes.length), 1) + pastedTargets(transforms);
}

/** Frames that other threads hold, by their slots in a batch. */
type Lent = (readonly [number, ScaledFrame])[];

/**
 * Returns a pure function from a step, counted from 0, to its batch. It keeps up to `cacheBytes` of stills.
 * Its `lend` gives this thread's share of a step's frames, and its `close` ends any decoding of video.
 */
export function batchMaker(source: BatchSource, cacheBytes: number, share: Share = { worker: 0, workers: 1 }) {
  const { images, plan, channels, past = [], seed } = source;
  const { batch, window, focus, augment } = plan;
  const capacity = truthCapacity(images, augment);
  const planes = planesOf({ channels, past });
  const windowLength = planes * window.height * window.width;
  const schedule = scheduleOf(source);
  const store = new FrameStore(source, schedule, cacheBytes, share);

  const samplesOf = async (step: number) => {
    const samples = Array.from({ length: batch }, (_, slot) => schedule.sampleAt(step * batch + slot));
    await store.prepare(samples);
    return samples;
  };

  const lend = async (step: number): Promise<Lent> => {
    const own = [...(await samplesOf(step)).entries()].filter(([, sample]) => store.holds(sample));
    return Promise.all(own.map(async ([slot, sample]) => [slot, await store.frameOf(sample)] as const));
  };

  const makeBatch = async (step: number, lent: Lent = []): Promise<HostTensors> => {
    const pixels = new Float32Array(batch * windowLength);
    const boxes = new Float32Array(batch * capacity * 4).map((_, index) => PADDING_BOX[index % 4]!);
    const labels = new Float32Array(batch * capacity);
    const state = new Float32Array(batch * capacity).fill(TruthState.padding);

    const [samples, atHand] = [await samplesOf(step), new Map(lent)];
    const labelledAt = async (slot: number) => {
      const { boxes, distractors } = samples[slot]!.image;
      return { frame: atHand.get(slot) ?? (await store.frameOf(samples[slot]!)), boxes, distractors };
    };
    // Only pasting needs all of a batch's frames at once, and large ones take much room.
    const all = [];
    if (augment.transforms.some(({ kind }) => kind === "paste"))
      for (const slot of samples.keys()) all.push(await labelledAt(slot));
    const donors = donorsOf(all);

    for (const [slot, { transformed }] of samples.entries()) {
      const { frame, boxes: labelled, distractors } = all[slot] ?? (await labelledAt(slot));
      const recipe = { window, focus, transforms: transformed ? augment.transforms : [], donors, distractors };
      const into = pixels.subarray(slot * windowLength, (slot + 1) * windowLength);
      const seen = drawWindow(frame, labelled, recipe, new Random(seed, "window", step, slot), into);
      seen.forEach(({ box, label, ignored }, index) => {
        const row = slot * capacity + index;
        boxes.set(box, 4 * row);
        labels[row] = label;
        state[row] = ignored ? TruthState.ignored : TruthState.real;
      });
    }
    return {
      image: { shape: [batch, planes, window.height, window.width], data: pixels },
      truth_boxes: { shape: [batch, capacity, 4], data: boxes },
      truth_labels: { shape: [batch, capacity, 1], data: labels },
      truth_state: { shape: [batch, capacity, 1], data: state },
    };
  };
  return Object.assign(makeBatch, { lend, close: () => store.close() });
}
