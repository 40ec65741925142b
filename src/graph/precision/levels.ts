/** Chooses how each map's values become 256 levels, from what calibration saw. C is a map's channels. */
import { dim, type Tensor } from "../ir/index.js";
import type { QuantizationPlan } from "./quantization-plan.js";

/** One map on one window: C values each. */
export interface Sighting {
  readonly lows: Float32Array;
  readonly highs: Float32Array;
  readonly means: Float32Array;
}

export interface Observation {
  readonly hasTarget: boolean;
  readonly maps: ReadonlyMap<Tensor, Sighting>;
}

/** A value of channel c is stored as the level `value × gains[c] / scale + zero`. */
export interface Levels {
  readonly scale: number;
  readonly zero: number;
  readonly gains: Float32Array;
  /** Of each channel's values, before the gain. */
  readonly means: Float32Array;
}

/** For a map or a filter of zeros: a scale must be positive, as must the product of two. */
export const LEAST_SCALE = 1e-12;
const COVERED_WINDOWS = 0.97;
/** A channel that was quiet in calibration must keep room for what other scenes bring. */
const LARGEST_GAIN = 16;

/**
 * The extreme that nearly all windows stay within. A percentile of a map's values would cut off the
 * drone, which is a few cells of it; the extreme of all windows would let one odd frame coarsen every other.
 */
function usualExtreme(observations: readonly Observation[], extremes: readonly number[]): number {
  const covering = (group: readonly number[]) =>
    new Float32Array(group).sort()[Math.ceil(COVERED_WINDOWS * group.length) - 1] ?? 0;
  return Math.max(0, covering(extremes), covering(extremes.filter((_, index) => observations[index]!.hasTarget)));
}

/**
 * A map has one scale, which its loudest channel sets. Quiet channels are amplified, and the filters
 * that read them damped to match. The square root shares the unevenness between map and filters.
 */
function gainsOf(stream: readonly Tensor[], observations: readonly Observation[]): Float32Array {
  const extremes = observations.map(({ maps }) => {
    const sightings = stream.map((map) => maps.get(map)!);
    return sightings[0]!.highs.map((_, channel) =>
      sightings.reduce((most, { lows, highs }) => Math.max(most, highs[channel]!, -lows[channel]!), 0),
    );
  });
  // Over every window: a channel that seldom fires is not a quiet one, and amplified it would be clipped.
  const reaches = extremes[0]!.map((_, channel) => Math.max(...extremes.map((all) => all[channel]!)));
  const loudest = reaches.reduce((most, reach) => Math.max(most, reach), LEAST_SCALE);
  return reaches.map((reach) => Math.min(LARGEST_GAIN, Math.sqrt(loudest / reach)));
}

export function chooseLevels(
  plan: QuantizationPlan,
  observations: readonly Observation[],
  symmetric: boolean,
): Map<Tensor, Levels> {
  const sightingsOf = (map: Tensor) => observations.map(({ maps }) => maps.get(map)!);
  const gainsByStream = new Map(
    [...new Set(plan.streams.values())].map((stream) => {
      // A cap is one level for all channels, and a sum may spread one channel over many.
      const isFixed = stream.some((map) => plan.caps.has(map) || dim(map, 1) !== dim(stream[0]!, 1));
      return [stream, isFixed ? undefined : gainsOf(stream, observations)];
    }),
  );

  const levelsOf = (map: Tensor, source: Tensor): Levels => {
    const gains = gainsByStream.get(plan.streams.get(map)!) ?? new Float32Array(dim(map, 1)).fill(1);
    const reach = (seenMap: Tensor, side: "lows" | "highs") => {
      const sign = side === "lows" ? -1 : 1;
      const extremes = sightingsOf(seenMap).map((seen) =>
        seen[side].reduce((most, value, channel) => Math.max(most, sign * value * (gains[channel] ?? 1)), 0),
      );
      return usualExtreme(observations, extremes);
    };
    // Below minus its partner's highest value, a map's sum is zero after the relu, however far below.
    const partner = plan.partners.get(source);
    const below = Math.min(reach(source, "lows"), partner ? reach(partner, "highs") : Infinity);
    const above = reach(source, "highs");
    const scale = Math.fround(Math.max(LEAST_SCALE, symmetric ? Math.max(below, above) / 127 : (below + above) / 255));
    const sightings = sightingsOf(map);
    // The median, so that an odd frame does not move it.
    const means = gains.map((_, channel) => {
      return new Float32Array(sightings.map(({ means }) => means[channel]!)).sort()[sightings.length >> 1]!;
    });
    return { scale, zero: symmetric ? 0 : Math.round(below / scale), gains, means };
  };
  return new Map([...plan.maps].map(([map, source]) => [map, levelsOf(map, source)]));
}
