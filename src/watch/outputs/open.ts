/** Opens the files that `detect` writes. It replaces only its own results on files, which can be made again. */
import { closeSync, openSync } from "node:fs";
import { basename, dirname, format, join, parse } from "node:path";
import type { Split } from "../../data/dataset.js";
import type { Canvas } from "../../media/canvas.js";
import type { Source } from "../../media/feed.js";
import { encodePng } from "../../media/images.js";
import { annotate } from "../../media/pictures.js";
import { isStill } from "../../media/sources.js";
import { isVideo } from "../../media/video.js";
import { refuseAddress } from "../../system/address.js";
import { cannotWrite, makeFolder, writeAtomically } from "../../system/atomic-write.js";
import { claimFile, hasMark, outputGuard } from "../../system/user-files.js";
import type { Frame } from "../../vision/frame.js";
import type { Model } from "../../vision/model.js";
import { labelsOutput } from "./labels.js";
import { MOVIE_MARKS, movieOutput } from "./movie.js";
import type { Destination, FrameResult, Output } from "./output.js";
import { COCO_MARK, cocoOutput, CSV_MARK, csvOutput, idsByName, idsOfSplit } from "./tables.js";

export interface OutputOptions {
  /** A folder. */
  readonly pictures?: string;
  /** A new folder, for clean frames and their boxes. */
  readonly labels?: string;
  readonly video?: string;
  readonly csv?: string;
  readonly coco?: string;
  /** The labels whose ids `coco` takes, opened with the detector's classes. */
  readonly ids?: Split;
  readonly log?: (line: string) => void;
}

/** A picture or a video that an earlier call drew, which is no input where a folder is searched. */
export async function isDrawn(file: string): Promise<boolean> {
  if (!isVideo(file)) return /\.detections(-\d+)?\.png$/.test(file);
  return hasMark(file, MOVIE_MARKS.any).catch(() => false);
}

/** Names differ from every source's, from each other when two folders hold the same name, and from watch to watch. */
function pictureNamer(folder: string, started: string): (source: Source) => (frame: number) => string {
  const uses = new Map<string, number>();
  return (source) => {
    const name =
      typeof source === "string"
        ? basename(source)
        : `${source.name.replace(/[^\w.]+/g, "-").slice(0, 100)}.${started}`;
    const use = (uses.get(name.toLowerCase()) ?? 0) + 1;
    uses.set(name.toLowerCase(), use);
    return (frame) => {
      const number = isStill(source) ? "" : `.${String(frame).padStart(6, "0")}`;
      return join(folder, `${name}${number}.detections${use > 1 ? `-${use}` : ""}.png`);
    };
  };
}

/** Creates `path`, or, where that is taken, a file beside it with `started` in its name. */
function createBeside(path: string, started: string): string {
  const { dir, name, ext } = parse(path);
  for (let tries = 0; ; tries++) {
    const free = tries === 0 ? path : format({ dir, name: `${name}.${started}${tries > 1 ? `-${tries}` : ""}`, ext });
    try {
      makeFolder(dirname(path));
      closeSync(openSync(free, "wx"));
      return free;
    } catch (error) {
      const { code, syscall } = error as NodeJS.ErrnoException;
      if (code !== "EEXIST" || syscall !== "open") throw cannotWrite(free, error);
    }
  }
}

export interface Outputs {
  readonly outputs: readonly Output[];
  /** With `pictures`: where each frame of a source is drawn. */
  readonly picturesOf?: ReturnType<typeof pictureNamer>;
}

export async function openOutputs(model: Model, sources: readonly Source[], options: OutputOptions): Promise<Outputs> {
  const [{ classes }, { csv, coco, ids, video, pictures, log }] = [model, options];
  const files = sources.filter((source) => typeof source === "string");
  const isLive = files.length < sources.length;
  const started = new Date().toISOString().replace(/[-:.]/g, "");
  const guard = outputGuard(files);

  const claim = async (name: string, mark: RegExp): Promise<Destination> => {
    guard(name);
    // Labels are often named as results would be, and `--video *.mp4` names footage.
    await claimFile(name, { name: "such an output of detect on files", mark: isLive ? /^/ : mark });
    const create = async () => {
      const path = isLive ? createBeside(name, started) : await writeAtomically(name, "").then(() => name);
      if (path !== name) log?.(`${name} exists, so this watch writes ${path}`);
      return path;
    };
    return { name, create };
  };
  // Outputs write one after another. A new picture for each would keep the garbage collector as busy as the drawing.
  let picture: Canvas | undefined;
  const draw = async ({ detections }: FrameResult, pixels: Frame) => {
    const labelled = detections.map((found) => ({ ...found, label: classes.indexOf(found.class) }));
    return (picture = await annotate(pixels, labelled, model, picture));
  };

  const outputs: Output[] = [];
  if (csv !== undefined) outputs.push(csvOutput(await claim(csv, CSV_MARK)));
  if (coco !== undefined)
    outputs.push(cocoOutput(await claim(coco, COCO_MARK), classes, ids ? idsOfSplit(ids) : idsByName(files)));
  if (video !== undefined) outputs.push(movieOutput(await claim(video, MOVIE_MARKS.replaceable), isLive, draw));
  if (options.labels !== undefined) outputs.push(labelsOutput(options.labels, model, log));
  if (pictures === undefined) return { outputs };
  refuseAddress(pictures);
  outputs.push({
    async write(result, pixels) {
      guard(result.picture!, { remember: false });
      await writeAtomically(result.picture!, await encodePng(await draw(result, pixels)));
    },
  });
  return { outputs, picturesOf: pictureNamer(pictures, started) };
}
