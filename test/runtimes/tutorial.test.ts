import { execFileSync } from "node:child_process";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { expect, test } from "vitest";
import { callsShownIn } from "../docs/pages.js";
import { jsonLines, metricsOf, workspace } from "../support/workspace.js";

const { at, data, suavc } = await workspace({ width: 160, height: 128 });
const readJson = (path) => JSON.parse(readFileSync(path, "utf8"));
const truth = readJson(`${data}/train.json`);

const SHORT = ["--steps", "150", "--set", "train.batch=4", "--set", "train.crop=64x64"];
/** The video shows each synthetic frame so many times. */
const REPEATS = 10;

function film() {
  const frames = truth.images.flatMap(({ file_name }) =>
    Array(REPEATS).fill(readFileSync(`${data}/train/${file_name}`)),
  );
  const encoding = ["-f", "image2pipe", "-r", "30", "-i", "-", "-pix_fmt", "yuv420p", "-crf", "10", at("flight.mp4")];
  execFileSync("ffmpeg", ["-v", "error", ...encoding], { input: Buffer.concat(frames) });
}

/** Stands in for the person: every frame gets its true boxes. */
function correct() {
  const file = at("my-footage/annotations/instances_default.json");
  const labels = readJson(file);
  const boxes = labels.images.flatMap(({ id, file_name }) => {
    const shown = truth.images[Math.floor(Number(/_(\d+)\./.exec(file_name)[1]) / REPEATS)];
    return truth.annotations
      .filter(({ image_id }) => image_id === shown.id)
      .map(({ bbox }) => ({ image_id: id, bbox }));
  });
  writeFileSync(
    file,
    JSON.stringify({ ...labels, annotations: boxes.map((box, id) => ({ ...box, id, category_id: 1 })) }),
  );
}

test("the tutorial's commands go round its loop, with training cut short", async () => {
  film();
  const printed = {};
  for (const call of callsShownIn("docs/tutorial.md")) {
    const time = call.indexOf("--time");
    const { status, stdout, stderr } = await suavc(time < 0 ? call : call.toSpliced(time, 2, ...SHORT));
    expect(status, `${call.join(" ")}\n${stderr}`).toBe(0);
    printed[call[0]] = stdout;
    if (call.includes("--labels")) correct();
  }

  const ap50Of = async (model) => JSON.parse((await suavc(["eval", model, "--data", "data", "--json"])).stdout).ap50;
  expect(await ap50Of("mine.onnx")).toBeGreaterThan((await ap50Of("suavc/thermal")) + 0.05);
  expect(jsonLines(printed.detect)).toHaveLength(REPEATS * truth.images.length);
  expect(printed.check).toMatch(/^Starter can learn 100% of \d+ boxes\n/);
  expect(metricsOf(at("runs/detector"))).toHaveLength(150);
  expect(["drawn.mp4", "sheet.png", "sightings.csv"].filter((file) => !existsSync(at(file)))).toEqual([]);
});
