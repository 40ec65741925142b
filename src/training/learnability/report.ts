/** What `check --data` finds. A share is of the split's boxes, each averaged over the windows that hold it. */
import type { Matcher } from "../../language/elaborate/detector.js";
import type { Box } from "../../vision/box.js";
import type { Size } from "../../vision/size.js";
import type { Zoom } from "./windows.js";

/** Past this share of boxes that cannot be learned, `train` refuses and `check --data` fails. */
export const MOST_UNLEARNABLE = 0.1;

export type Cause = "unmatched" | "tooLarge" | "tooSmall";

export interface UnlearnableBox {
  readonly image: string;
  readonly imageId: number | string;
  /** As labelled, in the image's pixels. */
  readonly box: Box;
  readonly class: string;
  readonly cause: Cause;
  /** The share of its windows in which it is lost: above a half, or it would not be listed. */
  readonly share: number;
}

/** The three shares, with the boxes that are too large or too small, sum to 1. */
export interface MatcherReport {
  readonly rule: Matcher["rule"];
  /** Has a positive anchor at or above the IoU threshold. */
  readonly thresholdShare: number;
  /** Has positives only through `keep_best`, or as the nearest cells. */
  readonly fallbackShare: number;
  readonly unmatchedShare: number;
  /** `share` has a positive on this level. A box may have them on several. */
  readonly levels: readonly { readonly stride: number; readonly share: number }[];
}

/** Of the square root of a box's area, in pixels. */
export interface Sides {
  readonly smallest: number;
  readonly fifthPercentile: number;
  readonly median: number;
  readonly largest: number;
}

export interface Learnability {
  /** Crowds are not counted. */
  readonly boxes: number;
  readonly window: Size;
  readonly zoom: Zoom;
  /** Absent when there are no boxes. */
  readonly sides?: Record<"labelled" | "smallestZoom" | "largestZoom", Sides>;
  readonly matchers: readonly MatcherReport[];
  /** The sum of `causes`. */
  readonly unlearnableShare: number;
  /** `unmatched` has no positive from any matcher. */
  readonly causes: Record<Cause, number>;
  readonly unlearnable: readonly UnlearnableBox[];
  readonly suggestions: readonly string[];
  /** One line. */
  readonly verdict: string;
}

/** Rounding never hides the last few boxes. */
export function percent(share: number): string {
  if (share > 1e-9 && share < 0.001) return "under 0.1%";
  if (share < 1 - 1e-9 && share > 0.999) return "over 99.9%";
  return `${Number((100 * share).toFixed(1))}%`;
}

/** The figures, from which the words follow. */
export type Findings = Omit<Learnability, "verdict" | "suggestions">;
