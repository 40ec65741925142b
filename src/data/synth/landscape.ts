/** The background of a synthetic frame: a cold sky, warmer clouds, and ridges with tree lines. */
import { clamp } from "../../base/lists.js";
import type { Random } from "../../base/random.js";
import type { Size } from "../../vision/size.js";
import type { Canvas } from "./canvas.js";

/** A power of two, so that the texture wraps by a mask. */
const SIDE = 512;
const WRAP = SIDE - 1;

/** SIDE×SIDE fractal noise about 0 that repeats seamlessly. Every cloud and hill of a split is cut from one. */
export type Texture = Float32Array;

export function makeTexture(random: Random): Texture {
  const texture = new Float32Array(SIDE * SIDE);
  const ease = (t: number) => t * t * (3 - 2 * t);
  for (let cell = 128, amplitude = 0.6; cell >= 2; cell /= 2, amplitude *= 0.6) {
    const cells = SIDE / cell;
    const knots = new Float32Array(cells * cells).map(() => random.between(-amplitude, amplitude));
    const knot = (column: number, row: number) => knots[(row % cells) * cells + (column % cells)]!;
    for (let y = 0; y < SIDE; y++) {
      const [row, down] = [Math.floor(y / cell), ease((y % cell) / cell)];
      for (let column = 0; column < cells; column++) {
        const left = knot(column, row) * (1 - down) + knot(column, row + 1) * down;
        const right = knot(column + 1, row) * (1 - down) + knot(column + 1, row + 1) * down;
        for (let x = 0; x < cell; x++) texture[y * SIDE + column * cell + x]! += left + (right - left) * ease(x / cell);
      }
    }
  }
  return texture;
}

/** A random part of the texture. It is squeezed from top to bottom, as distant clouds and ground are. */
function cutFrom(texture: Texture, random: Random) {
  const [left, top, squeeze] = [random.below(SIDE), random.below(SIDE), 1 + random.below(3)];
  return (x: number, y: number) => texture[((top + y * squeeze) & WRAP) * SIDE + ((left + x) & WRAP)]!;
}

function drawSky({ width, height, levels }: Canvas, texture: Texture, random: Random): void {
  const [zenith, warming] = [random.between(0.08, 0.35), random.between(0.02, 0.25)];
  const [cover, cloudHeat] = [random.between(-0.6, 0.4), random.chance(0.8) ? random.between(0.1, 0.4) : 0];
  const clouds = cutFrom(texture, random);
  for (let y = 0; y < height; y++) {
    const clear = zenith + warming * (y / height) ** 2;
    for (let x = 0; x < width; x++) {
      const depth = Math.max(0, clouds(x, y) + cover);
      levels[y * width + x] = clear + (cloudHeat * depth) / (0.5 + depth);
    }
  }
}

/** The row at which the land starts in each column: a tilted, rolling line with rounded crowns on it. */
function skyline(width: number, base: number, texture: Texture, random: Random): Float32Array {
  const [hills, woods] = [cutFrom(texture, random), cutFrom(texture, random)];
  const [tilt, relief, treeHeight] = [random.between(-0.08, 0.08), random.between(3, 25), random.between(4, 22)];
  const ground = new Float32Array(width).map((_, x) => base + tilt * (x - width / 2) + relief * hills(x, 0));
  const line = ground.slice();
  for (let trunk = 0; trunk < width; trunk += 2 + random.below(6)) {
    if (woods(trunk, 0) < -0.1) continue;
    const tall = treeHeight * random.between(0.5, 1);
    const radius = 1 + tall * random.between(0.2, 0.5);
    for (let x = Math.max(0, Math.ceil(trunk - radius)); x < Math.min(width, trunk + radius); x++) {
      const crown = tall * (1 - (Math.abs(x - trunk) / radius) ** 1.5) + random.between(-1, 1);
      line[x] = Math.min(line[x]!, ground[trunk]! - crown);
    }
  }
  return line;
}

function drawRidge({ width, height, levels }: Canvas, base: number, texture: Texture, random: Random): void {
  const line = skyline(width, base, texture, random);
  const [heat, roughness, surface] = [random.between(0.4, 0.65), random.between(0.06, 0.2), cutFrom(texture, random)];
  for (let x = 0; x < width; x++) {
    for (let y = Math.max(0, Math.floor(line[x]!)); y < height; y++) {
      const land = heat + roughness * surface(3 * x, 2 * y);
      levels[y * width + x]! += (land - levels[y * width + x]!) * clamp(y + 1 - line[x]!, 0, 1);
    }
  }
}

export function drawLandscape(size: Size, texture: Texture, random: Random): Canvas {
  const canvas = { ...size, levels: new Float32Array(size.width * size.height) };
  drawSky(canvas, texture, random);
  const horizon = size.height * random.between(0.55, 0.95);
  const ridges = random.below(4);
  for (let ridge = 0; ridge < ridges; ridge++) {
    drawRidge(canvas, horizon + ((size.height - horizon) * ridge) / ridges, texture, random);
  }
  return canvas;
}
