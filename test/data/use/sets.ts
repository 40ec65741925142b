import { numbered } from "../formats/samples.js";
import { folderWith } from "../support.js";

export const framesOf = (clips: string[], length = 6) =>
  clips.flatMap((clip) => numbered(length, (frame) => `${clip}${frame}.jpg`));
export const namesOf = (split) => split.images.map(({ name }) => name);
export const leftOutOf = ({ leftOut }) => Object.fromEntries(leftOut.map(({ reason, images }) => [reason, images]));

/**
 * A COCO file and its pictures. COCO's sizes are believed, so a picture's bytes are just its name.
 * `classOf` gives the class of each one's box, or nothing for empty sky.
 */
export function coco(
  file: string,
  names: string[],
  classOf = (name: string): string | undefined => (name.includes("sky") ? undefined : "drone"),
) {
  const classes = [...new Set(names.flatMap((name) => classOf(name) ?? []))];
  const images = names.map((file_name, id) => ({ id, file_name, width: 40, height: 30 }));
  const annotations = names.flatMap((name, image_id) =>
    classOf(name) === undefined ? [] : { image_id, category_id: classes.indexOf(classOf(name)), bbox: [2, 1, 5, 5] },
  );
  const categories = (classes.length > 0 ? classes : ["drone"]).map((name, id) => ({ id, name }));
  return { ...Object.fromEntries(names.map((name) => [name, name])), [file]: { categories, images, annotations } };
}

export const unsplit = (names: string[], classOf?) => folderWith(coco("all.json", names, classOf));
