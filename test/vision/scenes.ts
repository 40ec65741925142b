/** Synthetic frames of an endless scene, seen by a camera whose pose is known exactly. */
import { Random } from "../../src/base/random.js";

/** Smooth noise with detail from 4 to 64 px, as a function from a point to a grey level. */
export function ground(seed, contrast = 30) {
  const random = new Random(seed, "ground");
  const table = Float32Array.from({ length: 1 << 14 }, () => random.between(-1, 1));
  const ease = (part) => part * part * (3 - 2 * part);
  function layer(x, y) {
    const [column, row] = [Math.floor(x), Math.floor(y)];
    const at = (right, down) => table[((row + down) & 127) * 128 + ((column + right) & 127)];
    const along = (down) => at(0, down) + (at(1, down) - at(0, down)) * ease(x - column);
    return along(0) + (along(1) - along(0)) * ease(y - row);
  }
  return (x, y) => 120 + contrast * (layer(x / 64 + 50, y / 64) + layer(x / 16, y / 16 + 50) + layer(x / 4, y / 4) / 2);
}

export const sky = (x, y) => 60 + y / 5 + x / 30;

/** The point of the scene that a point of the frame shows. The camera turns and zooms about the frame's corner. */
export function seenAt({ right = 0, down = 0, roll = 0, zoom = 1 }, [x, y]) {
  const [cos, sin] = [Math.cos(roll) / zoom, Math.sin(roll) / zoom];
  return [right + cos * x - sin * y, down + sin * x + cos * y];
}

/** `drones` are x, y and radius in the frame. `bits: 16` gives counts. */
export function shoot(
  scene,
  pose = {},
  { width = 320, height = 256, drones = [], noise = 0, seed = 0, bits = 8 } = {},
) {
  const random = new Random(seed, "noise");
  const data = new (bits === 8 ? Uint8Array : Uint16Array)(width * height);
  for (let at = 0; at < data.length; at++) {
    const [x, y] = [(at % width) + 0.5, Math.floor(at / width) + 0.5];
    let level = scene(...seenAt(pose, [x, y])) + (noise && noise * random.normal());
    for (const [across, down, radius] of drones)
      level += 130 * Math.exp(-((x - across) ** 2 + (y - down) ** 2) / radius ** 2);
    data[at] = Math.round(bits === 8 ? Math.min(255, Math.max(0, level)) : 7000 + 8 * level);
  }
  return { width, height, channels: 1, data };
}
