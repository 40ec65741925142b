import { expect, test } from "vitest";
import { deployRun } from "../../src/models/deploy.js";
import { train } from "../../src/training/train.js";
import { checkpointOf, metricsOf, SCOUT, TINY, workspace } from "../support/workspace.js";

const { at, data } = await workspace();
const trained = async (name, set, options = {}) =>
  (await train(SCOUT, { ...TINY, set: [...TINY.set, ...set], data, out: at(name), steps: 2, ...options })).run;

test("an average changes no step, and is what best, export and --init take", async () => {
  const [plain, averaged] = [await trained("plain", ["train.average=0"]), await trained("mean", ["train.average=1"])];
  const lossesOf = (run) => metricsOf(run).map(({ loss }) => loss);
  expect(lossesOf(averaged)).toEqual(lossesOf(plain));

  const { tensors } = checkpointOf(averaged);
  const child = await trained("child", [], { init: averaged, signal: AbortSignal.abort() });
  for (const name of ["score.weight", "neck.1.running_var"]) {
    const average = tensors[`average:${name}`];
    expect(average).not.toEqual(tensors[name]);
    expect((await deployRun(averaged, {})).weights[name]).toEqual(average);
    expect(checkpointOf(averaged, "best").tensors[name]).toEqual(average);
    expect(checkpointOf(child).tensors[name]).toEqual(average);
  }
});
