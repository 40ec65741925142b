import { existsSync, readdirSync, renameSync } from "node:fs";
import { expect, test } from "vitest";
import { jsonLines, metricsOf, workspace } from "../support/workspace.js";
import { callsShownIn } from "../docs/pages.js";

const { at, data, suavc } = await workspace();

const SHORT = ["--steps", "200", "--set", "train.batch=4", "--set", "train.crop=64x64"];

test("the tutorial's commands lead from footage to detections, with training cut short", async () => {
  renameSync(data, at("my-footage"));
  const printed = {};
  for (const call of callsShownIn("docs/tutorial.md")) {
    const time = call.indexOf("--time");
    const { status, stdout, stderr } = await suavc(time < 0 ? call : call.toSpliced(time, 2, ...SHORT));
    expect(status, `${call.join(" ")}\n${stderr}`).toBe(0);
    printed[call[0]] = stdout;
  }

  const frames = readdirSync(at("my-footage/val"));
  expect(metricsOf(at("runs/detector"))).toHaveLength(200);
  expect(Number(/AP50 ([\d.]+)/.exec(printed.eval)[1])).toBeGreaterThan(5);
  expect(jsonLines(printed.detect)).toHaveLength(frames.length);
  expect(readdirSync(at("drawn"))).toHaveLength(frames.length);
  expect(["sheet.png", "detector.onnx"].filter((file) => !existsSync(at(file)))).toEqual([]);
});
