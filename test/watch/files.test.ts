import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { afterAll, describe, expect, test } from "vitest";
import { UserError } from "../../src/base/errors.js";
import { annotate } from "../../src/media/pictures.js";
import { listSources } from "../../src/media/sources.js";
import { thermal } from "../data/thermal.js";
import { frameWith } from "../support/rectangles.js";

const folder = mkdtempSync(join(tmpdir(), "suavc-detect-"));
afterAll(() => rmSync(folder, { recursive: true }));

describe("listSources", () => {
  function touch(name) {
    const path = join(folder, name);
    mkdirSync(dirname(path), { recursive: true });
    writeFileSync(path, "");
    return path;
  }

  test("keeps the order of its inputs, and expands folders", async () => {
    const [ten, two, video, lone] = ["clip/10.png", "clip/2.JPG", "clip/a.MP4", "z.png", "clip/notes.txt"].map(touch);
    expect(await listSources([lone, join(folder, "clip")])).toEqual([lone, two, ten, video]);
  });

  test.each([
    [join(folder, "absent.png"), "absent.png: no such file or folder"],
    [dirname(touch("empty/notes.txt")), "has no JPEG, PNG, TIFF or WebP images"],
  ])("refuses what it cannot read: %#", async (input, message) => {
    await expect(listSources([input])).rejects.toThrow(UserError);
    await expect(listSources([input])).rejects.toThrow(message);
  });
});

describe("annotate", () => {
  async function draw(width, height, boxes, name = "drone") {
    const detections = boxes.map((box) => ({ box, score: 0.87, label: 0 }));
    const picture = await annotate(frameWith(width, height, boxes), detections, { classes: [name] });
    const pixel = (x, y) => [...picture.data.subarray((y * picture.width + x) * 3).subarray(0, 3)];
    /** The columns that hold anything but black, in the rows above `bottom`. */
    const inkWidth = (bottom) => {
      const columns = new Set();
      for (let at = 0; at < bottom * picture.width; at++) if (picture.data[at * 3 + 1]) columns.add(at % picture.width);
      return Math.max(...columns) - Math.min(...columns);
    };
    return { picture, pixel, inkWidth };
  }

  test.each([
    [320, 256, 2],
    [1280, 720, 1],
  ])(
    "outlines 6 px targets in a %ix%i frame, close pairs and corners included, and covers none",
    async (width, height, zoom) => {
      const boxes = [
        [100, 100, 106, 106],
        [108, 100, 114, 106],
        [104, 88, 110, 94],
        [0, 0, 6, 6],
        [width - 6, height - 6, width, height],
      ];
      const { picture, pixel } = await draw(width, height, boxes);
      expect([picture.width, picture.height]).toEqual([width * zoom, height * zoom]);
      expect(pixel(100 * zoom - 4, 103 * zoom)).toEqual([0x39, 0xff, 0x14]);
      for (const [x1, y1, x2, y2] of boxes.map((box) => box.map((edge) => edge * zoom))) {
        for (let y = y1; y < y2; y++) for (let x = x1; x < x2; x++) expect(pixel(x, y)).toEqual([255, 255, 255]);
      }
    },
  );

  test("shows a 16-bit frame as the model sees it", async () => {
    const scaling = { kind: "levels", low: 7900, high: 8155 };
    const { data, width } = await annotate(thermal(), [], { classes: [], scaling });
    expect([width, data[0], data[3 * (210 * width + 410)]]).toEqual([640, 50, 150]);
  });

  test("writes a name as it is, never as markup", async () => {
    const widthOf = async (name) => (await draw(960, 60, [[20, 40, 26, 46]], name)).inkWidth(35);
    const plain = await widthOf("xxxxxxxxxxxxxxx");
    expect(plain).toBeGreaterThan(120);
    expect(await widthOf("x<b>x</b>&lt;\0x")).toBe(plain);
  });

  test("draws each Chinese character with its own glyph, 16 pixels wide", async () => {
    const widthOf = async (name) => (await draw(960, 60, [[20, 40, 26, 46]], name)).inkWidth(35);
    expect((await widthOf("无人机无人机")) - (await widthOf("无人机"))).toBe(48);
    const inkOf = async (name) => (await draw(960, 60, [[20, 40, 26, 46]], name)).picture.data.filter(Boolean).length;
    // Boxes that hold the two characters' numbers would have nearly the same ink.
    expect((await inkOf("鷹鷹鷹鷹")) / (await inkOf("一一一一"))).toBeGreaterThan(1.5);
  });

  test("draws a frame that is wider than an SVG can be", async () => {
    const { pixel } = await draw(32_800, 24, [[32_780, 10, 32_786, 16]]);
    expect(pixel(32_789, 13)).toEqual([0x39, 0xff, 0x14]);
  });

  test("gives a name with no ink its score alone", async () => {
    expect((await draw(960, 60, [[20, 40, 26, 46]], " ")).inkWidth(35)).toBeGreaterThan(25);
  });

  test("fits a long name on a thin frame", async () => {
    const { picture } = await draw(8, 960, [[1, 1, 7, 7]], "drone".repeat(5000));
    expect(picture.width).toBe(8);
  });
});
