import { readdirSync, statSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { sumOf } from "../../src/base/lists.js";
import { exportModel, loadDetector, resume } from "../../src/index.js";
import { READY_FOLDER } from "../../src/models/runs/ready.js";
import { workspace } from "../support/workspace.js";

const { at } = await workspace();

test.for(["thermal", "daylight"])("suavc/%s is small, and has its alarm rule", async (name) => {
  const folder = join(READY_FOLDER, name);
  expect(sumOf(readdirSync(folder), (file) => statSync(join(folder, file)).size)).toBeLessThan(3e6);
  const detector = await loadDetector(`suavc/${name}`);
  expect(detector).toMatchObject({ classes: ["drone"], status: "finished", synthetic: false });
  expect(detector.alarmCurves.hours).toBeGreaterThan(0.1);
  expect(await detector.detect({ width: 64, height: 64, data: new Uint8Array(64 * 64).fill(90) })).toEqual([]);
  await detector.close();
});

test("a ready detector exports, and a misspelt one is named", async () => {
  expect(await exportModel("suavc/thermal", at("thermal.onnx"), { engine: "onnx" })).toMatchObject({
    classes: ["drone"],
  });
  await expect(resume("suavc/thermal")).rejects.toThrow("keeps no training to resume");
  await expect(loadDetector("suavc/termal")).rejects.toMatchObject({ hint: expect.stringMatching("suavc/thermal") });
});
