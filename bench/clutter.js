/** Synthetic ground with no drone: overlapping shapes of every size, whose statistics are much like a real scene's. */
import { existsSync, mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import sharp from "sharp";
import { logUniform, Random } from "../dist/src/base/random.js";

const [SIDE, SHAPES] = [160, 90];

function picture(random) {
  const [middle, contrast] = [random.between(50, 200), logUniform({ low: 20, high: 130 }, random)];
  const grey = (reach) => `rgb(${Array(3).fill(Math.round(middle + random.between(-reach, reach)))})`;
  const sizes = Array.from({ length: SHAPES }, () => logUniform({ low: 1.5, high: 70 }, random)).sort((a, b) => b - a);
  const slant = random.between(0, 180);
  const shapes = sizes.map((size) => {
    const [across, down] = [size, size * logUniform({ low: 0.15, high: 1 }, random)];
    const angle = random.chance(0.6) ? slant + 90 * random.below(2) : random.between(0, 180);
    const place = `translate(${random.between(0, SIDE)} ${random.between(0, SIDE)}) rotate(${angle})`;
    // Lamps, people and chimneys stand out far more than the ground under them.
    const fill = grey(size < 12 && random.chance(0.15) ? 200 : contrast);
    return `<rect width="${across}" height="${down}" rx="${random.below(2) * down}" transform="${place}" fill="${fill}"/>`;
  });
  const svg = `<svg width="${SIDE}" height="${SIDE}"><rect width="100%" height="100%" fill="${grey(0)}"/>${shapes.join("")}</svg>`;
  return sharp(Buffer.from(svg)).blur(random.between(0.4, 1.4)).removeAlpha().toColourspace("b-w");
}

/** Writes a COCO folder, unless it is there. */
export async function clutter(folder, count) {
  if (existsSync(join(folder, "val.json"))) return folder;
  for (const [split, length] of Object.entries({ train: count, val: 2 })) {
    mkdirSync(join(folder, split), { recursive: true });
    const images = Array.from({ length }, (_, id) => ({
      id,
      file_name: `${split}_${id}.jpg`,
      width: SIDE,
      height: SIDE,
    }));
    for (const { id, file_name } of images)
      await picture(new Random(0, split, id)).toFile(join(folder, split, file_name));
    const labels = { categories: [{ id: 1, name: "drone" }], images, annotations: [] };
    writeFileSync(join(folder, `${split}.json`), JSON.stringify(labels));
  }
  return folder;
}
