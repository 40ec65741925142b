/** What the labels call empty is empty. What nobody spoke of may show a target, so it is left out. */
import { counted, firstFew, groupBy } from "../base/lists.js";
import { isVideo } from "../media/video.js";
import type { Entry, Reading } from "./formats/reading.js";

export function noteUnlabelled(entries: readonly Entry[], reading: Reading): void {
  if (entries.length === 0) return;
  const named = [...groupBy(entries, ({ file }) => file)].map(([file, { length }]) =>
    isVideo(file) ? `${length} of ${reading.nameOf(file)}` : reading.nameOf(file),
  );
  reading.notes.push(
    `Left out ${counted(entries.length, "unlabelled frame")}: ${firstFew(named)}. ` +
      "If they show no target, pass --unlabelled empty.",
  );
}
