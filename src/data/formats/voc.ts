/** Pascal VOC: an XML file an image. Corners are taken as written, which is how labelling tools mean them. */
import type { Box } from "../../vision/box.js";
import { fileAnImage } from "./image-files.js";
import type { DraftBox, Format, Reading } from "./reading.js";
import { boxAround, fromCentreAndSize, fromCornerAndSize, fromCorners, turned } from "./shapes.js";
import { numbersOf, readXml, rootNameIn, statedSize, toNumber, type Tag } from "./syntax.js";

/** Where an object has several, the first kind counts: a turned box is often saved beside its unturned self. */
const SHAPES = ["robndbox", "bndbox", "polygon"];

/** CVAT keeps the angle among an object's attributes: as a tag, or as text in its export for LabelMe. */
function rotationOf(object: Tag): number {
  const attributes = object.child("attributes");
  const tagged = attributes?.all().find((attribute) => attribute.text("name") === "rotation");
  const inText = /\brotation=([-\d.]+)/.exec(attributes?.content ?? "")?.[1];
  return toNumber(tagged?.text("value") ?? inText ?? object.text("rotation")) || 0;
}

function boxOf(shape: Tag, object: Tag, reading: Reading): Box | undefined {
  const numbers = (...names: string[]) =>
    numbersOf(
      names.map((name) => shape.text(name)),
      shape.at,
      reading,
    );
  if (shape.name === "robndbox") {
    const sides = numbers("cx", "cy", "w", "h", "angle");
    return sides && turned(fromCentreAndSize(sides), (sides[4]! * 180) / Math.PI);
  }
  if (shape.name === "polygon") {
    // Either <x1>, <y1> and so on, or a <pt> a corner.
    const parts = shape.all().flatMap((part) => (part.name === "pt" ? part.all() : part));
    const along = (axis: string) => parts.filter(({ name }) => name.replace(/\d+$/, "") === axis);
    const [xs, ys] = [along("x"), along("y")];
    if (xs.length < 3) return reading.problems.error("malformed label", shape.at, "a polygon needs three points");
    const fields = xs.flatMap((x, index) => [x.content, ys[index]?.content]);
    const points = numbersOf(fields, shape.at, reading);
    return points && turned(boxAround(points), object.text("type") === "bounding_box" ? rotationOf(object) : 0);
  }
  const hasSize = !shape.child("xmin") && shape.child("w");
  const sides = hasSize ? numbers("x", "y", "w", "h") : numbers("xmin", "ymin", "xmax", "ymax");
  return sides && turned(hasSize ? fromCornerAndSize(sides) : fromCorners(sides), rotationOf(object));
}

function boxesOf(object: Tag, reading: Reading): DraftBox[] | undefined {
  const { problems } = reading;
  const shapes = SHAPES.map((kind) => object.all(kind).filter((shape) => shape.all()[0])).find(({ length }) => length);
  if (!shapes) {
    const other = object.all().find((child) => child.all()[0] && !/^(attributes|actions|parts?)$/.test(child.name));
    if (other) return problems.error("shape with no box", other.at, `<${other.name}> is not ${SHAPES.join(" or ")}`);
    // Sets that were cut from tracking sequences write a frame with no target so.
    return problems.warn("object with no box", object.at, "it is passed over");
  }
  const name = object.text("name");
  if (!name) return problems.error("label with no category", object.at, "the object has no name");
  // VOC's own scorer neither rewards nor punishes finding a difficult object.
  const crowd = /^(1|true)$/i.test(object.text("difficult") ?? "");
  return shapes.flatMap((shape) => {
    const box = boxOf(shape, object, reading);
    return box ? { at: shape.at, box, category: reading.category(name), crowd } : [];
  });
}

export const voc: Format = {
  name: "Pascal VOC",
  key: "voc",
  ending: /\.xml$/i,
  recognises: (head) => rootNameIn(head) === "annotation",
  checksSizes: true,
  read: fileAnImage(readXml, (root, at, reading) => {
    if (root.name !== "annotation") {
      return reading.problems.warn("file not read", at, `it holds <${root.name}>, and not Pascal VOC's <annotation>`);
    }
    const objects = [root, ...root.all("objects")].flatMap((holder) => holder.all("object"));
    const stranger = root.all().find((child) => child.name !== "object" && SHAPES.some((kind) => child.child(kind)));
    if (stranger) reading.problems.error("malformed label", stranger.at, `<${stranger.name}> should be <object>`);
    return {
      boxes: objects.filter((object) => object.text("deleted") !== "1").flatMap((own) => boxesOf(own, reading) ?? []),
      size: statedSize(root.child("size")?.text("width"), root.child("size")?.text("height")),
      written: `${root.text("folder") ?? ""}/${root.text("filename") ?? root.text("path") ?? ""}`,
    };
  }),
};
