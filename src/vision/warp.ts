import { linesOf, sampleLine, samplePast } from "./sample.js";
import type { ScaledFrame } from "./scaling.js";
import { isIdentity, type View } from "./view.js";
import { copyWindow, meanLevels } from "./window.js";

/** Writes what `view` sees into C×H×W `into`, by bilinear sampling. The fill and the past are as in `copyWindow`. */
export function warp(frame: ScaledFrame, view: View, into: Float32Array): void {
  const { matrix, centre, size } = view;
  const { width, height } = size;
  if (isIdentity(matrix)) return copyWindow(frame, centre[0] - width / 2, centre[1] - height / 2, size, into);

  const lineAt = linesOf(view);
  meanLevels(frame).forEach((mean, channel) => {
    for (let row = 0; row < height; row++) {
      const start = (channel * height + row) * width;
      sampleLine(frame, channel, lineAt(row), into.fill(mean, start, start + width), start, start + width);
    }
  });
  samplePast(frame, view, into);
}
