/**
 * Finds the camera's pan, roll and zoom between two frames, by Gauss-Newton steps from coarse to fine.
 * Each patch has at most one vote, however bright it is, and patches that disagree lose theirs. So a drone cannot
 * outweigh the scene; and where there is no scene, as on a blank sky, too few places agree and the answer is no motion.
 */
import { NO_MOTION, type CameraMotion } from "./camera.js";
import type { Frame } from "./frame.js";
import { mismatchOf, patchesOf, pyramidOf, type Level, type Mismatch, type Patch } from "./patches.js";

/** In squared grey levels or counts: what rounding and compression alone leave between two frames. */
const NOISE_FLOOR = 0.25;
/** For each step, the mismatch at which a patch begins to lose its vote, as a share of its texture. */
const FIRST_STEPS = [1, 1, 1, 0.3, 0.1];
const LATER_STEPS = [0.3, 0.1];
/** Holds a step back along what no patch fixes, such as a straight horizon. A good patch weighs up to 50. */
const DAMPING = 1;
/** How far a jump is looked for, in the coarsest level's pixels: about an eighth of the frame. */
const JUMP_REACH = 5;
/** The scene is what agrees in this many places, each this share of the frame's longer side from the others. */
const LEAST_PLACES = 4;
const PLACES_APART = 0.18;
/** In the finest level's pixels. Noise hides whether so small a shift is better than none. */
const CREEP = 0.15;
/** Of mismatches. Blending noisy pixels can by itself halve one. */
const CLEARLY_WORSE = 3;
/** It is a cut when this share of the patches change in brightness, by more than their texture and this many levels. */
const CUT_SHARE = 1 / 3;
const CUT_LEVELS = 4;

/** In pixels: the shift of the frame's centre, and what zoom and roll add at half the frame's longer side from it. */
type Pose = readonly [right: number, down: number, zoom: number, roll: number];

/** One level of both frames. */
interface LevelPair {
  readonly earlier: Level;
  readonly later: Level;
  readonly patches: readonly Patch[];
  /** The frame's centre, and half its longer side. */
  readonly frame: { readonly x: number; readonly y: number; readonly radius: number };
}

/** The mismatch that a shift of one pixel would make, and about what noise alone makes. */
const textureOf = ({ xx, yy }: Patch) => xx + yy;
const agrees = ({ patch, variance }: Mismatch) => variance + NOISE_FLOOR < textureOf(patch) / 2;
const medianOf = (values: readonly number[]) => Float64Array.from(values).sort()[values.length >> 1]!;

/** Of the patches that stay in the frame. */
function mismatchesAt([right, down, zoom, roll]: Pose, { earlier, later, patches, frame }: LevelPair): Mismatch[] {
  const found: Mismatch[] = [];
  for (const patch of patches) {
    const u = (patch.x - frame.x) / frame.radius;
    const v = (patch.y - frame.y) / frame.radius;
    const across = (right + zoom * u - roll * v) / earlier.scale;
    const mismatch = mismatchOf(patch, earlier, later, across, (down + roll * u + zoom * v) / earlier.scale);
    if (mismatch) found.push(mismatch);
  }
  return found;
}

/** Solves four equations, given as rows of four factors and the right side. The factors are positive definite. */
function solveFour(rows: Float64Array): number[] {
  for (let pivot = 0; pivot < 4; pivot++) {
    for (let row = 0; row < 4; row++) {
      const factor = row === pivot ? 0 : rows[5 * row + pivot]! / rows[6 * pivot]!;
      for (let column = 0; column < 5; column++) rows[5 * row + column]! -= factor * rows[5 * pivot + column]!;
    }
  }
  return [0, 1, 2, 3].map((row) => rows[5 * row + 4]! / rows[6 * row]!);
}

function improvePose(pose: Pose, pair: LevelPair, tolerance: number): Pose {
  const { frame, earlier } = pair;
  const equations = new Float64Array(20).map((_, at) => (at % 6 === 0 ? DAMPING : 0));
  // How a patch moves across and down with each part of the pose.
  const [across, down] = [Float64Array.of(1, 0, 0, 0), Float64Array.of(0, 1, 0, 0)];
  for (const { patch, variance, alongX, alongY } of mismatchesAt(pose, pair)) {
    across[2] = down[3] = (patch.x - frame.x) / frame.radius;
    down[2] = (patch.y - frame.y) / frame.radius;
    across[3] = -down[2];
    // Geman and McClure's weight, on the patch's own scale.
    const doubt = variance + tolerance * textureOf(patch) + NOISE_FLOOR;
    const weight = textureOf(patch) / (doubt * doubt);
    for (let row = 0; row < 4; row++) {
      const x = weight * across[row]!;
      const y = weight * down[row]!;
      const perAcross = x * patch.xx + y * patch.xy;
      const perDown = x * patch.xy + y * patch.yy;
      for (let column = 0; column < 4; column++)
        equations[5 * row + column]! += perAcross * across[column]! + perDown * down[column]!;
      equations[5 * row + 4]! -= x * alongX + y * alongY;
    }
  }
  return solveFour(equations).map((step, part) => pose[part]! + step * earlier.scale) as unknown as Pose;
}

/** The pose that the steps lead to from `start`, and the finest patches that agree with it. */
function fitPose(start: Pose, pairs: readonly LevelPair[]) {
  let pose = start;
  pairs.forEach((pair, level) => {
    for (const tolerance of level === 0 ? FIRST_STEPS : LATER_STEPS) pose = improvePose(pose, pair, tolerance);
  });
  const mismatches = mismatchesAt(pose, pairs[pairs.length - 1]!);
  return { pose, mismatches, agreeing: mismatches.filter(agrees) };
}

/** The shift by whole pixels of the level that suits most patches. */
function bestJump(pair: LevelPair): Pose {
  let [best, bestVotes]: [Pose, number] = [[0, 0, 0, 0], 0];
  for (let down = -JUMP_REACH; down <= JUMP_REACH; down++) {
    for (let right = -JUMP_REACH; right <= JUMP_REACH; right++) {
      const pose: Pose = [right * pair.earlier.scale, down * pair.earlier.scale, 0, 0];
      let votes = 0;
      for (const { patch, variance } of mismatchesAt(pose, pair))
        votes += Math.max(0, 1 - (variance + NOISE_FLOOR) / (textureOf(patch) + NOISE_FLOOR));
      if (votes > bestVotes) [best, bestVotes] = [pose, votes];
    }
  }
  return best;
}

/** Whether patches far apart show that the pose is better than no motion. A horizon agrees with any shift along it. */
function isBorneOut(pose: Pose, agreeing: readonly Mismatch[], { earlier, later, frame }: LevelPair): boolean {
  const creeps = Math.hypot(...pose) < CREEP * earlier.scale;
  const places: Patch[] = [];
  for (const { patch, variance } of agreeing) {
    if (places.some(({ x, y }) => Math.hypot(x - patch.x, y - patch.y) < 2 * frame.radius * PLACES_APART)) continue;
    const atRest = mismatchOf(patch, earlier, later, 0, 0)!;
    if ((creeps || atRest.variance > CLEARLY_WORSE * variance + NOISE_FLOOR) && places.push(patch) === LEAST_PLACES)
      return true;
  }
  return false;
}

function isCut(mismatches: readonly Mismatch[]): boolean {
  const usual = medianOf(mismatches.map(({ offset }) => offset));
  const limit = medianOf(mismatches.map(({ patch }) => textureOf(patch))) + CUT_LEVELS ** 2;
  return mismatches.filter(({ offset }) => (offset - usual) ** 2 > limit).length > CUT_SHARE * mismatches.length;
}

/** The last frame's pyramid, since it is most often the next call's earlier frame. */
let lastPyramid: { readonly frame: Frame; readonly levels: Level[] } | undefined;

/** From `earlier` to `later`, or nothing if they do not show one scene. Neither frame's data may change afterwards. */
export function cameraMotion(earlier: Frame, later: Frame): CameraMotion | undefined {
  const formOf = ({ width, height, channels, data }: Frame) => [width, height, channels, data.BYTES_PER_ELEMENT].join();
  if (formOf(earlier) !== formOf(later)) return undefined;
  const before = lastPyramid?.frame === earlier ? lastPyramid.levels : pyramidOf(earlier);
  const after = pyramidOf(later);
  lastPyramid = { frame: later, levels: after };

  const frame = { x: later.width / 2, y: later.height / 2, radius: Math.max(later.width, later.height) / 2 };
  const pairs = before.map((level, at) => ({ earlier: level, later: after[at]!, patches: patchesOf(level), frame }));
  const finest = pairs[pairs.length - 1]!;
  let fit = fitPose([0, 0, 0, 0], pairs);
  if (2 * fit.agreeing.length < finest.patches.filter((patch) => textureOf(patch) > 4 * NOISE_FLOOR).length) {
    const jump = bestJump(pairs[0]!);
    const other = jump.some((part) => part !== 0) ? fitPose(jump, pairs) : fit;
    if (other.agreeing.length > fit.agreeing.length) fit = other;
  }
  if (!isBorneOut(fit.pose, fit.agreeing, finest))
    return isCut(mismatchesAt([0, 0, 0, 0], finest)) ? undefined : NO_MOTION;
  if (isCut(fit.mismatches)) return undefined;

  const [right, down] = fit.pose;
  const [zoom, roll] = [fit.pose[2] / frame.radius, fit.pose[3] / frame.radius];
  return {
    matrix: [1 + zoom, -roll, roll, 1 + zoom],
    shift: [right - zoom * frame.x + roll * frame.y, down - roll * frame.x - zoom * frame.y],
  };
}
