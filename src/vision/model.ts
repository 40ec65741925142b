/** A detector that is ready to run, whichever engine runs it. N is the batch, K the boxes kept. */
import type { HostTensor, HostTensors } from "../base/host-tensor.js";
import type { Box } from "./box.js";
import type { Scaling } from "./scaling.js";
import type { Size } from "./size.js";

/** The pictures that a network takes. */
export interface InputSpec {
  readonly size: Size;
  readonly channels: 1 | 3;
  readonly scaling: Scaling;
}

/** What a caller must know to use a model. */
export interface ModelFacts extends InputSpec {
  readonly classes: readonly string[];
  /** `run` is always given exactly this many windows. */
  readonly batch: number;
  readonly threshold: number;
  readonly nmsIou: number;
}

export interface Model extends ModelFacts {
  /**
   * N×C×H×W levels from 0 to 1 give `boxes` (N×K×4), `scores` (N×K), `labels` (N×K) and `count` (N):
   * best first, padded with score 0. The caller may write to `image` again once the result has come.
   */
  run(image: HostTensor): Promise<HostTensors>;
}

export interface Detection {
  readonly box: Box;
  readonly score: number;
  /** An index into `classes`. */
  readonly label: number;
}
