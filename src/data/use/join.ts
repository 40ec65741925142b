/** Makes one split of the parts that several data sets give. */
import { dirname, sep } from "node:path";
import { sha256 } from "../../system/digest.js";
import type { Split } from "../dataset.js";
import { nameFrom } from "../names.js";

/** What keeps the sets' names apart: each one's folder, from the nearest that holds them all. */
export function prefixesOf(roots: readonly string[]): string[] {
  let common = roots[0]!;
  const holdsAll = () => roots.every((root) => (root + sep).startsWith(common + sep));
  while (!holdsAll() && dirname(common) !== common) common = dirname(common);
  return roots.map((root) => (root === common ? "" : `${nameFrom(common, root)}/`));
}

/** The parts must have the same classes. */
export function joinSplits(parts: readonly (Split & { readonly prefix: string })[]): Split {
  const [first, ...others] = parts;
  const images = parts.flatMap(({ images, prefix }) => {
    if (prefix === "") return images;
    const clips = new Map(
      [...new Set(images.map(({ clip }) => clip))].map((clip) => [clip, clip && { ...clip, name: prefix + clip.name }]),
    );
    return images.map((image) => ({
      ...image,
      name: prefix + image.name,
      ...(image.clip && { clip: clips.get(image.clip) }),
    }));
  });
  const hasOwnIds = new Set(images.map(({ id }) => String(id))).size === images.length;
  const synthetic = parts.filter((part) => part.synthetic);
  const mixed = synthetic.length < parts.length ? synthetic : [];
  const { classes, labelsDigest } = first!;
  return {
    name: [...new Set(parts.map(({ name }) => name))].join(" and "),
    source: parts.map(({ source }) => source).join(" and "),
    classes,
    categoryIds: classes.map((_, label) => parts.map((part) => part.categoryIds[label]).find((id) => id !== undefined)),
    nameless: parts.every(({ nameless }) => nameless),
    images: hasOwnIds ? images : images.map((image) => ({ ...image, id: image.name })),
    synthetic: synthetic.length === parts.length,
    notes: [
      ...new Set(parts.flatMap(({ notes }) => notes)),
      ...mixed.map(({ source }) => `${source} is SYNTHETIC data.`),
    ],
    labelsDigest: others.length === 0 ? labelsDigest : sha256(parts.map((part) => part.labelsDigest).join()),
    leftOut: [],
    caveats: [],
  };
}
