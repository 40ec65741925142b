/** CSV and COCO results. Both files are whole after every frame, however the process ends. */
import { closeSync, openSync, writeSync } from "node:fs";
import { dirname } from "node:path";
import type { Split } from "../../data/dataset.js";
import { imageFinder } from "../../data/image-finder.js";
import { stemOf } from "../../data/names.js";
import { isVideo } from "../../media/video.js";
import { cannotWrite, makeFolder } from "../../system/atomic-write.js";
import type { FrameResult, Output } from "./output.js";

/** A text file of `head`, each frame's rows, and `tail`, which the next rows overwrite. */
function table(path: string, head: string, tail: string, rowsOf: (result: FrameResult) => string): Output {
  let file: number | undefined;
  let position = 0;
  const append = (text: string) => {
    if (file === undefined) makeFolder(dirname(path));
    file ??= openSync(path, "w");
    const bytes = Buffer.from(text + tail);
    for (let done = 0; done < bytes.length;) done += writeSync(file, bytes, done, bytes.length - done, position + done);
    position += bytes.length - tail.length;
  };
  return {
    write(result) {
      const text = (file === undefined ? head : "") + rowsOf(result);
      try {
        if (text) append(text);
      } catch (error) {
        throw cannotWrite(path, error);
      }
    },
    close() {
      if (file !== undefined) closeSync(file);
    },
  };
}

const CSV_HEADER = "source,frame,time,clock,class,score,x1,y1,x2,y2,track\r\n";
export const CSV_SIGNATURE = new RegExp(`^${CSV_HEADER}`);

/**
 * A spreadsheet runs a cell that starts like a formula, quoted or not, so an apostrophe goes first. One that splits at
 * semicolons or tabs starts cells in the middle of ours.
 */
function textCell(text: string): string {
  return `"${text.replace(/(?<=^|[;\t\r\n])(?=[\s"]*[=+\-@＝＋－＠])/g, "'").replaceAll('"', '""')}"`;
}

export function csvOutput(path: string): Output {
  return table(path, CSV_HEADER, "", ({ source, frame, time, clock, detections }) => {
    const cells = detections.map(({ box, score, class: name, track }) => [
      ...[textCell(source), frame, time, clock],
      ...[textCell(name), score, ...box, track],
    ]);
    return cells.map((row) => `${row.join()}\r\n`).join("");
  });
}

export const COCO_SIGNATURE = /^\[\n(\]\n$|\{"image_id":.*,"source":)/;

/** Nothing for a frame or a class that is to be left out. */
export interface CocoIds {
  image(source: string, frame: number): number | string | undefined;
  category(label: number): number | string | undefined;
}

/** As other detectors name images when they have no label file. */
export const IDS_BY_NAME: CocoIds = {
  image(source, frame) {
    const stem = stemOf(source);
    if (isVideo(source) || frame > 0) return `${stem}#${frame}`;
    return /^\d{1,15}$/.test(stem) ? Number(stem) : stem;
  },
  category: (label) => label + 1,
};

/** `split` was opened with the detector's classes. */
export function idsOfSplit(split: Split): CocoIds {
  const find = imageFinder(split);
  return {
    image: (source, frame) => split.images[find(source, frame)?.index ?? -1]?.id,
    category: (label) => split.categoryIds[label],
  };
}

/** Each entry also says in words what its ids mean, so that `eval` can match it to any label file. */
export function cocoOutput(path: string, classes: readonly string[], ids: CocoIds): Output {
  let written = 0;
  return table(path, "[", "\n]\n", ({ source, frame, detections }) => {
    const image_id = ids.image(source, frame);
    const entries = detections.flatMap(({ box: [x1, y1, x2, y2], score, class: name }) => {
      const category_id = ids.category(classes.indexOf(name));
      if (image_id === undefined || category_id === undefined) return [];
      return { image_id, category_id, bbox: [x1, y1, x2 - x1, y2 - y1], score, source, frame, class: name };
    });
    return entries.map((entry) => `${written++ > 0 ? "," : ""}\n${JSON.stringify(entry)}`).join("");
  });
}
