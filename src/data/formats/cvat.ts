/** CVAT's XML 1.1, for images or for video, of a job, a task or a project. */
import { dirname, join } from "node:path";
import { groupBy } from "../../base/lists.js";
import { isImage } from "../../media/images.js";
import { isVideo } from "../../media/video.js";
import type { Box } from "../../vision/box.js";
import { seriesOf, splitCalled, stemOf } from "../names.js";
import type { Place } from "../problems.js";
import { findFootage, hasFrame, onlyFootageBeside, openFootage } from "./footage.js";
import type { DraftBox, Entry, Format, Reading } from "./reading.js";
import { aroundEllipse, boxAround, fromCornerAndSize, fromCorners, turned } from "./shapes.js";
import { numbersOf, readXml, rootNameIn, statedSize, toNumber, type Tag } from "./syntax.js";
import { followTrack } from "./tracks.js";

const SHAPES = new Map<string, [attributes: string[], toBox: (numbers: number[], degrees: number) => Box]>([
  ["box", [["xtl", "ytl", "xbr", "ybr"], (corners, degrees) => turned(fromCorners(corners), degrees)]],
  ["ellipse", [["cx", "cy", "rx", "ry"], aroundEllipse]],
  ["mask", [["left", "top", "width", "height"], fromCornerAndSize]],
  ["polygon", [["points"], boxAround]],
]);

function boxOfShape(shape: Tag, reading: Reading): Box | undefined {
  const [{ name, at }, { problems }] = [shape, reading];
  const [attributes, toBox] = SHAPES.get(name) ?? [];
  if (!toBox) return problems.error("shape with no box", at, `<${name}> has no area that a box could cover`);
  const fields = attributes!.map((key) => shape.attribute(key));
  const numbers = numbersOf(name === "polygon" ? (fields[0] ?? "").split(/[,;]/) : fields, at, reading);
  if (numbers && name === "polygon" && (numbers.length < 6 || numbers.length % 2 === 1)) {
    return problems.error("malformed label", at, "a polygon needs at least three points");
  }
  return numbers && toBox(numbers, toNumber(shape.attribute("rotation")) || 0);
}

/** A task takes frames `start`, `start + step` and so on, up to `stop`. */
interface Task {
  readonly at: Place;
  readonly id?: string;
  /** The video that was uploaded. */
  readonly source?: string;
  /** What its video may be called. */
  readonly names: readonly string[];
  readonly subset: string;
  readonly isClip: boolean;
  readonly start: number;
  readonly step: number;
  readonly stop: number;
  /** A project numbers frames on from one task to the next of the same subset. */
  readonly offset: number;
  readonly size?: Entry["size"];
}

/** Each frame of a task that has a picture, by its number in the task. */
type Pictures = Map<number, Pick<Entry, "file" | "clip" | "frame">>;

function tasksOf(root: Tag): Task[] {
  const meta = root.child("meta");
  const tags = meta?.child("project")?.child("tasks")?.all("task") ?? [
    meta?.child("task") ?? meta?.child("job") ?? root,
  ];
  const offsets = new Map<string, number>();
  return tags.map((tag) => {
    const whole = (text: string | undefined) => (/^\d{1,9}$/.test(text ?? "") ? Number(text) : undefined);
    const [start, count] = [whole(tag.text("start_frame")) ?? 0, whole(tag.text("size"))];
    const step = whole(/step\s*=\s*(\d+)/.exec(tag.text("frame_filter") ?? "")?.[1]) || 1;
    const stop = whole(tag.text("stop_frame")) ?? (count ? start + step * (count - 1) : Infinity);
    const subset = tag.text("subset") ?? "default";
    const offset = offsets.get(subset) ?? 0;
    offsets.set(subset, offset + start + step * (count ?? 0));
    const original = tag.child("original_size") ?? meta?.child("original_size");
    const source = tag.text("source") ?? meta?.text("source");
    const names = [source, tag.text("name")].flatMap((name) => name ?? []);
    const size = statedSize(original?.text("width"), original?.text("height"));
    const isClip = tag.text("mode") === "interpolation";
    return { at: tag.at, id: tag.text("id"), source, names, subset, isClip, start, step, stop, offset, size };
  });
}

const takes = ({ start, step, stop }: Task, frame: number) =>
  frame >= start && frame <= stop && (frame - start) % step === 0;

/** Returns a function that names a task's clip. Jobs share their source's, but two that start alike are two videos. */
function clipNamer() {
  const counts = new Map<string, number>();
  return ({ source, start }: Task): string | undefined => {
    const count = (counts.get(`${start} ${source}`) ?? 0) + 1;
    counts.set(`${start} ${source}`, count);
    return source && count > 1 ? `${source} (${count})` : source;
  };
}

/** Neighbouring jobs may share some frames. Those count once, unless the jobs' boxes differ. */
function withoutOverlap(entries: readonly Entry[]): Entry[] {
  const boxesIn = ({ boxes }: Entry) =>
    boxes
      .map(({ box, category }) => `${category.id} ${box.join()}`)
      .sort()
      .join();
  return [...groupBy(entries, ({ split, frame, file }) => `${split} ${frame} ${file}`).values()].flatMap((copies) => {
    const labelled = copies.filter(({ boxes }) => boxes.length > 0);
    return new Set(labelled.map(boxesIn)).size > 1 ? labelled : (labelled[0] ?? copies[0]!);
  });
}

class CvatFile {
  constructor(
    private readonly at: Place,
    private readonly nameClip: ReturnType<typeof clipNamer>,
    private readonly reading: Reading,
  ) {}

  private splitOf(subset: string): string | undefined {
    return splitCalled(subset) ?? this.at.split;
  }

  private imageFolders(subset: string): string[] {
    const bases = [dirname(this.at.file), this.reading.root];
    const places = [join("images", subset), join("images", stemOf(this.at.file)), "images", stemOf(this.at.file), ""];
    return [...new Set(bases.flatMap((base) => places.map((place) => join(base, place))))];
  }

  private clipOf({ id, names }: Task): string {
    return `${this.reading.nameOf(this.at.file)} ${names[0] ?? `task ${id ?? 1}`}`;
  }

  private boxOf(shape: Tag, label: string | undefined): DraftBox | undefined {
    if (!label?.trim()) return this.reading.problems.error("malformed label", shape.at, "it has no label");
    const box = boxOfShape(shape, this.reading);
    return box && { at: shape.at, box, category: this.reading.category(label) };
  }

  /** The frames that CVAT exported, or else those of the task's video. */
  private async picturesOf(task: Task, offset: number, isOnlyTask: boolean): Promise<Pictures | undefined> {
    const { reading, at } = this;
    const listings = this.imageFolders(task.subset).map((folder) => reading.folders.entriesOf(folder).filter(isImage));
    const clip = this.nameClip(task) ?? this.clipOf(task);
    const exported = listings
      .map((files) => files.filter((file) => /^frame_\d+$/i.test(stemOf(file))))
      .find(({ length }) => length);
    const numbered = exported?.map((file) => ({ file, clip, frame: seriesOf(file).number! - offset })) ?? [];
    const own = numbered.filter(({ frame }) => takes(task, frame));
    if (own.length > 0) return new Map(own.map((picture) => [picture.frame, picture]));

    const names = [...task.names, ...(isOnlyTask ? [stemOf(at.file)] : [])];
    const found = names.map((name) => findFootage(at.file, name, reading)).find(Boolean);
    const beside = isOnlyTask ? onlyFootageBeside(at.file, reading) : undefined;
    const path = found ?? (beside && isVideo(beside) ? beside : undefined);
    // Tracks over a task of images count them in order.
    const stills = listings.find(({ length }) => length === Math.floor((task.stop - task.start) / task.step) + 1);
    if (!path && stills && isOnlyTask) {
      return new Map(stills.map((file, index) => [task.start + index * task.step, { file, clip, frame: index }]));
    }
    const footage = await openFootage(path, names[0] ?? "", task.at, reading);
    const last = task.stop - ((task.stop - task.start) % task.step);
    if (!footage || (Number.isFinite(last) && !hasFrame(footage, last, task.at, reading))) return undefined;
    const frames = [...footage.frames].map(([frame, file]) => ({ file, frame, clip: footage.name }));
    return new Map(frames.filter(({ frame }) => takes(task, frame)).map((picture) => [picture.frame, picture]));
  }

  /** Each frame's labels. As in CVAT, a track goes on until it is `outside`, or else to the task's end. */
  private labelsOf(tracks: readonly Tag[], task: Task, offset: number, pictures: Pictures) {
    const { problems } = this.reading;
    const last = [...pictures.keys()].reduce((a, b) => Math.max(a, b), 0);
    const labels = tracks.flatMap((track) => {
      const shapes = track.all().flatMap((shape) => {
        const [written] =
          (shape.name !== "attribute" && numbersOf([shape.attribute("frame")], shape.at, this.reading)) || [];
        if (written === undefined) return [];
        const [frame, outside] = [written - offset, /^(1|true)$/i.test(shape.attribute("outside") ?? "")];
        if (!outside && !pictures.has(frame)) {
          const range = `${task.start + offset} to ${task.stop + offset} in steps of ${task.step}`;
          const cause = takes(task, frame) ? "has no picture" : `is not among the task's, ${range}`;
          return problems.error("label with no image", shape.at, `frame ${written} ${cause}`) ?? [];
        }
        const label = this.boxOf(shape, track.attribute("label"));
        return label ? { frame, label, isSeen: !outside, goesOn: !outside } : [];
      });
      return followTrack(shapes, last, task.step);
    });
    return groupBy(labels, ({ frame }) => frame);
  }

  private async readTracks(tracks: readonly Tag[], task: Task, isOnlyTask: boolean): Promise<Entry[]> {
    // Files that were merged by other tools number each task's frames from its own start.
    const frames = tracks.flatMap((track) => track.all().map((shape) => toNumber(shape.attribute("frame"))));
    const offset = frames.some((frame) => frame < task.offset) ? 0 : task.offset;
    const pictures = await this.picturesOf(task, offset, isOnlyTask);
    if (!pictures) return [];
    const labels = this.labelsOf(tracks, task, offset, pictures);
    const shared = { at: task.at, size: task.size, split: this.splitOf(task.subset) };
    return [...pictures].map(([frame, picture]) => {
      const boxes = labels.get(frame)?.flatMap((label) => label.boxes) ?? [];
      return { ...shared, ...picture, boxes };
    });
  }

  private async readImages(images: readonly Tag[], task: Task, isOnlyTask: boolean): Promise<Entry[]> {
    const { folders, problems } = this.reading;
    const subsetOf = (image: Tag) => image.attribute("subset") ?? task.subset;
    const places = new Map([...new Set(images.map(subsetOf))].map((subset) => [subset, this.imageFolders(subset)]));
    const frames = task.isClip ? await this.picturesOf(task, task.offset, isOnlyTask) : undefined;
    if (task.isClip && !frames) return [];
    return images.flatMap((image): Entry[] => {
      const [name, split] = [image.attribute("name") ?? "", this.splitOf(subsetOf(image))];
      const at = { ...image.at, split };
      const file = frames ? undefined : folders.locate(places.get(subsetOf(image))!, name);
      const still = file && { file, clip: isOnlyTask ? undefined : this.clipOf(task) };
      const picture =
        still || frames?.get((seriesOf(`${name}.png`).number ?? toNumber(image.attribute("id"))) - task.offset);
      if (!picture) return problems.error("missing image file", at, `there is no ${name}`) ?? [];
      const shapes = image.all().filter((shape) => shape.name !== "tag");
      const boxes = shapes.flatMap((shape) => this.boxOf(shape, shape.attribute("label")) ?? []);
      const size = statedSize(image.attribute("width"), image.attribute("height"));
      return [{ at, ...picture, size, split, boxes }];
    });
  }

  async read(root: Tag): Promise<Entry[]> {
    const tasks = tasksOf(root);
    const holders = root.child("meta")?.all() ?? [];
    for (const label of holders.flatMap((holder) => holder.child("labels")?.all("label") ?? [])) {
      if (label.text("name") && label.text("type") !== "tag") this.reading.category(label.text("name"));
    }

    const isOnlyTask = tasks.length === 1;
    const byId = new Map(tasks.map((task) => [task.id, task]));
    const taskOf = (tag: Tag) => (isOnlyTask ? tasks[0] : byId.get(tag.attribute("task_id")));
    const [images, tracks] = [groupBy(root.all("image"), taskOf), groupBy(root.all("track"), taskOf)];
    for (const { at } of [images, tracks].flatMap((tags) => tags.get(undefined) ?? [])) {
      this.reading.problems.error("malformed label", at, "its task_id is not among the project's tasks");
    }
    let entries: Entry[] = [];
    for (const task of tasks) {
      if (images.has(task) && tracks.has(task)) {
        this.reading.problems.error("malformed label", task.at, "the task has both images and tracks");
      }
      const own = images.has(task)
        ? this.readImages(images.get(task)!, task, isOnlyTask)
        : this.readTracks(tracks.get(task) ?? [], task, isOnlyTask);
      entries = entries.concat(await own);
    }
    return entries;
  }
}

export const cvat: Format = {
  name: "CVAT",
  key: "cvat",
  ending: /\.xml$/i,
  recognises: (head) => rootNameIn(head) === "annotations",
  async read(files, reading) {
    const nameClip = clipNamer();
    const entries: Entry[][] = [];
    for (const file of files) {
      const at = { file, split: reading.placeOf(file).split ?? reading.splitNamedBy(file) };
      const root = await readXml(at, reading);
      if (root?.name === "annotations") entries.push(await new CvatFile(at, nameClip, reading).read(root));
      else if (root)
        reading.problems.warn("file not read", at, `it holds <${root.name}>, and not CVAT's <annotations>`);
    }
    return reading.draftOf(withoutOverlap(entries.flat()), files.length === 1 ? files[0] : undefined);
  },
};
