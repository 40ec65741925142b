/** Fills in a track between its key frames, as the tools that drew it show it. */
import type { FrameLabel } from "./footage.js";
import type { DraftBox } from "./reading.js";
import { fromCorners } from "./shapes.js";

export interface KeyFrame {
  readonly frame: number;
  readonly label: DraftBox;
  /** The target is on this frame. */
  readonly isSeen: boolean;
  /** It is on the frames that follow: up to the next key frame, or else to the clip's end. */
  readonly goesOn: boolean;
}

export function followTrack(keyFrames: readonly KeyFrame[], lastFrame: number, step = 1): FrameLabel[] {
  const keys = keyFrames.toSorted((a, b) => a.frame - b.frame);
  return keys.flatMap(({ frame: start, label, isSeen, goesOn }, index) => {
    const next = keys[index + 1];
    const labels = isSeen ? [{ at: label.at, frame: start, boxes: [label] }] : [];
    for (let frame = start + step; goesOn && frame < (next?.frame ?? Infinity) && frame <= lastFrame; frame += step) {
      const [to, share] = next ? [next.label, (frame - start) / (next.frame - start)] : [label, 0];
      const box = fromCorners(label.box.map((side, which) => side + (to.box[which]! - side) * share));
      // The shorter way round.
      const turn = (((to.rotation ?? 0) - (label.rotation ?? 0) + 540) % 360) - 180;
      labels.push({ at: label.at, frame, boxes: [{ ...label, box, rotation: (label.rotation ?? 0) + turn * share }] });
    }
    return labels;
  });
}
