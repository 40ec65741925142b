/** The labelled boxes of a training batch, and how candidates get their targets from them. */
import { counted } from "../../../base/lists.js";
import {
  matchByIou,
  matchFields,
  matchNearest,
  sample,
  truthInputs,
  type Matches,
} from "../../../graph/boxes/match.js";
import { matchInside } from "../../../graph/boxes/match-inside.js";
import { dim } from "../../../graph/ir/index.js";
import type { Matcher } from "../detector.js";
import type { Site } from "../run.js";
import { bool, checked, fraction, kindOf, listOf, numberWhere, optional, positive, samples, whole } from "../types.js";
import { type BoxSet, type Value, type ValueOf } from "../values.js";
import { builtin, type Builtins } from "./define.js";

const truth = kindOf(["truth"], "`truth`");
const rowCount = whole(1, 1_000_000);
const candidates = checked("boxes", "anchors or proposals, or boxes decoded from them", (value) =>
  value.set.origin ? undefined : value,
);

const anchorGrid = checked("boxes", "the boxes of `anchor_grid` themselves", ({ tensor, set }) =>
  set.levels && tensor.op === "constant" ? { tensor, set, levels: set.levels } : undefined,
);

function samplesOf(matches: Matches, verb: string, origin: BoxSet["origin"]): Value {
  const description = `${dim(matches.valid, 1)} ${verb} rows`;
  return { kind: "samples", matches, set: { description, valid: matches.valid, origin } };
}

function matched(matches: Matches, rule: Matcher["rule"], { tensor, set }: ValueOf<"boxes">, site: Site): Value {
  // Decoded boxes share their anchors' set, but only the grid itself is a constant.
  if (set.levels && tensor.op === "constant") site.run.matchers.push({ rule, levels: set.levels });
  return samplesOf(matches, "matched", { set });
}

function closest(kind: "nearest" | "fields", matchBy: typeof matchNearest, doc: string) {
  return builtin(doc, { candidates, truth, count: rowCount }, ({ candidates, truth: { truth }, count }, site) =>
    matched(matchBy(candidates.tensor, truth, count, candidates.set.valid), { kind, count }, candidates, site),
  );
}

export const matching: Builtins = {
  truth: {
    doc: "The labelled boxes of the training batch.",
    value(_, site) {
      const { batch, training } = site.run.root;
      if (!training) throw site.error("training-only", "`truth`");
      return { kind: "truth", truth: truthInputs(batch, training.truthCapacity) };
    },
  },

  match: builtin(
    "A candidate is positive from the IoU `positive` up, and negative below `negative`. With `keep_best`, each box also " +
      "takes its best candidates: of all levels, or only of the one numbered `best_on`, from 0.",
    {
      candidates,
      truth,
      positive: numberWhere("a number above 0, up to 1", (iou) => iou > 0 && iou <= 1),
      negative: fraction,
      keep_best: optional(bool, true),
      best_on: optional(whole(0, 1000)),
    },
    ({ candidates, truth: { truth }, positive, negative, keep_best: keepBest, best_on: bestOn }, site) => {
      const { levels = [], valid } = candidates.set;
      if (negative > positive) {
        throw site.error("out-of-range", "`negative`", `at most \`positive\`, ${positive}`, String(negative));
      }
      if (bestOn !== undefined && bestOn >= levels.length) {
        const expected = `the number, from 0, of one of the candidates' ${counted(levels.length, "level")}`;
        throw site.error("out-of-range", "`best_on`", expected, String(bestOn));
      }
      const rule = { kind: "iou", positive, negative, keepBest, bestOn } as const;
      return matched(matchByIou(candidates.tensor, truth, rule, valid, levels), rule, candidates, site);
    },
  ),

  match_nearest: closest(
    "nearest",
    matchNearest,
    "Each box takes the `count` candidates nearest to its centre, and any that tie. The rest are negative.",
  ),

  match_fields: closest(
    "fields",
    matchFields,
    "Receptive-field matching (Xu et al., 2022). Each box takes the `count` candidates that are most like it in place " +
      "and size, both taken as Gaussians, and any that tie. So a box of any size finds its level. The rest are negative.",
  ),

  match_inside: builtin(
    "An anchor learns the smallest box that holds its centre, within `radius` strides of the box's own. The rest are " +
      "negative. `limits` share boxes among the levels, by the distance in pixels to the box's farthest side: with " +
      "[64, 128], up to 64, up to 128, and above. Without them, every level takes every box.",
    { anchors: anchorGrid, truth, radius: optional(positive, 1.5), limits: optional(listOf(positive), []) },
    ({ anchors: { tensor, set, levels }, truth: { truth }, radius, limits }, site) => {
      if (limits.length > 0 && limits.length !== levels.length - 1) {
        const expected = `${counted(levels.length - 1, "number")}, one between each two of ${counted(levels.length, "level")}`;
        throw site.error("out-of-range", "`limits`", expected, counted(limits.length, "number"));
      }
      if (limits.some((limit, index) => limit <= (limits[index - 1] ?? 0))) {
        throw site.error("out-of-range", "`limits`", "in rising order", limits.join(", "));
      }
      const rule = { kind: "inside", radius, limits } as const;
      site.run.matchers.push({ rule, levels });
      return samplesOf(matchInside(tensor, levels, truth, rule), "matched", { set });
    },
  ),

  sample: builtin(
    "Draws `count` rows an image at random: up to `max_positive` positives (half, by default), then negatives.",
    { matches: samples, count: rowCount, max_positive: optional(rowCount) },
    ({ matches: { matches, set }, count, max_positive: most = Math.ceil(count / 2) }, site) => {
      if (most > count) throw site.error("out-of-range", "`max_positive`", `at most \`count\`, ${count}`, String(most));
      const drawn = sample(matches, count, most, `sample_${site.run.samplers++}`);
      return samplesOf(drawn.matches, "sampled", { set, indices: drawn.indices });
    },
  ),
};
