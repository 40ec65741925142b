/** LabelMe, and the tools built on it: a JSON file an image, whose shapes are points in pixels. */
import { z } from "zod";
import type { Box } from "../../vision/box.js";
import { fileAnImage } from "./image-files.js";
import type { DraftBox, Format } from "./reading.js";
import { aroundEllipse, boxAround } from "./shapes.js";
import { anyCase, checked, jsonFlag, jsonName, jsonNumber, jsonSide, readJson } from "./syntax.js";

const labelMeFile = anyCase({
  shapes: z.array(z.unknown()).optional(),
  imagePath: z.string().optional().catch(undefined),
  imageWidth: jsonSide,
  imageHeight: jsonSide,
});
const labelMeShape = anyCase({
  label: jsonName.pipe(z.string().min(1, "it is blank")),
  points: z.array(z.tuple([jsonNumber, jsonNumber], "expected [x, y]")).min(1, "expected a point"),
  shape_type: z.string().trim().toLowerCase().nullish(),
  difficult: jsonFlag.nullish(),
});

/** A rectangle is two corners in the order they were drawn, or all four; a circle, its centre and a point on it. */
function boxOf(kind: string, points: readonly [number, number][]): Box | undefined {
  const [[x, y], [rimX, rimY] = [x, y]] = points as [[number, number], [number, number]?];
  const radius = Math.hypot(rimX - x, rimY - y);
  if (kind === "circle") return aroundEllipse([x, y, radius, radius], 0);
  return /^(rectangle|oriented_rectangle|rotation|quadrilateral|polygon|mask)$/.test(kind)
    ? boxAround(points.flat())
    : undefined;
}

export const labelMe: Format = {
  name: "LabelMe",
  key: "labelme",
  ending: /\.json$/i,
  recognises: (head) => /^\s*\{/.test(head) && /"shapes"\s*:\s*\[|"imageData"\s*:/i.test(head),
  checksSizes: true,
  read: fileAnImage(readJson, (json, file, reading) => {
    const { problems } = reading;
    const labels = checked(labelMeFile, Array.isArray(json) ? {} : json, file, reading);
    if (!labels) return undefined;
    const { shapes, imagePath, imageWidth: width, imageHeight: height } = labels;
    if (!shapes) return problems.warn("file not read", file, "it has no shapes, as LabelMe's labels do");
    const boxes = shapes.flatMap((value, index): DraftBox | [] => {
      const at = { ...file, entry: `shapes[${index}]` };
      const shape = checked(labelMeShape, value, at, reading);
      if (!shape) return [];
      const box = boxOf(shape.shape_type ?? "polygon", shape.points);
      if (box) return { at, box, category: reading.category(shape.label), crowd: shape.difficult ?? false };
      return problems.error("shape with no box", at, `a ${shape.shape_type} has no area that a box could cover`) ?? [];
    });
    return { boxes, size: width && height ? { width, height } : undefined, written: imagePath };
  }),
};
