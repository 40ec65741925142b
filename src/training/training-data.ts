/** A run's images, and whether its spec can learn from them. */
import { UserError } from "../base/errors.js";
import { counted } from "../base/lists.js";
import { targetsOf, type DataPaths, type OpenOptions, type Split } from "../data/dataset.js";
import { describeScope } from "../data/scope.js";
import { openForTraining, type TrainingSplits } from "../data/use/for-training.js";
import type { CompiledDetector } from "../language/elaborate/detector.js";
import { assessLearnability, MOST_UNLEARNABLE } from "./learnability/index.js";

export interface TrainingData extends TrainingSplits {
  readonly train: Split;
  /** What to tell the user about it. */
  readonly summary: readonly string[];
}

export async function openTrainingData(
  paths: DataPaths,
  { classes, past }: Pick<CompiledDetector, "classes" | "past">,
  options: OpenOptions,
) {
  const splits = await openForTraining(paths, { ...options, classes });
  const [{ train, val }, notes] = [splits, [...splits.notes]];
  const boxes = train?.images.flatMap(targetsOf).length;
  if (!train || !boxes)
    throw new UserError(
      `${[paths].flat().join(" and ")} has no training boxes to learn from`,
      options.record && val
        ? "what an earlier run had as val stays val; give other frames"
        : "`suavc data` shows what it holds",
    );

  const scored = val ? `${val.images.length} val images` : "no val split, so the run will not be scored";
  const counts = `${train.images.length} ${train.synthetic ? "SYNTHETIC " : ""}images with ${boxes} boxes`;
  const stills = past.length > 0 ? train.images.filter(({ clip }) => !clip).length : 0;
  if (stills > 0) notes.push(`${counted(stills, "image")} not in a video file can show no motion to learn from.`);
  const ofVal = describeScope(splits).map((line) => `val: ${line}`);
  return { ...splits, train, summary: [`data: ${counts} from ${train.source}; ${scored}`, ...notes, ...ofVal] };
}

/** The one-line verdict, unless it is so bad that training would waste the user's time. */
export function requireLearnable(detector: CompiledDetector, { train }: TrainingData, force: boolean): string {
  const { verdict, unlearnableShare } = assessLearnability(detector, train);
  if (force || unlearnableShare <= MOST_UNLEARNABLE) return verdict;
  throw new UserError(verdict, "`suavc check SPEC --data FOLDER` says what to change; --force trains anyway");
}
