/** Where a spec can match the boxes and still suits them badly, by the rules of `init --data`. */
import type { Split } from "../../data/dataset.js";
import type { CompiledDetector, Matcher } from "../../language/elaborate/detector.js";
import { sideOf } from "../../vision/box.js";
import { formatSize } from "../../vision/size.js";
import { fitCrop, fitLevels, fitNms, measure } from "../starter/fit.js";
import { percent, type Findings } from "./report.js";

/** A box this many times larger or smaller than every anchor is learned slowly, and never well. */
const FAR = 3;
const WORTH_MENDING = 0.02;

/** `concern` joins the verdict. */
export function misfitsOf(
  detector: CompiledDetector,
  matchers: readonly Matcher[],
  { images }: Split,
  { window, boxes, causes }: Findings,
): { concern: string; suggestion: string }[] {
  if (boxes === 0) return [];
  const measures = measure(images);
  const misfits = [];

  // Other matchers turn away what does not fit, and so are judged by the boxes that they lose.
  const shapes = matchers.flatMap(({ levels }) => levels.flatMap((level) => level.shapes));
  const sides = shapes.map(({ width, height }) => Math.sqrt(width * height));
  const isFar = (side: number) => sides.every((own) => Math.max(own / side, side / own) > FAR);
  const far = measures.boxes.map(sideOf).filter(isFar).length / measures.boxes.length;
  const levels = fitLevels(measures);
  const isFitted = levels.map(({ anchor }) => formatSize(anchor)).join() === shapes.map(formatSize).join();
  if (far > WORTH_MENDING && !isFitted && matchers.length > 0 && matchers.every(({ rule }) => "count" in rule)) {
    const fitted = levels.map(({ stride, anchor }) => `${formatSize(anchor)} at stride ${stride}`);
    misfits.push({
      concern: `${percent(far)} are over ${FAR} times as large or small as any anchor`,
      suggestion: `Use the anchors ${fitted.join(", ")}, with \`match_fields\`, as \`suavc init --data\` does.`,
    });
  }

  const crop = fitCrop(measures.held, detector.size);
  const fits = (side: "width" | "height") => window[side] >= Math.min(crop[side], measures.large);
  // Boxes that no window holds have advice of their own.
  if (causes.tooLarge <= WORTH_MENDING && !(fits("width") && fits("height"))) {
    misfits.push({
      concern: "the crop often cuts the large ones",
      suggestion: `Train with \`crop = ${formatSize(crop)}\`: that holds a box of ${Math.round(measures.large)} px, as \`suavc init --data\` does.`,
    });
  }

  if (detector.deployment().rule.nmsIou < Math.min(measures.overlap, fitNms(measures))) {
    misfits.push({
      concern: "NMS would drop some for their neighbours",
      suggestion: `Detect with \`nms_iou: ${fitNms(measures)}\`: 1% of the boxes overlap a neighbour by ${measures.overlap.toFixed(2)} or more.`,
    });
  }
  return misfits;
}
