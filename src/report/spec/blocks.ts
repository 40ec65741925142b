/** The blocks of a detector's figure: their words, their shapes, and which feeds which. */
import { groupBy } from "../../base/lists.js";
import { dim, type Op, type Tensor } from "../../graph/ir/index.js";
import type { Deployment } from "../../language/elaborate/detector.js";
import { isWithin } from "../../language/elaborate/weights.js";
import { Partition, weightOf, type Part, type Role } from "./partition.js";
import { grouped } from "./summary.js";
import { nameOfGroup } from "./weight-groups.js";

/** A block with more convolutions than this counts them by kind. */
const MOST_LISTED = 4;
const SYMBOLS: Partial<Record<Op, string>> = { add: "+", sub: "−", mul: "×", div: "÷" };

export interface Block {
  readonly role: Role | "detect";
  readonly title: string;
  /** The detector's own layer that it is part of. */
  readonly layer?: string;
  readonly details: readonly string[];
  /** Of what it gives. */
  readonly shapes: readonly string[];
  /** Indices of the blocks that it reads. */
  readonly sources: readonly number[];
}

/** Width first and without the batch, as everywhere that users read a shape. */
function shapeOf({ shape }: Tensor): string {
  const sides = shape.slice(1);
  return sides.length === 2 ? `${grouped(sides[0])} rows of ${grouped(sides[1])}` : sides.toReversed().join("×");
}

const strided = (stride: number) => (stride > 1 ? ` /${stride}` : "");

function kernelOf(node: Tensor): string {
  if (node.op !== "conv") return "linear";
  const { groups, dilation } = node.attrs;
  const side = dim(node.inputs[1], 2);
  const isDepthwise = groups > 1 && groups === dim(node.inputs[0], 1);
  return `${isDepthwise ? "depthwise" : groups > 1 ? `${groups}-group conv` : "conv"} ${side}×${side}${dilation > 1 ? ` dilated ${dilation}` : ""}`;
}

function weightLines(nodes: readonly Tensor[], title: string): string[] {
  if (nodes.length > MOST_LISTED) return [...groupBy(nodes, kernelOf)].map(([kind, own]) => `${own.length} × ${kind}`);
  return nodes.map((node) => {
    const name = weightOf(node)!;
    // The items of a list run in order. Named parts may lie side by side, and their names say so.
    const part = nodes.length > 1 && isWithin(name, title) && /^(\D[^.]*)\./.exec(name.slice(title.length + 1))?.[1];
    const [stride, width] = node.op === "conv" ? [node.attrs.stride, dim(node, 1)] : [1, dim(node, -1)];
    return `${part ? `${part}: ` : ""}${kernelOf(node)}${strided(stride)}, ${width}`;
  });
}

function resampling(node: Tensor): string {
  if (node.op === "resize") return `resize to ${node.attrs.width}×${node.attrs.height}`;
  if (node.op === "max_pool") return `max pool ${node.attrs.kernel}×${node.attrs.kernel}${strided(node.attrs.stride)}`;
  return node.op === "reduce_max" ? "global max" : "global average";
}

type Words = Pick<Block, "title"> & Partial<Pick<Block, "layer" | "details" | "shapes">>;

function wordsOf({ role, nodes }: Part, { layers, earlierStages }: Deployment, allWeights: readonly string[]): Words {
  const first = nodes[0]!;
  switch (role) {
    case "image":
      return { title: "image", shapes: [shapeOf(first)] };
    case "layer": {
      const weighted = nodes.filter(weightOf);
      const own = weighted.map((node) => weightOf(node)!);
      const layer = layers.find(({ name }) => isWithin(own[0] ?? "", name))?.name;
      if (!layer) return { title: first.op };
      const title = nameOfGroup(layer, own, allWeights);
      return { title, layer, details: weightLines(weighted, title) };
    }
    case "resample":
      return { title: resampling(first), shapes: [] };
    case "join":
      return SYMBOLS[first.op] ? { title: SYMBOLS[first.op]!, shapes: [] } : { title: first.op };
    case "boxes": {
      const offered = earlierStages.find(({ boxes }) => boxes !== first && nodes.includes(boxes));
      const details = offered ? [`decode ${grouped(dim(offered.boxes, 1))} boxes`, "keep the best after NMS"] : [];
      return { title: offered ? "propose" : "decode", details, shapes: [`${grouped(dim(first, 1))} boxes`] };
    }
    case "align": {
      const bins = first.op === "roi_align" ? [`${first.attrs.width}×${first.attrs.height} bins`] : [];
      return { title: "RoiAlign", details: bins };
    }
    case "scores":
      return { title: "scores", shapes: [shapeOf(first)] };
  }
}

/** In order of evaluation, from `image` to `detect`. */
export function blocksOf(deployment: Deployment): Block[] {
  const partition = new Partition(deployment);
  const { nodes, partOf, ends } = partition;
  const parts = [...new Set(nodes.map((node) => partOf.get(node)!))];
  const indexOf = new Map(parts.map((part, index) => [part, index]));
  const indicesOf = (tensors: readonly Tensor[]) => [
    ...new Set(tensors.map((node) => indexOf.get(partOf.get(node)!)!)),
  ];
  const allWeights = nodes.flatMap((node) => weightOf(node) ?? []);

  const blocks = parts.map((part, index): Block => {
    const given = part.nodes.filter((node) => partition.readersOf(node).some((by) => partOf.get(by) !== part));
    return {
      role: part.role,
      details: [],
      shapes: [...new Set(given.map(shapeOf))],
      ...wordsOf(part, deployment, allWeights),
      sources: indicesOf(part.nodes.flatMap((node) => partition.sourcesOf(node))).filter((other) => other !== index),
    };
  });
  const { threshold, nmsIou, keep } = deployment.rule;
  const details = [`NMS at IoU ${nmsIou}`, `score ≥ ${threshold}`];
  return [...blocks, { role: "detect", title: "detect", details, shapes: [`${keep} boxes`], sources: indicesOf(ends) }];
}
