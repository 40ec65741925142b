import { spawnSync } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { expect, test } from "vitest";
import { DivergedError } from "../../src/base/errors.js";
import { Random } from "../../src/base/random.js";
import { compile } from "../../src/language/files.js";
import { enlarge } from "../../src/models/enlarge.js";
import { evaluate } from "../../src/models/evaluate.js";
import { loadDetector } from "../../src/models/open.js";
import { packagePath } from "../../src/system/paths.js";
import { train } from "../../src/training/train.js";
import { detectFiles } from "../../src/watch/files.js";
import { randomRun } from "../support/random-run.js";
import { collect, studio } from "../support/studio.js";
import { MAIN, SCOUT, TINY, workspace } from "../support/workspace.js";

const LARGE = { width: 200, height: 120 };
const { at, data } = await workspace(LARGE);
/** As in a trained one, most scores are low. */
const quieted = (state) => (state["score.bias"].data.fill(-3), state);
const run = await randomRun(at("run"), SCOUT, TINY, quieted);

async function opened(context, path, options) {
  const detector = await loadDetector(path, options);
  context.onTestFinished(() => detector.close());
  return detector;
}

test("a run searches a large frame as if it had been compiled for it, unless it is given a size", async (context) => {
  const random = new Random(0, "frame");
  const frame = { ...LARGE, data: new Uint8Array(LARGE.width * LARGE.height).map(() => random.below(256)) };
  const best = async (options) =>
    (await (await opened(context, run, options)).stream().push(frame, 0)).candidates.slice(0, 50);
  expect(await best({})).toEqual(await best({ size: LARGE }));
  expect(await best({})).toEqual(await best({ threshold: 0 }));
  expect(await best({})).not.toEqual(await best({ size: TINY.size }));
});

test("a network that looks at its whole window, or that takes no other size, is not enlarged", () => {
  const child = (name, overrides) => {
    writeFileSync(at(name), `${readFileSync(SCOUT, "utf8")}\ndetector Child extends Scout {\n${overrides}\n}`);
    return compile(at(name));
  };
  const size = { width: 640, height: 512 };
  expect(enlarge(compile(SCOUT), {}, size).rule).toMatchObject({ keep: 400, candidates: 4000 });
  expect(enlarge(child("pooled.suav", "override c4 = stage4(image * global_max(image))"), {}, size)).toBeUndefined();
  expect(enlarge(child("fixed.suav", 'require image.size.width <= 320, "too wide"'), {}, size)).toBeUndefined();
  expect(enlarge(compile(packagePath("specs/quick/gc-faster-rcnn-quick.suav")), {}, size)).toBeUndefined();
});

test("training scores a val of large frames as eval does", async () => {
  const { val } = await train(SCOUT, { ...TINY, data, steps: 40, out: at("trained") });
  const { ap, ap50 } = await evaluate(at("trained"), data);
  expect(ap50).toBeGreaterThan(0);
  expect([val.ap, val.ap50]).toEqual([expect.closeTo(ap, 6), expect.closeTo(ap50, 6)]);
});

test("frames that are searched at once give what they give in turn, drawn or not", async (context) => {
  const film = studio(context);
  film.ffmpeg("-f lavfi -i testsrc2=size=200x120:rate=10:duration=2 -pix_fmt yuv420p clip.mp4");
  film.ffmpeg("-f lavfi -i testsrc2=size=200x120:rate=10:duration=2 -pix_fmt gray16le -c:v ffv1 deep.mkv");
  const detector = await opened(context, run, { threshold: 0.04 });
  const search = async (model, options) =>
    await collect(
      detectFiles({ ...model, depth: 8 }, [film.at("deep.mkv"), film.at("clip.mp4")], { track: true, ...options }),
    );
  const inTurn = await search({ ...detector, forMany: undefined }, { labels: film.at("labels") });
  expect(inTurn).toHaveLength(21);
  expect(inTurn[0].message).toContain("this one has 16 bits");
  expect(inTurn.slice(1).flatMap(({ events }) => events).length).toBeGreaterThan(0);
  expect(await search(detector)).toEqual(inTurn);
  const strict = await search({ ...detector, threshold: 0.999 });
  expect(strict.slice(1).flatMap(({ detections }) => detections)).toEqual([]);

  const [stop, seen] = [new AbortController(), []];
  for await (const result of detectFiles(detector, film.at("clip.mp4"), { signal: stop.signal }))
    stop.abort(seen.push(result));
  expect(seen).toHaveLength(1);
});

test("the process can end while its lanes are busy", (context) => {
  const film = studio(context);
  film.ffmpeg("-f lavfi -i testsrc2=size=1280x720:rate=10:duration=2 -preset ultrafast clip.mp4");
  const script = 'set -o pipefail; "$0" "$1" detect "$2" "$3" | head -n 1 > /dev/null';
  expect(spawnSync("bash", ["-c", script, process.execPath, MAIN, run, film.at("clip.mp4")]).status).toBe(0);
});

test("a lane's NaN ends the search", async (context) => {
  const film = studio(context);
  film.film("clip.mkv", [[], [], []]);
  const spoil = (state) => (state["locate.bias"].data.fill(NaN), state);
  const detector = await opened(context, await randomRun(at("spoiled"), SCOUT, TINY, spoil));
  await expect(collect(detectFiles(detector, film.at("clip.mkv")))).rejects.toThrow(DivergedError);
});
