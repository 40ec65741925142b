import { join } from "node:path";
import { expect, test } from "vitest";
import { exportModel, loadDetector, train } from "../../src/index.js";
import { packagePath } from "../../src/system/paths.js";
import { footageFacts } from "../../src/training/footage-facts.js";
import { folderWith, frameOf, picture } from "../data/support.js";
import { thermal, writeWide } from "../data/thermal.js";
import { TINY, workspace } from "../support/workspace.js";

const { at, data } = await workspace();

test("a run has a depth only when its frames agree, however few of them differ", async () => {
  const [eight, sixteen] = [join(folderWith(), "a.png"), join(folderWith(), "b.png")];
  await picture(frameOf(32, 24, () => 9)).toFile(eight);
  await writeWide(thermal(), sixteen);
  const copies = (path, count) => Array.from({ length: count }, () => ({ path, width: 32, height: 24, boxes: [] }));
  const depthOf = async (...images) => (await footageFacts(images.flat(), { channels: 1, past: [] })).depth;
  expect([await depthOf(copies(eight, 3)), await depthOf(copies(sixteen, 3))]).toEqual([8, 16]);
  expect(await depthOf(copies(eight, 61), copies(sixteen, 1), copies(eight, 40))).toBeUndefined();
});

test("a model of motion that trained on 8-bit stills is given only such frames, as a run and as a file", async () => {
  const lines = [];
  const options = { ...TINY, data, out: at("run"), steps: 1, log: (line) => lines.push(line) };
  const { run } = await train(packagePath("specs/scout-motion.suav"), options);
  expect(lines.join()).toContain("holds no video");
  const { model } = await exportModel(run, at("model.onnx"), { engine: "onnx" });
  for (const path of [run, model]) {
    const detector = await loadDetector(path);
    await expect(detector.detect(thermal())).rejects.toThrow("trained on 8-bit frames");
    const [first, second] = [frameOf(96, 64, (x) => 99 + (x === 9)), frameOf(96, 64, (x) => 99 + 50 * (x === 12))];
    const stream = detector.stream();
    await stream.push(first, 0);
    expect((await stream.push(second, 0.067)).candidates).toEqual((await detector.stream().push(second, 0)).candidates);
    await detector.close();
  }
});
