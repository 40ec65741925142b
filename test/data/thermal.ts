/** Synthetic 16-bit frames. */
import sharp from "sharp";

/** A 32×24 sky of 7,950 with a 2×2 drone of 8,050 at (20, 10), and other counts by "x,y". */
export function thermal(counts = {}) {
  const data = new Uint16Array(32 * 24).fill(7950);
  const drone = { "20,10": 8050, "21,10": 8050, "20,11": 8050, "21,11": 8050 };
  for (const [place, count] of Object.entries({ ...drone, ...counts })) {
    const [x, y] = place.split(",").map(Number);
    data[y * 32 + x] = count;
  }
  return { width: 32, height: 24, channels: 1, data };
}

export function writeWide({ data, ...raw }, path) {
  return sharp(data, { raw })
    .toColourspace(raw.channels < 3 ? "grey16" : "rgb16")
    .toFile(path);
}
