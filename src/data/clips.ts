/** Which images are frames of one clip: as the labels say, or else as their names suggest. */
import { groupBy } from "../base/lists.js";
import type { Entry } from "./formats/reading.js";
import { seriesOf } from "./names.js";

/** In milliseconds. Names whose times are no further apart belong to one recording. */
const LONGEST_PAUSE = 60_000;
const CLOCK_TIME = /(20\d\d)\D?(\d\d)\D?(\d\d)\D{0,4}(\d\d)\D?(\d\d)\D?(\d\d)?/;
const UNIX_TIME = /(?<!\d)1\d{9}(?!\d)/;

export interface Clip {
  readonly name: string;
  /** In time order. */
  readonly frames: Entry[];
}

/** The time in a series' name, and the rest of the name. */
function timeIn(series: string): { time: number; rest: string } | undefined {
  const [clock, unix] = [CLOCK_TIME.exec(series), UNIX_TIME.exec(series)];
  if (unix) return { time: 1000 * Number(unix[0]), rest: series.replace(unix[0], "") };
  if (!clock) return undefined;
  const [year, month, ...others] = clock.slice(1).map((part) => Number(part ?? 0));
  return { time: Date.UTC(year!, month! - 1, ...others), rest: series.replace(clock[0], "") };
}

/** A camera that names each frame by its time starts a new series every second, and those are joined. */
function joinByTime(series: readonly Clip[]): Clip[] {
  const stamped = series.map((clip) => ({ clip, ...timeIn(clip.name) }));
  return [...groupBy(stamped, ({ rest }) => rest)].flatMap(([rest, own]) => {
    if (rest === undefined) return own.map(({ clip }) => clip);
    const recordings: Clip[][] = [];
    own.sort((a, b) => a.time! - b.time!);
    own.forEach(({ clip, time }, index) => {
      if (index > 0 && time! - own[index - 1]!.time! <= LONGEST_PAUSE) recordings.at(-1)!.push(clip);
      else recordings.push([clip]);
    });
    return recordings.map((parts) => ({ name: parts[0]!.name, frames: parts.flatMap(({ frames }) => frames) }));
  });
}

export function findClips(entries: readonly Entry[], nameOf: (file: string) => string): Clip[] {
  const placed = entries.map((entry) => {
    if (entry.clip !== undefined && entry.frame !== undefined) return { entry, name: entry.clip, order: entry.frame };
    const { series, number } = seriesOf(nameOf(entry.file));
    return { entry, name: entry.clip ?? series, order: entry.frame ?? number ?? 0 };
  });
  const clipsOf = (isStated: boolean) => {
    const chosen = placed.filter(({ entry }) => (entry.clip !== undefined) === isStated);
    return [...groupBy(chosen, ({ name }) => name)].map(([name, own]) => ({
      name,
      frames: own.sort((a, b) => a.order - b.order).map(({ entry }) => entry),
    }));
  };
  return clipsOf(true).concat(joinByTime(clipsOf(false)));
}
