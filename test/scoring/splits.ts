import type { LabelledImage, Split } from "../../src/data/dataset.js";

/** Each class is named after its id. */
export function splitOf(images: Partial<LabelledImage>[], categoryIds: (number | string)[] = [1]): Split {
  return {
    name: "val",
    source: "val.json",
    classes: categoryIds.map((id) => `class ${id}`),
    categoryIds,
    images: images.map((image, index) => ({
      id: index + 1,
      name: `${index}.png`,
      path: "",
      width: 64,
      height: 64,
      boxes: [],
      ...image,
    })),
    synthetic: true,
    notes: [],
    leftOut: [],
    caveats: [],
  };
}

export const truth = (box, label = 0, crowd = false) => ({ box, label, crowd });
