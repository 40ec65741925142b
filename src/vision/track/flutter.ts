/**
 * How fast a track's outline changes. In one frame a near bird can look just like a drone,
 * but it beats its wings, and a drone is rigid.
 */

/** In seconds: sightings this far apart are compared, which is about half a wingbeat of a gull or a crow. */
const LEAST_LAG = 0.115;
const MOST_LAG = 0.3;
/** A larger change is something else entering the box, and counts no more than this. */
const MOST_CHANGE = 0.4;
/** In seconds: the time constant of the mean. */
const MEMORY = 1;

export class Flutter {
  private readonly recent: { readonly time: number; readonly spread: number | undefined }[] = [];
  private changes = 0;
  private weights = 0;

  /** The recent mean change in the logarithm of the target's spread. What could not be measured counts as steady. */
  get level(): number {
    return this.weights > 0 ? this.changes / this.weights : 0;
  }

  see(spread: number | undefined, time: number): void {
    const { recent } = this;
    const weight = 1 - Math.exp(-Math.max(0, time - (recent.at(-1)?.time ?? time)) / MEMORY);
    recent.push({ time, spread });
    while (recent.length > 1 && time - recent[1]!.time >= LEAST_LAG) recent.shift();
    const earlier = recent[0]!;
    const lag = time - earlier.time;
    if (lag < LEAST_LAG) return;
    const change = spread && earlier.spread && lag <= MOST_LAG ? Math.abs(Math.log(spread / earlier.spread)) : 0;
    this.changes += weight * (Math.min(change, MOST_CHANGE) - this.changes);
    this.weights += weight * (1 - this.weights);
  }
}
