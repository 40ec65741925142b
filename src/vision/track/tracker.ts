/** Raises an alarm when a track's evidence for a class is enough. */
import type { Box } from "../box.js";
import type { CameraMotion } from "../camera.js";
import { SCORE_FLOOR, type AlarmRule, type ModelFacts } from "../model.js";
import { Linker, type Track } from "./linker.js";
import type { Seen } from "./sightings.js";

/** In seconds, for a model with no rule of its own: a look about as short as a track can be. */
const SHORT_LOOK = 0.25;

export type TrackerSettings = Pick<ModelFacts, "classes" | "threshold" | "alarm">;

export function alarmRuleOf({ classes, threshold, alarm }: TrackerSettings): AlarmRule {
  return alarm ?? { scores: classes.map(() => threshold), seconds: SHORT_LOOK };
}

/** Only a rule that is itself below the floor lowers it. */
export const floorOf = ({ scores }: AlarmRule) => Math.min(SCORE_FLOOR, ...scores);

export interface TrackEvent {
  /** A track is confirmed once for each class whose level it reaches, and is lost as each of them. */
  readonly event: "confirmed" | "lost";
  readonly track: number;
  readonly class: string;
  /** The most evidence that the track has had for the class. */
  readonly score: number;
  /** From `lastSeen`. */
  readonly box: Box;
  /** In the source's seconds. */
  readonly time: number;
  readonly firstSeen: number;
  readonly lastSeen: number;
}

export interface Tracked<T> {
  /** Those of a confirmed track have its number, from 1. */
  readonly detections: (T & { readonly track?: number })[];
  readonly events: TrackEvent[];
}

interface Confirmed {
  readonly number: number;
  /** The peak of evidence for each class that it was confirmed as. */
  readonly peaks: Map<string, number>;
}

export class Tracker {
  private readonly linker: Linker<Seen>;
  private readonly levels: Map<string, number>;
  private readonly floor: number;
  private readonly confirmed = new WeakMap<Track<Seen>, Confirmed>();
  private numbered = 0;

  /** Takes a detector, or what it says of itself. */
  constructor(settings: TrackerSettings) {
    const rule = alarmRuleOf(settings);
    this.linker = new Linker(rule, settings.classes);
    this.levels = new Map(settings.classes.map((name, label) => [name, rule.scores[label]!]));
    this.floor = floorOf(rule);
  }

  /** Takes all of a frame's detections, the weak ones too, its time in seconds, and the camera's motion if known. */
  update<T extends Seen>(detections: readonly T[], time: number, camera?: CameraMotion): Tracked<T> {
    const tracked = detections.filter(({ score }) => score >= this.floor);
    const { seen, ended } = this.linker.update(tracked, time, camera);
    const events = [...seen.flatMap((track) => this.judge(track, time)), ...this.lose(ended, time)];
    const numbers = new Map<Seen, number | undefined>();
    for (const track of seen) {
      for (const found of track.last.byClass.values()) numbers.set(found, this.confirmed.get(track)?.number);
    }
    const numbered = detections.map((found) => {
      const track = numbers.get(found);
      return track === undefined ? found : { ...found, track };
    });
    return { detections: numbered, events };
  }

  /** For when frames stop coming. Later tracks get new numbers. */
  loseAll(time: number): TrackEvent[] {
    return this.lose(this.linker.endAll(), time);
  }

  private judge(track: Track<Seen>, time: number): TrackEvent[] {
    if (!track.isEstablished) return [];
    return [...track.evidence].flatMap(([name, evidence]) => {
      if (evidence < (this.levels.get(name) ?? Infinity)) return [];
      if (!this.confirmed.has(track)) this.confirmed.set(track, { number: ++this.numbered, peaks: new Map() });
      const { peaks } = this.confirmed.get(track)!;
      const peak = peaks.get(name);
      peaks.set(name, Math.max(peak ?? 0, evidence));
      return peak === undefined ? this.eventOf("confirmed", track, name, time) : [];
    });
  }

  private lose(tracks: readonly Track<Seen>[], time: number): TrackEvent[] {
    return tracks.flatMap((track) =>
      [...(this.confirmed.get(track)?.peaks.keys() ?? [])].map((name) => this.eventOf("lost", track, name, time)),
    );
  }

  private eventOf(event: TrackEvent["event"], track: Track<Seen>, name: string, time: number): TrackEvent {
    const [{ number, peaks }, { last, firstSeen, lastSeen }] = [this.confirmed.get(track)!, track];
    return { event, track: number, class: name, score: peaks.get(name)!, box: last.box, time, firstSeen, lastSeen };
  }
}
