/** CSV and COCO results. Both files are whole after every frame, however the process ends or the disk fills. */
import { closeSync, ftruncateSync, openSync, writeSync } from "node:fs";
import { basename, resolve } from "node:path";
import type { Split } from "../../data/dataset.js";
import { imageFinder } from "../../data/image-finder.js";
import { stemOf } from "../../data/names.js";
import { isImage } from "../../media/images.js";
import { isVideo } from "../../media/video.js";
import { cannotWrite } from "../../system/atomic-write.js";
import type { Destination, FrameResult, Output } from "./output.js";

function writeAt(file: number, position: number, bytes: Buffer): void {
  for (let done = 0; done < bytes.length;) done += writeSync(file, bytes, done, bytes.length - done, position + done);
}

/** A text file of `head`, each frame's rows, and `tail`, which the next rows overwrite. */
function table(destination: Destination, head: string, tail: string, rowsOf: (result: FrameResult) => string): Output {
  let opened: { path: string; file: number } | undefined;
  let position = 0;
  const append = (text: string) => {
    const { path, file } = opened!;
    try {
      writeAt(file, position, Buffer.from(text + tail));
      position += Buffer.byteLength(text);
    } catch (error) {
      // Going back to the last whole state takes no new space.
      const ending = Buffer.from(position > 0 ? tail : "");
      ftruncateSync(file, position + ending.length);
      writeAt(file, position, ending);
      throw cannotWrite(path, error);
    }
  };
  return {
    async write(result) {
      if (!opened) {
        const path = await destination.create();
        opened = { path, file: openSync(path, "r+") };
        append(head);
      }
      const rows = rowsOf(result);
      if (rows) append(rows);
    },
    close: () => opened && closeSync(opened.file),
  };
}

/** How the name of a camera or a stream starts. What was seen there cannot be searched again. */
const LIVE = String.raw`(\w+://|camera:|/dev/)`;

const CSV_HEADER = "source,frame,time,clock,class,score,x1,y1,x2,y2,track\r\n";
export const CSV_MARK = new RegExp(`^${CSV_HEADER}(?!"${LIVE})`);

/**
 * A spreadsheet runs a cell that starts like a formula, quoted or not, so an apostrophe goes first. One that splits at
 * semicolons or tabs starts cells in the middle of ours.
 */
function textCell(text: string): string {
  return `"${text.replace(/(?<=^|[;\t\r\n])(?=[\s"]*[=+\-@＝＋－＠])/g, "'").replaceAll('"', '""')}"`;
}

export function csvOutput(destination: Destination): Output {
  return table(destination, CSV_HEADER, "", ({ source, frame, time, clock, detections }) => {
    const cells = detections.map(({ box, score, class: name, track }) => [
      ...[textCell(source), frame, time, clock],
      ...[textCell(name), score, ...box, track],
    ]);
    return cells.map((row) => `${row.join()}\r\n`).join("");
  });
}

export const COCO_MARK = new RegExp(String.raw`^\[\n(\]\n$|\{"image_id":.*,"source":"(?!${LIVE}))`);

/** Nothing for a frame or a class that is to be left out. */
export interface CocoIds {
  image(source: string, frame: number): number | string | undefined;
  category(label: number): number | string | undefined;
}

function numberOrStem(file: string): number | string {
  const stem = stemOf(file);
  return isImage(file) && /^\d{1,15}$/.test(stem) ? Number(stem) : stem;
}

/** As other detectors name images when they have no label file; but by whole names, or paths, where those collide. */
export function idsByName(files: readonly string[]): CocoIds {
  const distinct = [...new Map(files.map((file) => [resolve(file), file])).values()];
  const namings = [numberOrStem, (file: string) => basename(file)];
  const nameOf = namings.find((name) => new Set(distinct.map(name)).size === distinct.length) ?? String;
  return {
    image: (source, frame) => (isVideo(source) || frame > 0 ? `${nameOf(source)}#${frame}` : nameOf(source)),
    category: (label) => label + 1,
  };
}

/** `split` was opened with the detector's classes. */
export function idsOfSplit(split: Split): CocoIds {
  const find = imageFinder(split);
  return {
    image: (source, frame) => split.images[find(source, frame)?.index ?? -1]?.id,
    category: (label) => split.categoryIds[label],
  };
}

/** Each entry also says in words what its ids mean, so that `eval` can match it to any label file. */
export function cocoOutput(destination: Destination, classes: readonly string[], ids: CocoIds): Output {
  let written = 0;
  return table(destination, "[", "\n]\n", ({ source, frame, detections }) => {
    const image_id = ids.image(source, frame);
    const entries = detections.flatMap(({ box: [x1, y1, x2, y2], score, class: name }) => {
      const category_id = ids.category(classes.indexOf(name));
      if (image_id === undefined || category_id === undefined) return [];
      return { image_id, category_id, bbox: [x1, y1, x2 - x1, y2 - y1], score, source, frame, class: name };
    });
    return entries.map((entry) => `${written++ > 0 ? "," : ""}\n${JSON.stringify(entry)}`).join("");
  });
}
