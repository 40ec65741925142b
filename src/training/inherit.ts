/** Another run's weights for a detector whose classes may differ. Classes go by name, and a new one starts fresh. */
import { isDeepStrictEqual } from "node:util";
import { UserError } from "../base/errors.js";
import type { HostTensor, HostTensors } from "../base/host-tensor.js";
import { groupBy } from "../base/lists.js";
import { findClass, quoted } from "../data/classes.js";
import { classRows, NO_CLASS } from "../graph/class-rows.js";
import { isOfNetwork, type Variable } from "../graph/ir/index.js";
import type { CompiledDetector } from "../language/elaborate/detector.js";
import { checkpointPath, loadCheckpoint, locateCheckpoint } from "../models/runs/checkpoint.js";
import { openRun } from "../models/runs/run.js";
import { initialValues } from "../models/weights/initial.js";

export const openParent = (init: string) => openRun(locateCheckpoint(init).folder, { mayBeEdited: true });

/** Weights of the right shapes may still expect other pixels. */
export function requireSameInput(init: string, parent: CompiledDetector, { scaling, past }: CompiledDetector): void {
  if (isDeepStrictEqual([parent.scaling, parent.past], [scaling, past])) return;
  throw new UserError(
    `${init} has another scaling or past than the spec's input`,
    "give the same, or take only some layers with pretrained() in the spec; --force starts from it anyway",
  );
}

/** The numbers of those that `parent` lacks. */
export function newClassesOf({ classes }: CompiledDetector, parent: CompiledDetector): number[] {
  return [...classes.keys()].filter((label) => findClass(parent.classes, classes[label]!) < 0);
}

/** Writes the n-th row of each class in `from` over the n-th row of that class in `into`. */
function copyRows(from: HostTensor, fromClasses: readonly number[], into: HostTensor, classes: readonly unknown[]) {
  const length = into.data.length / classes.length;
  const spare = groupBy(fromClasses.keys(), (row): unknown => fromClasses[row]);
  classes.forEach((label, row) => {
    const source = spare.get(label)?.shift();
    if (source !== undefined) into.data.set(from.data.subarray(source * length, (source + 1) * length), row * length);
  });
  return into;
}

/** Every weight and statistic, but not the optimiser's state. */
export async function inheritWeights(
  init: string,
  detector: CompiledDetector,
  variables: readonly Variable[],
  seed: number,
  log: (line: string) => void,
): Promise<{ weights: HostTensors; synthetic: boolean; flutter?: (number | null)[] }> {
  const { folder, settings, detector: parent } = await openParent(init);
  const name = locateCheckpoint(init).name ?? "last";
  const labels = detector.classes.map((own) => findClass(parent.classes, own));
  const rowsOf = (each: CompiledDetector) => classRows(each.deployment().dense.scores);
  const isSame = isDeepStrictEqual(labels, [...parent.classes.keys()]);
  const [theirs, ours] = isSame ? [] : [rowsOf(parent), rowsOf(detector)];

  const wanted = variables.filter(isOfNetwork);
  const byClass = wanted.filter(({ name }) => theirs?.has(name) && ours?.has(name));
  const asStored = wanted.map((each) =>
    byClass.includes(each) ? { ...each, shape: each.shape.with(0, theirs!.get(each.name)!.length) } : each,
  );
  const file = checkpointPath(folder, name);
  const hint = `to take only some layers, put init = [pretrained(LAYER, source: ${JSON.stringify(file)})] in the spec`;
  const { state, step, operating } = await loadCheckpoint(folder, name, asStored, hint);
  for (const [name, fresh] of Object.entries(initialValues(byClass, seed))) {
    const classes = ours!
      .get(name)!
      .map((label) => (label === NO_CLASS ? label : labels[label]! < 0 ? "new" : labels[label]));
    state[name] = copyRows(state[name]!, theirs!.get(name)!, fresh, classes);
  }
  log(`starting from ${file}, from step ${step}`);
  const added = detector.classes.filter((_, label) => labels[label]! < 0);
  if (added.length > 0) {
    log(
      `${quoted(added)} will be learned afresh; if that is another name for ${quoted(parent.classes)}, say so with --map`,
    );
  }
  const limits = operating?.alarm?.flutter;
  const flutter = limits && labels.map((label) => limits[label] ?? null);
  return { weights: state, synthetic: settings.synthetic, flutter };
}
