/** A drawer's decoded frames. What it holds changes how fast batches come, and never what they show. */
import { LRUCache } from "lru-cache";
import pMap from "p-map";
import { gathered } from "../../base/lists.js";
import type { LabelledImage } from "../../data/dataset.js";
import { readInputs } from "../../data/labelled-frame.js";
import { oneAtATime } from "../../system/calls.js";
import type { InputSpec } from "../../vision/model.js";
import type { ScaledFrame } from "../../vision/scaling.js";
import type { TakenSample } from "./takes.js";

/** A step's samples, and what to do about takes, which go by their numbers. */
export interface Order {
  readonly samples: readonly TakenSample[];
  /** Those of this store's that the samples show. */
  readonly needed: readonly number[];
  /** With their frames. One that is not needed yet will be soon. */
  readonly added: readonly (readonly [number, readonly LabelledImage[]])[];
  readonly dropped: readonly number[];
}

/** One store's part of the machine. */
export interface Allowance {
  /** For stills. */
  readonly cacheBytes: number;
  /** How many takes it decodes at once. */
  readonly decoders: number;
}

export class FrameStore {
  private readonly stills: LRUCache<string, ScaledFrame>;
  private readonly undecoded = new Map<number, readonly LabelledImage[]>();
  /** Each one's frames, by their numbers in the clip. */
  private readonly takes = new Map<number, Promise<Map<number, ScaledFrame>>>();
  private readonly inBackground = oneAtATime();
  private readonly closing = new AbortController();

  constructor(
    private readonly input: Omit<InputSpec, "size">,
    private readonly allowance: Allowance,
  ) {
    this.stills = new LRUCache({ maxSize: allowance.cacheBytes, sizeCalculation: ({ data }) => data.byteLength });
  }

  async prepare({ needed, added, dropped }: Order): Promise<void> {
    for (const take of dropped) for (const kept of [this.takes, this.undecoded]) kept.delete(take);
    for (const [take, images] of added) this.undecoded.set(take, images);
    await pMap(needed, (take) => this.decoded(take), { concurrency: this.allowance.decoders });
    // A failure is met when its take is needed.
    for (const [take] of added) this.inBackground(() => this.decoded(take)).catch(() => {});
  }

  async frameOf({ image, take }: TakenSample): Promise<ScaledFrame> {
    if (take !== undefined) return (await this.decoded(take)!).get(image.frame!)!;
    const frame = this.stills.get(image.path) ?? (await this.read([image]))[0]!;
    this.stills.set(image.path, frame);
    return frame;
  }

  /** Ends any decoding that is under way. */
  close(): void {
    this.closing.abort();
  }

  private decoded(take: number) {
    const images = this.undecoded.get(take);
    if (images) {
      const numbered = (frames: ScaledFrame[]) => new Map(frames.map((frame, at) => [images[at]!.frame!, frame]));
      this.takes.set(take, this.read(images).then(numbered));
      this.undecoded.delete(take);
    }
    return this.takes.get(take);
  }

  private read(images: readonly LabelledImage[]): Promise<ScaledFrame[]> {
    return gathered(readInputs(images, this.input, { sparse: true, signal: this.closing.signal }));
  }
}
