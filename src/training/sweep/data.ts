/** A sweep's data set, which every variant trains and is scored on. */
import { UserError } from "../../base/errors.js";
import { targetsOf, type DataPaths, type ReadOptions, type Split } from "../../data/dataset.js";
import type { CompiledDetector } from "../../language/elaborate/detector.js";
import { openTrainingData, type TrainingData } from "../training-data.js";
import { digestOf, type Inputs } from "./inputs.js";

export interface SweepData extends TrainingData {
  readonly val: Split;
  /** Of the labels and pixels of both splits. */
  readonly digest: string;
}

/** Opens the data afresh, as a run of this detector would. */
export type OpenData = (detector: CompiledDetector) => Promise<SweepData>;

export function dataOpener(path: DataPaths, options: ReadOptions, inputs: Inputs): OpenData {
  return async (detector) => {
    const data = await openTrainingData(path, detector, options);
    const { train, val } = data;
    if (!val?.images.flatMap(targetsOf).length)
      throw new UserError(
        `${[path].flat().join(" and ")} has no val split with boxes`,
        "a sweep compares its runs on one",
      );

    const parts = [];
    for (const split of [train, val]) {
      parts.push(
        split.images.map((image) => ({ ...image, path: undefined, scene: undefined })),
        await inputs.imagesDigest(split),
      );
    }
    return { ...data, val, digest: digestOf(parts) };
  };
}
