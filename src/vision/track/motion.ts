/**
 * Where a target should be next: a constant-velocity Kalman filter on its centre, in continuous time.
 * Boxes of a few pixels stop overlapping from one frame to the next, so IoU says nothing of them. Distances here are in
 * lengths of the target instead, which is also how its speed in the picture scales with its range.
 */
import { sideOf, centreOf, type Box, type Point } from "../box.js";
import { movePoint, type CameraMotion } from "../camera.js";

/** In pixels. Below this, the pixel grid and the camera's shake move a box more than its own size does. */
const LEAST_LENGTH = 8;
/** The deviation of a detected centre, in lengths. */
const JITTER = 0.2;
/** The deviation of a new target's speed, in lengths a second: 10 m/s for a drone of half a metre. */
const FIRST_SPEED = 20;
/** The deviation of the change in speed over a second, in lengths a second. */
const MANOEUVRE = 5;
/** The deviation of the logarithm of a target's length between two sightings. */
const GROWTH = 0.35;
/** Chi-squared with three degrees of freedom, at 99.9%. */
const GATE = 16.3;

const lengthOf = (box: Box) => Math.max(LEAST_LENGTH, sideOf(box));

/** Squared, in deviations. */
const growthOf = (from: number, to: number) => (Math.log(to / from) / GROWTH) ** 2;

/** Whether two boxes could be one target, by their sizes. */
export const areAlike = (a: Box, b: Box) => growthOf(lengthOf(a), lengthOf(b)) <= GATE;

/** How well a box suits a target. */
export interface Fit {
  /** From the expected centre, in lengths. */
  readonly distance: number;
  /** Whether the target's motion and size explain the box. */
  readonly isLikely: boolean;
  /** Whether its size alone does. */
  readonly isAlike: boolean;
  /** Twice the negative log likelihood, less a constant, so that a vague target does not outbid a sure one. */
  readonly cost: number;
}

export class Motion {
  /** In pixels, and pixels a second. */
  private centre: Point;
  private velocity: Point = [0, 0];
  private length: number;
  /** The covariance of position and speed, in lengths and seconds. Both axes share it. */
  private spread = { position: JITTER ** 2, both: 0, speed: FIRST_SPEED ** 2 };

  constructor(box: Box) {
    [this.centre, this.length] = [centreOf(box), lengthOf(box)];
  }

  /** The camera's motion is taken out, so that the velocity is the target's own. */
  advance(seconds: number, camera?: CameraMotion): void {
    const { position, both, speed } = this.spread;
    const noise = MANOEUVRE ** 2 * seconds;
    this.centre = [this.centre[0] + this.velocity[0] * seconds, this.centre[1] + this.velocity[1] * seconds];
    if (camera) this.centre = movePoint(camera, this.centre);
    this.spread = {
      position: position + 2 * both * seconds + (speed + noise / 3) * seconds ** 2,
      both: both + (speed + noise / 2) * seconds,
      speed: speed + noise,
    };
  }

  /** Holds the centre of every box that is likely, or within `lengths`. */
  reach(lengths: number): Box {
    const [x, y] = this.centre;
    const radius = this.length * Math.max(lengths, Math.sqrt(GATE * (this.spread.position + JITTER ** 2)));
    return [x - radius, y - radius, x + radius, y + radius];
  }

  private missOf(box: Box): Point {
    const [x, y] = centreOf(box);
    return [x - this.centre[0], y - this.centre[1]];
  }

  fit(box: Box): Fit {
    const variance = this.spread.position + JITTER ** 2;
    const distance = Math.hypot(...this.missOf(box)) / this.length;
    const growth = growthOf(this.length, lengthOf(box));
    const surprise = distance ** 2 / variance + growth;
    const cost = surprise + 2 * Math.log(variance * this.length ** 2);
    return { distance, isLikely: surprise <= GATE, isAlike: growth <= GATE, cost };
  }

  correct(box: Box): void {
    const { position, both, speed } = this.spread;
    const variance = position + JITTER ** 2;
    const [toPosition, toSpeed] = [position / variance, both / variance];
    const [across, down] = this.missOf(box);
    this.centre = [this.centre[0] + toPosition * across, this.centre[1] + toPosition * down];
    this.velocity = [this.velocity[0] + toSpeed * across, this.velocity[1] + toSpeed * down];
    this.length += toPosition * (lengthOf(box) - this.length);
    this.spread = {
      position: position * (1 - toPosition),
      both: both * (1 - toPosition),
      speed: speed - toSpeed * both,
    };
  }
}
