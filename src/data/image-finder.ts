/** Finds a split's image by the path that `detect` was given for it. */
import { UserError } from "../base/errors.js";
import { groupBy } from "../base/lists.js";
import { isVideo } from "../media/video.js";
import { folded } from "./names.js";

/** A path's names, from its file outwards. */
const partsOf = (path: string) =>
  folded(path)
    .split(/[\\/]/)
    .filter((part) => !["", ".", ".."].includes(part))
    .reverse();

/**
 * A source is a file of the split when one's path ends with the other's, so the folder that `detect` ran in does not
 * matter. The function gives nothing for another file, and no `index` for a video's frame that has no labels.
 */
export function imageFinder(split: { readonly source: string; readonly images: readonly { name: string }[] }) {
  const placed = split.images.map(({ name }, index) => {
    const [, video = "", frame] = /^(.*)#(\d+)$/s.exec(name) ?? [];
    return isVideo(video) ? { file: video, frame: Number(frame), index } : { file: name, frame: 0, index };
  });
  const files = [...groupBy(placed, ({ file }) => file)].map(([name, own]) => ({
    name,
    parts: partsOf(name),
    frames: new Map(own.map(({ frame, index }) => [frame, index])),
    /** The source that was taken for it. */
    source: undefined as string | undefined,
  }));
  const namesakes = groupBy(files, ({ parts }) => parts[0]);

  return (source: string, frame: number): { index?: number } | undefined => {
    const parts = partsOf(source);
    const fitting = (namesakes.get(parts[0]) ?? []).filter((file) =>
      file.parts.slice(0, parts.length).every((part, depth) => part === parts[depth]),
    );
    const depthOf = (file: (typeof files)[number]) => Math.min(file.parts.length, parts.length);
    const [file, rival] = fitting.sort((a, b) => depthOf(b) - depthOf(a) || a.parts.length - b.parts.length);
    if (!file) return undefined;
    if (rival && file.parts.length > parts.length) {
      const message = `${source} may be ${file.name} or ${rival.name} of ${split.source}`;
      throw new UserError(message, "Give `suavc detect` paths that tell them apart.");
    }
    if ((file.source ??= source) !== source)
      throw new UserError(`${file.source} and ${source} are both taken for ${file.name} of ${split.source}`);
    return { index: file.frames.get(frame) };
  };
}
