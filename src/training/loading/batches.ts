/** Builds a step's inputs. N is the batch, T the truth's capacity. */
import { availableParallelism } from "node:os";
import type { HostTensors } from "../../base/host-tensor.js";
import { ahead, gathered } from "../../base/lists.js";
import { Random } from "../../base/random.js";
import type { LabelledImage } from "../../data/dataset.js";
import { TruthState } from "../../graph/boxes/match.js";
import type { Augmentation, TrainingPlan } from "../../language/plan.js";
import { planesOf } from "../../vision/model.js";
import type { ScaledFrame, Scaling } from "../../vision/scaling.js";
import { drawWindow } from "../augment/index.js";
import { drawTiles, hasMosaic, TILES } from "../augment/mosaic.js";
import { donorsOf, pastedTargets } from "../augment/paste.js";
import { dispatcher } from "./dispatch.js";
import { FrameStore, type Allowance, type Order } from "./frame-store.js";

const PADDING_BOX = [0, 0, 1, 1];
/** Decoding a small still is mostly waiting for other threads. */
const READ_AHEAD = 7;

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

/** Rows enough for the fullest image and what is pasted on it, in each tile, and at least one, since no tensor may be empty. */
export function truthCapacity(images: readonly LabelledImage[], { transforms }: Augmentation): number {
  const fullest = images.reduce((most, image) => Math.max(most, image.boxes.length), 1);
  return (hasMosaic(transforms) ? TILES : 1) * (fullest + pastedTargets(transforms));
}

/** Frames that other threads hold, by their slots in a batch. */
type Lent = (readonly [number, ScaledFrame])[];

export interface DrawerSetup extends Omit<BatchSource, "images">, Allowance {
  readonly capacity: number;
}

/** For one of `drawers`, which share the machine and `cacheBytes` of decoded stills. */
export function drawerSetup({ images, ...rest }: BatchSource, cacheBytes: number, drawers = 1): DrawerSetup {
  const decoders = Math.ceil(availableParallelism() / drawers);
  const capacity = truthCapacity(images, rest.plan.augment);
  return { ...rest, capacity, decoders, cacheBytes: Math.floor(cacheBytes / drawers) };
}

export type Drawer = ReturnType<typeof openDrawer>;

/** The part of a loader that holds pixels. */
export function openDrawer(setup: DrawerSetup) {
  const { plan, channels, scaling, past = [], seed, capacity } = setup;
  const { batch, window, focus, augment } = plan;
  const planes = planesOf({ channels, past });
  const windowLength = planes * window.height * window.width;
  const store = new FrameStore({ channels, scaling, past }, setup);

  const lend = async (order: Order): Promise<Lent> => {
    await store.prepare(order);
    const own = [...order.samples.entries()].filter(
      ([, { take }]) => take !== undefined && order.needed.includes(take),
    );
    return Promise.all(own.map(async ([slot, sample]) => [slot, await store.frameOf(sample)] as const));
  };

  const draw = async (step: number, order: Order, lent: Lent): Promise<HostTensors> => {
    await store.prepare(order);
    const pixels = new Float32Array(batch * windowLength);
    const boxes = new Float32Array(batch * capacity * 4).map((_, index) => PADDING_BOX[index % 4]!);
    const labels = new Float32Array(batch * capacity);
    const state = new Float32Array(batch * capacity).fill(TruthState.padding);

    const [samples, atHand] = [order.samples, new Map(lent)];
    const labelledAt = async (slot: number) => {
      const { boxes, distractors } = samples[slot]!.image;
      return { frame: atHand.get(slot) ?? (await store.frameOf(samples[slot]!)), boxes, distractors };
    };
    // Only pasting and mosaics need all of a batch's frames at once, and large ones take much room.
    const frames = ahead(samples.keys(), READ_AHEAD, labelledAt);
    const pastes = augment.transforms.some(({ kind }) => kind === "paste");
    const all = pastes || hasMosaic(augment.transforms) ? await gathered(frames) : [];
    const donors = donorsOf(pastes ? all : []);

    for (const [slot, { transformed }] of samples.entries()) {
      const own = all[slot] ?? ((await frames.next()).value as (typeof all)[number]);
      const [transforms, random] = [transformed ? augment.transforms : [], new Random(seed, "window", step, slot)];
      const into = pixels.subarray(slot * windowLength, (slot + 1) * windowLength);
      const seen = drawTiles(transforms, window, random, into, (tile, size, levels) => {
        const { frame, boxes: labelled, distractors } = tile === 0 ? own : all[(slot + tile) % all.length]!;
        return drawWindow(frame, labelled, { window: size, focus, transforms, donors, distractors }, random, levels);
      });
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
  return { lend, draw, close: () => store.close() };
}

/** A loader's batches by their steps, made in this thread. Its `close` ends any decoding of video. */
export function batchMaker(source: BatchSource, cacheBytes: number) {
  const drawer = openDrawer(drawerSetup(source, cacheBytes));
  return Object.assign(dispatcher(source, [drawer]), { close: drawer.close });
}
