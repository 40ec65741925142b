/** Where each image was taken, as well as its labels and its name can tell. */
import { posix } from "node:path";
import { groupBy } from "../base/lists.js";
import type { LabelledImage } from "../data/dataset.js";
import { seriesOf } from "../data/names.js";

type Names = Map<LabelledImage, string>;

const VIDEO_FRAME = /#\d+$/;

function commonStart(names: readonly string[]): string {
  const differs = names[0]!.split("").findIndex((unit, index) => names.some((name) => name[index] !== unit));
  return differs < 0 ? names[0]! : `${names[0]!.slice(0, differs).replace(/\d+$/, "")}*`;
}

/** A video's name, or for a series of numbered files what their names begin with: `val/hill_003_*`. */
export function clipsOf(images: readonly LabelledImage[]): Names {
  const series = groupBy(images, ({ name }) =>
    VIDEO_FRAME.test(name) ? name.replace(VIDEO_FRAME, "") : seriesOf(name).series,
  );
  const named = [...series].flatMap(([key, own]) => {
    const clip = VIDEO_FRAME.test(own[0]!.name) ? key : commonStart(own.map(({ name }) => name));
    return own.map((image) => [image, clip] as const);
  });
  return new Map(named);
}

/** Scenes where the labels name them, or else clips, or else folders. Nothing if none of these parts the images. */
export function placesOf(images: readonly LabelledImage[], clips: Names): { by: string; names: Names } | undefined {
  const namedBy = (nameOf: (image: LabelledImage) => string) => new Map(images.map((image) => [image, nameOf(image)]));
  const ways = [
    { by: "scene", names: namedBy(({ scene }) => scene ?? "(no scene)") },
    { by: "clip", names: clips },
    { by: "folder", names: namedBy(({ name }) => posix.dirname(name)) },
  ];
  return ways.find(({ by, names }) => {
    const count = new Set(names.values()).size;
    // Photographs with unrelated names are each a clip of one frame.
    return count > 1 && (by !== "clip" || count <= images.length / 2);
  });
}
