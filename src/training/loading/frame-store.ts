/** A loader thread's decoded frames. What it holds changes how fast batches come, and never what they show. */
import { availableParallelism } from "node:os";
import { LRUCache } from "lru-cache";
import pMap from "p-map";
import { gathered } from "../../base/lists.js";
import type { LabelledImage } from "../../data/dataset.js";
import { readInputs } from "../../data/labelled-frame.js";
import { oneAtATime } from "../../system/calls.js";
import type { ScaledFrame } from "../../vision/scaling.js";
import type { BatchSource } from "./batches.js";
import type { Schedule, TakenSample } from "./takes.js";

/** One thread's part of the work: it decodes and keeps each take that is `worker` modulo `workers`. */
export interface Share {
  readonly worker: number;
  readonly workers: number;
}

export class FrameStore {
  private readonly stills: LRUCache<LabelledImage, ScaledFrame>;
  private readonly takes = new Map<number, Promise<Map<LabelledImage, ScaledFrame>>>();
  private readonly inBackground = oneAtATime();
  private readonly closing = new AbortController();
  private oldestNeeded = 0;

  constructor(
    private readonly source: BatchSource,
    private readonly schedule: Schedule,
    cacheBytes: number,
    private readonly share: Share,
  ) {
    this.stills = new LRUCache({ maxSize: cacheBytes, sizeCalculation: ({ data }) => data.byteLength });
  }

  holds({ take }: TakenSample): boolean {
    return take !== undefined && take % this.share.workers === this.share.worker;
  }

  /** Decodes its own takes among `samples`, lets go of old ones, and starts on those that come next. */
  async prepare(samples: readonly TakenSample[]): Promise<void> {
    const { held } = this.schedule;
    const own = samples.filter((sample) => this.holds(sample)).map(({ take }) => take!);
    this.oldestNeeded = Math.min(...own, Math.max(this.oldestNeeded, ...own.map((take) => take - held)));
    for (const take of this.takes.keys()) if (take < this.oldestNeeded) this.takes.delete(take);
    await pMap(own, (take) => this.take(take), { concurrency: Math.ceil(availableParallelism() / this.share.workers) });

    const next = Math.max(...own) + this.share.workers;
    // A failure is met when the take is needed.
    if (own.length > 0 && !this.takes.has(next)) this.inBackground(() => this.take(next)).catch(() => {});
  }

  async frameOf({ image, take }: TakenSample): Promise<ScaledFrame> {
    if (take !== undefined) return (await this.take(take)).get(image)!;
    const frame = this.stills.get(image) ?? (await this.read([image])).get(image)!;
    this.stills.set(image, frame);
    return frame;
  }

  /** Ends any decoding that is under way. */
  close(): void {
    this.closing.abort();
  }

  private take(take: number) {
    if (!this.takes.has(take)) this.takes.set(take, this.read(this.schedule.takeAt(take) ?? []));
    return this.takes.get(take)!;
  }

  private async read(images: readonly LabelledImage[]) {
    const { channels, scaling, past = [] } = this.source;
    const options = { sparse: true, signal: this.closing.signal };
    const frames = await gathered(readInputs(images, { channels, scaling, past }, options));
    return new Map(frames.map((frame, index) => [images[index]!, frame]));
  }
}
