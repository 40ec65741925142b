import { cpSync } from "node:fs";
import { expect, test } from "vitest";
import { exportModel, loadDetector, resume } from "../../../src/index.js";
import { metricsOf, TINY, workspace } from "../../support/workspace.js";

const { at, data } = await workspace();

// The fixture is a run as format 1 wrote it. Never regenerate it: users hold runs just like it.
test("a run of format 1 detects as it did, exports, and trains on", async () => {
  const run = at("stored");
  cpSync("test/fixtures/run-format-1", run, { recursive: true });
  const pixels = new Uint8Array(96 * 64).fill(40).fill(250, 20 * 96 + 40, 20 * 96 + 44);
  const { model } = await exportModel(run, at("stored.onnx"), { engine: "onnx" });

  for (const path of [run, model]) {
    const detector = await loadDetector(path);
    const [best] = await detector.detect({ width: 96, height: 64, channels: 1, data: pixels });
    const box = [41.873, 13.35, 52.147, 18.78].map((side) => expect.closeTo(side, 2));
    expect(best).toEqual({ box, score: expect.closeTo(0.5235, 3), class: "drone" });
    await detector.close();
  }

  await resume(run, { ...TINY, data, steps: 5, force: true });
  expect(metricsOf(run).map(({ step }) => step)).toEqual([1, 2, 3, 4, 5]);
});
