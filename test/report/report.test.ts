import { appendFileSync, cpSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { expect, onTestFinished, test, vi } from "vitest";
import { synthesize } from "../../src/data/synth/index.js";
import { readMetricsLog } from "../../src/models/runs/metrics-log.js";
import { openRun } from "../../src/models/runs/run.js";
import { LiveReport } from "../../src/report/live.js";
import { report } from "../../src/report/report.js";
import { resume, train } from "../../src/training/train.js";
import { SCOUT, TINY, workspace } from "../support/workspace.js";
import { chartDataOf, MARKUP_NAME, nameLikeMarkup } from "./support.js";

const STORED = "test/fixtures/run-format-1";
const { at, data } = await workspace();
const read = (...parts) => readFileSync(at(...parts), "utf8");
const stepsShown = (run) => chartDataOf(read(run, "report.html")).runs[0].history.totals.map(({ step }) => step);

function copyOfStored(name) {
  cpSync(STORED, at(name), { recursive: true });
  return at(name);
}

test("a run's report holds its scores, keeps names as text, and is rebuilt without the data", async () => {
  cpSync(data, at("named"), { recursive: true });
  nameLikeMarkup(at("named"));
  const set = [...TINY.set, `classes=["${MARKUP_NAME}"]`];
  const { run, val } = await train(SCOUT, { ...TINY, set, data: at("named"), out: at("a & b"), steps: 3 });
  const page = read("a & b", "report.html");
  expect(stepsShown("a & b")).toEqual([1, 2, 3]);
  expect(chartDataOf(page).runs[0]).toMatchObject({ anchors: [{ width: 18, height: 12 }] });
  for (const words of [
    "trained and scored on SYNTHETIC",
    "AP by scene",
    ">finished</td>",
    `of ${val.misses} at`,
    "a &#38; b",
    "&#60;img",
  ]) {
    expect(page).toContain(words);
  }
  expect(page).not.toContain("<img src=x");

  writeFileSync(at("named", "val.json"), "gone");
  await report([run], { out: at("again.html") });
  const timeless = (text) => text.replace(/<time.*|"written":\d+/g, "");
  expect(timeless(read("again.html"))).toBe(timeless(page));

  await synthesize(at("other"), { train: 2, val: 2, seed: 1, size: TINY.size });
  nameLikeMarkup(at("other"));
  await report([run], { out: at("other.html"), data: at("other") });
  expect(read("other.html")).toContain("Step 3 was scored on 2 images");
  expect(chartDataOf(read("other.html")).runs[0].sizes).toEqual(chartDataOf(page).runs[0].sizes);
});

test("a stored run gets its curves without its data, and its scores with --data", async () => {
  const before = readdirSync(STORED);
  const lines = [];
  const bare = await report([STORED], { out: at("bare.html"), log: (line) => lines.push(line) });
  expect(bare.runs).toMatchObject([{ status: "finished", steps: 3, synthetic: true, ap50: null }]);
  expect(lines.join()).toContain("pass --data");
  expect(chartDataOf(read("bare.html")).runs[0].history.scores.map(({ step }) => step)).toEqual([2, 3]);

  await report([STORED, `${STORED}/`, copyOfStored("twin")], { out: at("both.html"), data });
  expect(chartDataOf(read("both.html")).runs).toHaveLength(2);
  expect(read("both.html")).toContain("Step 3 was scored on 6 images");
  expect(readdirSync(STORED)).toEqual(before);
  await expect(report([STORED], { out: at("twin", "run.json") })).rejects.toThrow("must end in .html");
  writeFileSync(at("index.html"), "<title>My site</title>");
  await expect(report([STORED], { out: at("index.html") })).rejects.toThrow("exists, and is not a report");
  await report([STORED], { out: at("bare.html") });
});

test("a resumed run's report has the earlier steps, and one that cannot be written costs nothing", async () => {
  const run = copyOfStored("resumed");
  mkdirSync(at("resumed", "report.html.partial", "in the way"), { recursive: true });
  const lines = [];
  const options = { ...TINY, data, force: true, log: (line) => lines.push(line) };
  expect(await resume(run, { ...options, steps: 4 })).toMatchObject({ finished: true, steps: 4 });
  expect(lines.filter((line) => line.includes("report.html"))).toHaveLength(1);

  rmSync(at("resumed", "report.html.partial"), { recursive: true });
  await resume(run, { ...options, steps: 5 });
  expect(stepsShown("resumed")).toEqual([1, 2, 3, 4, 5]);
});

test("a run that diverges says so", async () => {
  const set = [...TINY.set, "train.loss.loc=giou_loss(found[picked], picked) + log(mean(logits[picked]))"];
  await expect(train(SCOUT, { ...TINY, set, data, out: at("diverged"), steps: 3 })).rejects.toThrow("NaN");
  expect(read("diverged", "report.html")).toMatch(/`loc` is NaN.*>failed</s);
});

test("between scorings the page is rewritten by the clock, and less often when that is slow", async () => {
  let [now, tick] = [0, 0];
  const clock = vi.spyOn(performance, "now").mockImplementation(() => (now += tick));
  onTestFinished(() => clock.mockRestore());
  const live = new LiveReport(await openRun(copyOfStored("live")), { images: [] }, 3);
  await live.begin();
  const shownAfter = async (step, seconds) => {
    now = 1000 * seconds;
    await live.addStep({ step, loss: 1, terms: { cls: 1, loc: 0 }, rate: 0.1, seconds });
    return stepsShown("live").at(-1);
  };
  expect([await shownAfter(4, 1), await shownAfter(5, 6)]).toEqual([3, 5]);
  tick = 1000;
  expect([await shownAfter(6, 12), await shownAfter(7, 200), await shownAfter(8, 400)]).toEqual([6, 6, 8]);
  expect(chartDataOf(read("live", "report.html")).isTraining).toBe(true);
});

test("a log's torn last line is left out, and any other bad line is named", async () => {
  const run = copyOfStored("torn");
  writeFileSync(
    at("torn", "metrics.jsonl"),
    `\uFEFF${read("torn", "metrics.jsonl").replaceAll("\n", "\r\n")}{"step":4,"lo`,
  );
  expect((await readMetricsLog(run)).map(({ step }) => step)).toEqual([1, 2, 3]);
  appendFileSync(at("torn", "metrics.jsonl"), "\n");
  await expect(readMetricsLog(run)).rejects.toThrow("metrics.jsonl, line 4");
});
