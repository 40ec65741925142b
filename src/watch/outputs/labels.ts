/** `--labels`: clean frames and the model's boxes, as a COCO data set that a person can correct in CVAT. */
import { readdirSync, statSync } from "node:fs";
import { readFile, rm } from "node:fs/promises";
import { join, parse } from "node:path";
import { UsageError } from "../../base/errors.js";
import { counted } from "../../base/lists.js";
import { encodePng, isImage } from "../../media/images.js";
import { refuseAddress } from "../../system/address.js";
import { writeAtomically } from "../../system/atomic-write.js";
import { areaOf } from "../../vision/box.js";
import type { Frame } from "../../vision/frame.js";
import type { ModelFacts } from "../../vision/model.js";
import type { FrameResult, Output } from "./output.js";
import { doubtOf, lookOf, Picks, type Candidate } from "./picks.js";

/** Of all the videos together. */
const MOST_FRAMES = 200;
/** So many frames in a row offer their most doubtful one. */
const FRAMES_AN_OFFER = 10;
/** CVAT's name for a set that is not split. */
const SUBSET = "default";

interface Labelled extends Pick<FrameResult, "width" | "height" | "detections"> {
  readonly name: string;
}

function cocoOf(frames: readonly Labelled[], classes: readonly string[]) {
  const rounded = (value: number) => Math.round(100 * value) / 100;
  const boxes = frames.flatMap(({ detections }, at) => detections.map((found) => ({ ...found, image: at + 1 })));
  return {
    info: { description: "Model-labelled by suavc. Correct every frame before training on it." },
    licenses: [],
    categories: classes.map((name, label) => ({ id: label + 1, name, supercategory: "" })),
    images: frames.map(({ name, width, height }, at) => ({ id: at + 1, file_name: name, width, height })),
    annotations: boxes.map(({ box, class: name, image }, at) => ({
      id: at + 1,
      image_id: image,
      category_id: classes.indexOf(name) + 1,
      bbox: [box[0], box[1], box[2] - box[0], box[3] - box[1]].map(rounded),
      area: rounded(areaOf(box)),
      segmentation: [],
      iscrowd: 0,
    })),
  };
}

/** Every still is taken, as its own bytes. The folder must be new, since one that was used may hold corrections. */
export function labelsOutput(folder: string, model: ModelFacts, log?: (line: string) => void): Output {
  refuseAddress(folder);
  const entry = statSync(folder, { throwIfNoEntry: false });
  if (entry && (!entry.isDirectory() || readdirSync(folder).length > 0))
    throw new UsageError(`${folder} is not an empty folder`, "Give --labels a new one.");
  const { classes, threshold, thresholds } = model;
  const pathOf = ({ name }: Labelled) => join(folder, "images", SUBSET, name);
  const [stills, picks] = [[] as Labelled[], new Picks<Labelled & Candidate>(MOST_FRAMES)];
  let [stem, source, waited] = ["", "", 0];
  let best: { result: FrameResult; pixels: Frame; doubt: number } | undefined;

  const taken = new Set<string>();
  function freeStem(wanted: string, ending = ""): string {
    let free = wanted;
    for (let use = 2; taken.has((free + ending).toLowerCase()); use++) free = `${wanted}-${use}`;
    taken.add((free + ending).toLowerCase());
    return free + ending;
  }

  async function offer(): Promise<void> {
    if (!best) return;
    const { result, pixels, doubt } = best;
    [best, waited] = [undefined, 0];
    const frame = {
      ...result,
      name: `${stem}_${String(result.frame).padStart(6, "0")}.png`,
      look: lookOf(pixels),
      doubt,
    };
    const gone = picks.offer(frame);
    if (gone === frame) return;
    await writeAtomically(pathOf(frame), await encodePng(pixels));
    if (gone) await rm(pathOf(gone));
  }

  return {
    async write(result, pixels, candidates) {
      if (result.source !== source) await offer();
      const { name, ext } = parse(result.source);
      if (result.clock === undefined && isImage(result.source)) {
        const still = { ...result, name: freeStem(name, ext) };
        await writeAtomically(pathOf(still), await readFile(result.source));
        return void stills.push(still);
      }
      if (result.source !== source) [source, stem] = [result.source, freeStem(result.clock ? "live" : name)];
      const doubts = candidates.map((found) =>
        doubtOf(found.score, thresholds?.[classes.indexOf(found.class)] ?? threshold),
      );
      const doubt = doubts.reduce((most, each) => Math.max(most, each), 0);
      if (!best || doubt > best.doubt) best = { result, pixels, doubt };
      if (++waited === FRAMES_AN_OFFER) await offer();
    },
    async close() {
      await offer();
      const frames = [...stills, ...picks.all];
      if (frames.length === 0) return;
      const file = join(folder, "annotations", `instances_${SUBSET}.json`);
      await writeAtomically(file, `${JSON.stringify(cocoOf(frames, classes))}\n`);
      log?.(`${folder} has ${counted(frames.length, "model-labelled frame")}; correct them before training`);
    },
  };
}
