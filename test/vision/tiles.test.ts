import { expect, test } from "vitest";
import { Random } from "../../src/base/random.js";
import { mergeTiles, planTiles } from "../../src/vision/tiles.js";

const frame = { width: 576, height: 448 };
const tiles = planTiles(frame, { width: 320, height: 256 });

test.each([2, 3, 4, 15])("four tiles that misplace edges by half a pixel give each %i px drone one box", (side) => {
  const random = new Random(side, "corner");
  const at = (x, y) => [x, y, x + side, y + side];
  for (let round = 0; round < 300; round++) {
    const [x, y] = [288 + random.between(-12, 12) - side, 224 + random.between(-12, 12) - side / 2];
    const drones = round % 2 ? [at(x, y)] : [at(x, y), at(x + side + 2, y)];
    const seen = (box) => ({
      box: box.map((edge) => edge + (random.chance(0.5) ? 0.5 : -0.5)),
      score: random.between(0.5, 1),
      label: 0,
    });
    const found = tiles.map(() => drones.map(seen));
    const merged = mergeTiles(frame, tiles, found, 0.5).sort((a, b) => a.box[0] - b.box[0]);
    expect(merged).toHaveLength(drones.length);
    merged.forEach(({ box }, index) => expect(Math.abs(box[0] - drones[index][0])).toBeLessThan(0.51));
  }
});
