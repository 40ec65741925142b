/** Picks the worst misses and false alarms, and cuts them out of their images. */
import sharp from "sharp";
import { groupBy } from "../base/lists.js";
import type { LabelledImage } from "../data/dataset.js";
import { readLabelledFrame } from "../data/labelled-frame.js";
import { isFalseAlarm, isMiss, type Guess, type Located, type Target, type Verdicts } from "../scoring/verdicts.js";
import { areaOf, centreOf, iouOf, sizeOf, type Box } from "../vision/box.js";
import type { Model } from "../vision/model.js";
import { scaleFrame, toBytes } from "../vision/scaling.js";
import type { Crop } from "./findings.js";

const SHOWN = 12;
/** Neighbouring frames fail alike, and one clip must not fill the page. */
const MOST_FROM_A_CLIP = 2;
/** A crop is this many times as wide as its box, and within these sides, in pixels. A larger one is scaled down. */
const [CONTEXT, LEAST_SIDE, MOST_SIDE] = [3, 32, 128];

export type Viewer = Pick<Model, "classes" | "channels" | "scaling">;

interface Mistake {
  readonly at: Located;
  readonly reason: string;
  /** Drawn with the reported detections, though it may be below the threshold. */
  readonly nearest?: Guess;
}

/** Rounded down, so that an IoU that fell short of one half never reads as 0.50. */
const hundredths = (value: number) => (Math.floor(100 * value + 1e-5) / 100).toFixed(2);

/** `ranked` is worst first. */
function varied<T extends Located>(ranked: readonly T[], clips: ReadonlyMap<LabelledImage, string>): T[] {
  const ofClips = [...groupBy(ranked, ({ image }) => clips.get(image)).values()];
  const leading = new Set(ofClips.flatMap((own) => own.slice(0, MOST_FROM_A_CLIP)));
  const chosen = new Set(
    [...ranked.filter((item) => leading.has(item)), ...ranked.filter((item) => !leading.has(item))].slice(0, SHOWN),
  );
  return ranked.filter((item) => chosen.has(item));
}

function explainMiss(at: Target, reported: readonly Guess[], { classes }: Viewer): Mistake {
  if (at.foundBy) return { at, reason: `scored only ${hundredths(at.foundBy.score)}`, nearest: at.foundBy };
  const [near] = reported.map((guess) => ({ guess, iou: iouOf(at.box, guess.box) })).sort((a, b) => b.iou - a.iou);
  if (!near?.iou) return { at, reason: "not seen" };
  if (near.guess.label !== at.label) return { at, reason: `taken for ${classes[near.guess.label]}` };
  return { at, reason: near.iou < 0.5 ? `box off, IoU ${hundredths(near.iou)}` : "merged with a neighbour" };
}

function explainFalseAlarm(at: Guess, { classes }: Viewer): Mistake {
  const { score, bestIou } = at;
  const other = at.image.boxes.find(
    ({ box, label, crowd }) => !crowd && label !== at.label && iouOf(box, at.box) >= 0.5,
  );
  const near = bestIou === 0 ? "no target" : `IoU ${hundredths(bestIou)}`;
  const why = bestIou >= 0.5 ? "found twice" : other ? `labelled ${classes[other.label]}` : near;
  return { at, reason: `score ${hundredths(score)}, ${why}` };
}

/** A square about the box, moved inside the image where it fits. */
function windowAround({ box, image }: Located): Box {
  const [[x, y], { width, height }] = [centreOf(box), sizeOf(box)];
  const side = Math.ceil(Math.max(LEAST_SIDE, CONTEXT * Math.max(width, height)));
  const span = (centre: number, limit: number) => {
    const start = Math.max(0, Math.min(limit - side, Math.round(centre - side / 2)));
    return [start, Math.min(limit, start + side)] as const;
  };
  const [[left, right], [top, bottom]] = [span(x, image.width), span(y, image.height)];
  return [left, top, right, bottom];
}

/** Each image is decoded once, and shown in the levels that the network was given. */
async function cutOut(mistakes: readonly Mistake[], reported: ReadonlyMap<LabelledImage, Guess[]>, viewer: Viewer) {
  const crops = new Map<Mistake, Crop>();
  for (const [image, own] of groupBy(mistakes, ({ at }) => at.image)) {
    const frame = scaleFrame(await readLabelledFrame(image, viewer.channels), viewer.scaling);
    const pixels = sharp(toBytes(frame), {
      raw: { width: frame.width, height: frame.height, channels: frame.channels },
    });
    for (const mistake of own) {
      const { at, reason, nearest } = mistake;
      const window = windowAround(at);
      const png = await pixels
        .clone()
        .extract({ left: window[0], top: window[1], ...sizeOf(window) })
        .resize(MOST_SIDE, MOST_SIDE, { fit: "inside", withoutEnlargement: true })
        .png()
        .toBuffer();
      const inView = (items: readonly { box: Box }[]) =>
        items.map(({ box }) => box).filter((box) => iouOf(box, window) > 0);
      crops.set(mistake, {
        image: image.name,
        className: viewer.classes[at.label]!,
        reason,
        box: at.box,
        window,
        png: png.toString("base64"),
        targets: inView(image.boxes.filter(({ crowd }) => !crowd)),
        detections: inView([...(reported.get(image) ?? []), ...(nearest ? [nearest] : [])]),
      });
    }
  }
  return crops;
}

/**
 * A box that is merely off is both a miss and a false alarm, and the mildest of each. Before those come the
 * faintest misses, the larger in a tie, and the surest false alarms.
 */
export async function worstMistakes(
  { targets, guesses }: Verdicts,
  clips: ReadonlyMap<LabelledImage, string>,
  viewer: Viewer,
): Promise<{ misses: Crop[]; falseAlarms: Crop[] }> {
  const reported = groupBy(
    guesses.filter(({ isReported }) => isReported),
    ({ image }) => image,
  );
  const scoreOf = ({ foundBy }: Target) => foundBy?.score ?? 0;
  const covered = ({ image, box, label }: Target) =>
    Math.max(0, ...(reported.get(image) ?? []).map((guess) => (guess.label === label ? iouOf(box, guess.box) : 0)));
  const missed = targets
    .filter(isMiss)
    .sort((a, b) => covered(a) - covered(b) || scoreOf(a) - scoreOf(b) || areaOf(b.box) - areaOf(a.box));
  const alarms = guesses.filter(isFalseAlarm).sort((a, b) => Math.sign(a.bestIou) - Math.sign(b.bestIou));
  const misses = varied(missed, clips).map((target) => explainMiss(target, reported.get(target.image) ?? [], viewer));
  const falseAlarms = varied(alarms, clips).map((guess) => explainFalseAlarm(guess, viewer));
  const crops = await cutOut([...misses, ...falseAlarms], reported, viewer);
  return { misses: misses.map((each) => crops.get(each)!), falseAlarms: falseAlarms.map((each) => crops.get(each)!) };
}
