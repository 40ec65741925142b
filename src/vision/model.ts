/** A detector that is ready to run, whichever engine runs it. N is the batch, K the boxes kept. */
import type { HostTensor, HostTensors } from "../base/host-tensor.js";
import type { Box } from "./box.js";
import type { ScaledFrame, Scaling } from "./scaling.js";
import type { Size } from "./size.js";

/** The pictures that a network takes. */
export interface InputSpec {
  readonly size: Size;
  readonly channels: 1 | 3;
  readonly scaling: Scaling;
  /** The ages of the earlier frames that it also takes, in seconds and in rising order. */
  readonly past: readonly number[];
}

/** The channels of the network's input: the present frame's, then each earlier frame's. */
export const planesOf = ({ channels, past }: Pick<InputSpec, "channels" | "past">) => channels * (1 + past.length);

/** Boxes down to this score are tracked, whatever the threshold, so that a target's faint spells do not break its track. */
export const SCORE_FLOOR = 0.1;

/** Sizes in pixels, rising, each with the share of a score that counts there. It is linear between them, and level beyond. */
export type SizeWeights = readonly (readonly [number, number])[];

/** A track's evidence for a class is its mean score over about the last `seconds`. */
export interface EvidenceRule {
  readonly seconds: number;
  /** For each class. */
  readonly bySize?: readonly SizeWeights[] | undefined;
  /** For each class, the flutter at which a score counts half. With null, flutter makes no difference. */
  readonly flutter?: readonly (number | null)[] | undefined;
}

/** A track alarms as a class once its evidence reaches that class's entry in `scores`. */
export interface AlarmRule extends EvidenceRule {
  readonly scores: readonly number[];
}

/** What a caller must know to use a model. */
export interface ModelFacts extends InputSpec {
  readonly classes: readonly string[];
  /** `run` is always given exactly this many windows. */
  readonly batch: number;
  readonly threshold: number;
  /** One for each class, in place of `threshold`. */
  readonly thresholds?: readonly number[] | undefined;
  /** For tracks. Without one, they alarm at `threshold` after a short look. */
  readonly alarm?: AlarmRule | undefined;
  /** The bits of the frames that it trained on, if they were alike. It refuses others. */
  readonly depth?: 8 | 16 | undefined;
  readonly nmsIou: number;
}

export interface Model extends ModelFacts {
  /**
   * N×C×H×W levels from 0 to 1 give `boxes` (N×K×4), `scores` (N×K), `labels` (N×K) and `count` (N):
   * best first, padded with score 0. The caller may write to `image` again once the result has come.
   */
  readonly run: (image: HostTensor) => Promise<HostTensors>;
  /** A quicker way to search a frame than `run` on each of its tiles. `tiled` is the caller's model, less this. */
  readonly search?: ((tiled: Model, stack: ScaledFrame) => Promise<Findings>) | undefined;
  /** How many more searches are worth starting while one is under way. */
  readonly overlap?: number;
}

export interface Findings {
  /** Every box with a score above 0, best first. */
  readonly detections: Detection[];
  /** Whether all K boxes of some window were reported, so that it may hold more targets still. */
  readonly isFull: boolean;
}

export interface Detection {
  readonly box: Box;
  readonly score: number;
  /** An index into `classes`. */
  readonly label: number;
  /** Of the target's own pixels, as `spreadOf` gives it. It is measured only for a tracker. */
  readonly spread?: number | undefined;
}
