import { writeFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { UserError } from "../../../src/base/errors.js";
import { openDataset } from "../../../src/data/open.js";
import { folderWith } from "../support.js";
import { BOX, boxesOf, imagesOf, SAMPLES } from "./samples.js";

const WORDS = [
  "",
  "\n",
  "-1",
  "0",
  "1e999",
  "999999999",
  "0.5",
  ",",
  '"',
  "<",
  "[",
  "]",
  "{",
  ":",
  "\0",
  "../",
  "null",
  "__proto__",
  "&x;",
  "*a",
];

/** The text with some of its words and marks replaced. */
function damaged(text: string) {
  const tokens = text.match(/[\w.]+|[^]/g);
  const edit = fc.tuple(fc.nat(tokens.length - 1), fc.oneof(fc.constantFrom(...WORDS), fc.constantFrom(...tokens)));
  return fc
    .array(edit, { minLength: 1, maxLength: 3 })
    .map((edits) => edits.reduce((all, [at, word]) => all.with(at, word), tokens).join(""));
}

/** Opening ends in a refusal, or in images whose boxes can be trained on. */
async function expectSound(folder: string) {
  const dataset = await openDataset(folder).catch((error) => void expect(error).toBeInstanceOf(UserError));
  if (!dataset) return;
  for (const { classes, images } of Object.values(dataset.splits)) {
    for (const { box, label } of images.flatMap(({ boxes }) => boxes)) {
      expect(box.every(Number.isFinite) && box[2] > box[0] && box[3] > box[1] && label in classes).toBe(true);
    }
  }
  expect(imagesOf(dataset).length + dataset.problems.length).toBeGreaterThan(0);
}

async function survives(files: object, name: string, text: string) {
  const folder = folderWith(files);
  const contents = fc.oneof({ arbitrary: damaged(text), weight: 8 }, fc.string({ unit: "binary" }), fc.uint8Array());
  const check = (content: string | Uint8Array) => {
    writeFileSync(join(folder, name), content);
    return expectSound(folder);
  };
  for (const opening of ["[", "<annotation>", '{"images":']) await check(opening.repeat(8000));
  await fc.assert(fc.asyncProperty(contents, check), {
    seed: 5,
    numRuns: Number(process.env.SUAVC_PROPERTY_RUNS ?? 60),
  });
}

describe.each(Object.entries(SAMPLES))("%s", (format, { labels, text, rest }) => {
  const files = { ...rest, [labels]: text };

  test("is recognised and read", async () => {
    const dataset = await openDataset(folderWith(files));
    expect(dataset).toMatchObject({ format, problems: [], splits: { val: { classes: ["drone"] } } });
    expect(Object.values(boxesOf(dataset))).toEqual([[BOX], []]);
  });

  test("a messy copy in another folder has the same labels", async () => {
    const messy = Object.entries(files).flatMap(([name, content]) => {
      const saved =
        typeof content === "string"
          ? `\uFEFF${content.replaceAll("\n", "\r\n\r\n").replace("drone", "Drone")}\r\n`
          : content;
      const path = `vol d'été/${name.replace(".png", ".PNG")}`;
      return [
        [path, saved],
        [path.replace(/[^/]+$/, "._$&"), "\0\u0005"],
        [`__MACOSX/${path}`, "\0"],
      ];
    });
    const [clean, copy] = await Promise.all(
      [files, Object.fromEntries(messy)].map((all) => openDataset(folderWith(all))),
    );
    expect(copy.problems).toEqual([]);
    expect(copy.splits.val.labelsDigest).toBe(clean.splits.val.labelsDigest);
    const moved = await openDataset(
      folderWith({ ...files, [labels]: text.replace(/\b(15|0\.5)\b/, (x) => `${0.9 * Number(x)}`) }),
    );
    expect(moved.splits.val.labelsDigest).not.toBe(clean.splits.val.labelsDigest);
  });

  test("no text makes its reader crash", () => survives(files, labels, text));
});

test.each([
  ["data.yaml", "path: ../old\ntrain: [train.txt]\nval: val\nnames:\n  0: drone\n"],
  ["train.txt", "./val/1.png\nC:\\old\\val\\2.png\n"],
])("no text in YOLO's %s makes its reader crash", (name, text) => {
  const { labels, text: row, rest } = SAMPLES.YOLO;
  return survives(
    { ...rest, [labels]: row, "data.yaml": "train: train.txt\nnames: [drone]", "train.txt": "val/1.png" },
    name,
    text,
  );
});
