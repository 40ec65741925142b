/** Tells frames that are empty from frames that nobody has labelled. */
import type { Entry, Reading } from "./formats/reading.js";
import { counted, firstFew, groupBy } from "./lists.js";
import { seriesOf } from "./names.js";

/** In frames, about a second. A target may be hidden for this long; any longer, and the labeller may have stopped. */
export const LONGEST_EMPTY_STRETCH = 30;

/** When only every tenth frame is labelled, the target is in the nine between too. */
function isSampled(frames: readonly Entry[]): boolean {
  const labelled = frames.flatMap(({ unlabelled }, index) => (unlabelled ? [] : index));
  const followed = labelled.filter((index, order) => labelled[order + 1] === index + 1);
  return 2 * followed.length < labelled.length - 1;
}

function doubtfulStretches(frames: readonly Entry[]): Entry[][] {
  const stretches: Entry[][] = [];
  frames.forEach((entry, index) => {
    if (!entry.unlabelled) return;
    if (frames[index - 1]?.unlabelled) stretches.at(-1)!.push(entry);
    else stretches.push([entry]);
  });
  const sampled = isSampled(frames);
  return stretches.filter((stretch) => {
    const [first, last] = [stretch[0]!, stretch.at(-1)!];
    const length = first.frame === undefined ? stretch.length : last.frame! - first.frame + 1;
    return length > LONGEST_EMPTY_STRETCH || (sampled && first.unlabelled === "unlisted");
  });
}

/** The entries to leave out. */
export function findUnlabelled(entries: readonly Entry[], reading: Reading): Set<Entry> {
  if (reading.options.unlabelled === "empty" || !entries.some(({ unlabelled }) => unlabelled)) return new Set();
  const clips = groupBy(
    entries,
    ({ split, clip, file }) => `${split} ${clip ?? seriesOf(reading.nameOf(file)).series}`,
  );
  const stretches = [...clips.values()]
    // Images that share a name and have no label files at all are YOLO's way to add backgrounds.
    .filter((frames) => frames.some(({ clip, unlabelled }) => clip !== undefined || !unlabelled))
    .flatMap((frames) => doubtfulStretches(frames.toSorted((a, b) => (a.frame ?? 0) - (b.frame ?? 0))));

  const leftOut = new Set(stretches.flat());
  const named = stretches.map((stretch) => {
    const [first, last] = [stretch[0]!, stretch.at(-1)!];
    if (first.clip !== undefined) return `${first.frame} to ${last.frame} of ${first.clip}`;
    return `${reading.nameOf(first.file)} to ${reading.nameOf(last.file)}`;
  });
  if (leftOut.size > 0) {
    reading.notes.push(
      `Left out ${counted(leftOut.size, "unlabelled frame")}: ${firstFew(named)}. ` +
        "If they show no target, pass --unlabelled empty.",
    );
  }
  return leftOut;
}
