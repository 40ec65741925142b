/** From maps to boxes: anchors, their rows, box arithmetic and the final selection. */
import { counted } from "../../../base/lists.js";
import * as geometry from "../../../graph/boxes/geometry.js";
import * as ir from "../../../graph/ir/index.js";
import { LIMITS } from "../../syntax/limits.js";
import { fieldOf } from "../access.js";
import { asReal, requireSameSet } from "../broadcast.js";
import { Lazy, type Site } from "../run.js";
import {
  boxes,
  checked,
  fraction,
  kindOf,
  listOf,
  located,
  map,
  numberWhere,
  optional,
  rows,
  stridedMap,
  whole,
  type Type,
} from "../types.js";
import { formatGrid, gridOf, widthOf, type BoxSet, type Operand, type Value, type ValueOf } from "../values.js";
import { builtin, type Builtins } from "./define.js";

const anchorShape = checked("size", `a size with sides from 0.01 to ${LIMITS.side}`, ({ value }) =>
  [value.width, value.height].every((side) => side >= 0.01 && side <= LIMITS.side) ? value : undefined,
);

const gridded = checked("boxes", "boxes from `anchor_grid`", ({ set }) => set.levels && { set, levels: set.levels });

function rowsOf(maps: readonly ValueOf<"map">[], set: BoxSet, site: Site): Value {
  const parts = maps.map((x, index) => {
    const { grid, shapes } = set.levels?.[index] as geometry.AnchorLevel;
    if (formatGrid(gridOf(x)) !== formatGrid(grid)) {
      throw site.error(
        "anchor-mismatch",
        `map ${index} is ${formatGrid(gridOf(x))}, but its anchors are ${formatGrid(grid)}`,
      );
    }
    if (widthOf(x) % shapes.length !== 0) {
      const message = `map ${index} has ${counted(widthOf(x), "channel")}, which ${shapes.length} anchors a cell cannot share`;
      throw site.error("channel-mismatch", message);
    }
    return geometry.mapToRows(asReal(x.tensor), shapes.length);
  });
  const columns = parts.map((part) => ir.dim(part, 2));
  if (new Set(columns).size > 1) {
    throw site.error(
      "channel-mismatch",
      `the levels give different numbers of values an anchor: ${columns.join(", ")}`,
    );
  }
  return { kind: "rows", tensor: ir.concat(parts, 1), set };
}

function boxPair(doc: string, second: string, compute: (a: ir.Tensor, b: ir.Tensor) => ir.Tensor) {
  return builtin(doc, { boxes: located(boxes), [second]: located(boxes) }, (args, site) => {
    const [a, b] = [args.boxes, args[second] as typeof args.boxes];
    requireSameSet(a, b, site);
    return { kind: "rows", tensor: compute(a.value.tensor, b.value.tensor), set: a.value.set };
  });
}

function boxesFrom(doc: string, first: string, compute: (values: ir.Tensor, references: ir.Tensor) => ir.Tensor) {
  return builtin(doc, { [first]: located(rows), references: located(boxes) }, (args, site) => {
    const [values, references] = [args[first] as Operand & { value: ValueOf<"rows"> }, args.references];
    requireSameSet(values, references, site);
    if (widthOf(values.value) !== 4) {
      const message = `a box needs 4 ${first}, but these rows have ${widthOf(values.value)}`;
      throw values.site.error("channel-mismatch", message, "give the head 4 channels for each anchor of a cell");
    }
    return { ...references.value, tensor: compute(asReal(values.value.tensor), references.value.tensor) };
  });
}

/** Whether a layer's result reaches here with nothing but rearrangement on the way. */
function isRawLayerOutput(scores: ir.Tensor): boolean {
  let node = scores;
  while (node.op === "reshape" || node.op === "transpose" || node.op === "concat") node = node.inputs[0];
  if (node.op === "add" && node.inputs[0].op === "matmul") return true;
  return node.op === "conv" || node.op === "bias_add" || node.op === "matmul";
}

/** What `auto` is until training has chosen. */
const UNCHOSEN_THRESHOLD = 0.3;

const score = numberWhere("a number from 0 to 1, or `auto`", (value) => value >= 0 && value <= 1);
const fractionOrAuto: Type<number | "auto"> = {
  read: (operand, what) => (operand.value.kind === "auto" ? "auto" : score.read(operand, what)),
};

export const anchors: Builtins = {
  anchor_grid: builtin(
    "Anchors centred on every cell: one list of shapes for each map.",
    { shapes: listOf(listOf(anchorShape, 1), 1), over: listOf(stridedMap, 1) },
    ({ shapes, over }, site) => {
      if (shapes.length !== over.length) {
        const expected = `one list of sizes for each of the ${counted(over.length, "map")}`;
        throw site.error("out-of-range", "`shapes`", expected, counted(shapes.length, "list"));
      }
      const levels = over.map((x, index) => ({ grid: gridOf(x), stride: x.stride, shapes: shapes[index] ?? [] }));
      const count = geometry.anchorCount(levels);
      site.run.spend("anchors", count, site);
      const tensor = geometry.anchorGrid(levels);
      site.run.grids.push({ site, tensor, levels, maps: over.map((x) => x.tensor) });
      return { kind: "boxes", tensor, set: { description: counted(count, "anchor"), levels } };
    },
  ),

  per_anchor: builtin(
    "One row an anchor, from a map for each level. A cell's channels go anchor by anchor. Records of maps give a record of rows.",
    { maps: listOf(kindOf(["map", "record"]), 1), anchors: gridded },
    ({ maps, anchors: { set, levels } }, site) => {
      if (maps.length !== levels.length) {
        const message = `the anchors have ${counted(levels.length, "level")}, but the list has ${counted(maps.length, "item")}`;
        throw site.error("anchor-mismatch", message);
      }
      const gather = (pick: (level: Value) => Value, what: string) =>
        rowsOf(
          maps.map((level) => map.read({ value: pick(level), site }, what)),
          set,
          site,
        );
      const [first] = maps;
      if (first?.kind !== "record") return gather((level) => level, "each level");
      const field = (text: string) => (level: Value) =>
        fieldOf(kindOf(["record"]).read({ value: level, site }, "each level"), { text, span: site.span }, site);
      site.run.spend("steps", first.fields.size * maps.length, site);
      const names = [...first.fields.keys()];
      return {
        kind: "record",
        fields: new Map(names.map((name) => [name, new Lazy(() => gather(field(name), `\`${name}\``))])),
      };
    },
  ),

  encode: boxPair(
    "Each box as four columns: its centre's shift in reference widths and heights, then the log of each side's growth.",
    "references",
    geometry.encode,
  ),
  decode: boxesFrom("Boxes from four columns of deltas: the inverse of `encode`.", "deltas", geometry.decode),

  distances: boxPair(
    "Each box as four columns: from its reference's centre to its left, top, right and bottom, in reference widths " +
      "and heights. One is negative when that centre lies outside the box.",
    "references",
    geometry.distances,
  ),
  from_distances: boxesFrom("Boxes from four columns: the inverse of `distances`.", "sides", geometry.fromDistances),

  iou: boxPair("Each box's IoU with the same row of `others`.", "others", geometry.iou),
  giou: boxPair("Each box's generalised IoU with the same row of `others`.", "others", geometry.generalizedIou),

  auto: {
    doc: `As \`min_score\`: training chooses each class's threshold, and the alarm rule, on val. With no val it is ${UNCHOSEN_THRESHOLD}.`,
    value: () => ({ kind: "auto", value: null }),
  },

  detect: builtin(
    "The `keep` best boxes after NMS among the `candidates` best. `scores` has a column for each class, from 0 to 1. " +
      "Classes do not suppress each other. `min_score` is the default threshold of what is reported: a number, or `auto`.",
    {
      boxes: located(boxes),
      scores: located(rows),
      min_score: optional(fractionOrAuto, 0.25),
      nms_iou: optional(fraction, 0.5),
      keep: optional(whole(1, 10_000), 100),
      candidates: optional(whole(1, 100_000), 1000),
    },
    ({ boxes, scores, min_score: minScore, nms_iou: nmsIou, keep, candidates }, site) => {
      requireSameSet(boxes, scores, site);
      const classes = site.run.classes().length;
      if (widthOf(scores.value) !== classes) {
        const message = `the scores have ${counted(widthOf(scores.value), "column")}, but \`classes\` names ${classes}`;
        const hint = "give the head len(classes) channels for each anchor of a cell";
        throw scores.site.error("channel-mismatch", message, hint);
      }
      const [corners, values] = [boxes.value.tensor, asReal(scores.value.tensor)];
      if (isRawLayerOutput(values)) throw scores.site.error("raw-scores");
      if (ir.dim(values, 0) !== site.run.root.batch) {
        throw scores.site.error("wrong-type", "`scores`", "computed from the image", "the same for every image");
      }
      const { valid } = boxes.value.set;
      return {
        kind: "detections",
        boxes: geometry.perImage(corners, values),
        // Selection takes a score of 0 as padding.
        scores: valid ? ir.where(valid, values, 0) : values,
        rule: {
          ...(minScore === "auto" ? { threshold: UNCHOSEN_THRESHOLD, isAuto: true } : { threshold: minScore }),
          nmsIou,
          candidates,
          keep,
        },
      };
    },
  ),
};
