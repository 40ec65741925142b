/** Cuts a deployment graph into the parts that a figure shows. Only nodes that depend on the image count. */
import { dim, topologicalOrder, variablesOf, type Tensor } from "../../graph/ir/index.js";
import type { Deployment } from "../../language/elaborate/detector.js";
import { isWithin } from "../../language/elaborate/weights.js";
import { groupWeights, type Weight } from "./weight-groups.js";

export type Role = "image" | "layer" | "resample" | "join" | "boxes" | "align" | "scores";

export interface Part {
  readonly role: Role;
  /** The first is the one that it is drawn for. */
  readonly nodes: Tensor[];
  /** A layer's group of weights. */
  readonly key?: string;
}

export function weightOf(node: Tensor): string | undefined {
  return node.op === "conv" || node.op === "matmul" ? variablesOf([node.inputs[1]])[0]?.name : undefined;
}

const isPooling = ({ op }: Tensor) => op === "reduce_max" || op === "reduce_sum";

export class Partition {
  /** Operands first. */
  readonly nodes: readonly Tensor[];
  readonly ends: readonly Tensor[];
  readonly partOf = new Map<Tensor, Part>();
  private readonly readers = new Map<Tensor, Tensor[]>();
  private readonly keys = new Map<Tensor, string>();

  constructor({ dense, earlierStages, layers }: Deployment) {
    // After `propose` the scores of padding are masked, which is no data flow worth an arrow.
    const scores = earlierStages.length > 0 && dense.scores.op === "where" ? dense.scores.inputs[1] : dense.scores;
    for (const node of topologicalOrder([dense.boxes, scores])) {
      const sources = this.sourcesOf(node);
      if (sources.length > 0 || (node.op === "input" && node.attrs.name === "image")) this.readers.set(node, []);
      for (const source of sources) this.readers.get(source)!.push(node);
    }
    this.nodes = [...this.readers.keys()];
    this.ends = [scores, dense.boxes].filter((node) => this.readers.has(node));

    this.keyLayers(layers.map(({ name }) => name));
    this.keyWhatLiesBetween();
    this.claimRows(dense.boxes, scores);
    for (const node of this.nodes) if (!this.partOf.has(node)) this.add(node, this.partFor(node));
  }

  sourcesOf(node: Tensor): Tensor[] {
    return [...new Set<Tensor>(node.inputs)].filter((input) => this.readers.has(input));
  }

  readersOf(node: Tensor): readonly Tensor[] {
    return this.readers.get(node)!;
  }

  private add(node: Tensor, part: Part): void {
    part.nodes.push(node);
    this.partOf.set(node, part);
  }

  /** Convolutions and matrix products take their weights' keys. A bias or a batch norm follows what it is applied to. */
  private keyLayers(layers: readonly string[]): void {
    const weights = new Map<string, Weight>();
    for (const node of this.nodes) {
      const name = weightOf(node);
      if (name && !weights.has(name))
        weights.set(name, { name, grid: node.op === "conv" ? node.shape.slice(2).join() : "" });
    }
    const within = (layer: string) => [...weights.values()].filter(({ name }) => isWithin(name, layer));
    const keyOf = new Map(layers.flatMap((layer) => groupWeights(layer, within(layer))));
    for (const node of this.nodes) {
      const hasState = variablesOf(node.inputs.filter((input) => !this.readers.has(input))).length > 0;
      const key = keyOf.get(weightOf(node) ?? "") ?? (hasState && this.keys.get(this.sourcesOf(node)[0]!));
      if (key) this.keys.set(node, key);
    }
  }

  /** What leads from a block's weights back to the same block's, such as a residual sum, is inside it. */
  private keyWhatLiesBetween(): void {
    const nearestKeys = (nodes: readonly Tensor[], neighbours: (node: Tensor) => readonly Tensor[]) => {
      const nearest = new Map<Tensor, Set<string>>();
      for (const node of nodes) {
        const own = this.keys.get(node);
        nearest.set(node, new Set(own ? [own] : neighbours(node).flatMap((other) => [...nearest.get(other)!])));
      }
      return nearest;
    };
    const before = nearestKeys(this.nodes, (node) => this.sourcesOf(node));
    const after = nearestKeys(this.nodes.toReversed(), (node) => this.readersOf(node));
    for (const node of this.nodes) {
      const key = [...before.get(node)!].find((each) => after.get(node)!.has(each));
      if (key) this.keys.set(node, key);
    }
  }

  /** Arithmetic on rows of boxes takes hundreds of nodes. Each goes to the first step that needs it. */
  private claimRows(boxes: Tensor, scores: Tensor): void {
    const rows = new Set<Tensor>();
    const claim = (root: Tensor, role: Role) => {
      const part: Part = { role, nodes: [] };
      const reached = new Set([root]);
      for (const node of reached) {
        if (!rows.has(node) || this.keys.has(node) || this.partOf.has(node)) continue;
        this.add(node, part);
        for (const source of this.sourcesOf(node)) reached.add(source);
      }
    };
    for (const node of this.nodes) {
      const sources = this.sourcesOf(node);
      if (node.op === "transpose" || node.op === "roi_align" || sources.some((each) => rows.has(each))) rows.add(node);
      if (node.op !== "roi_align") continue;
      const regions = sources.find((source) => source.shape.length === 3 && dim(source, 2) === 4);
      if (regions) claim(regions, "boxes");
      claim(node, "align");
    }
    claim(boxes, "boxes");
    claim(scores, "scores");
  }

  private partFor(node: Tensor): Part {
    const sources = this.sourcesOf(node);
    const earlier = [...new Set(sources.map((source) => this.partOf.get(source)!))];
    const [first] = earlier;
    if (!first) return { role: "image", nodes: [] };

    const key = this.keys.get(node);
    if (key) return this.merged(earlier, (part) => part.key === key) ?? { role: "layer", key, nodes: [] };
    if (node.op === "resize" || node.op === "max_pool" || (isPooling(node) && !isPooling(first.nodes[0]!))) {
      const isTwin = (other: Tensor) =>
        other.op === node.op && this.partOf.has(other) && JSON.stringify(other.attrs) === JSON.stringify(node.attrs);
      const twin = this.readersOf(sources[0]!).find(isTwin);
      return twin ? this.partOf.get(twin)! : { role: "resample", nodes: [] };
    }
    if (earlier.every((part) => part === first || (part.key && part.key === first.key))) {
      return this.merged(earlier, () => true)!;
    }
    // a + b + c is one sum, unless something else reads a + b.
    const isPartial = (part: Part) =>
      part.role === "join" &&
      part.nodes[0]!.op === node.op &&
      part.nodes.flatMap((own) => this.readersOf(own)).every((by) => by === node || this.partOf.get(by) === part);
    return this.merged(earlier, isPartial) ?? { role: "join", nodes: [] };
  }

  /** Makes one part of those that are chosen, if any are. */
  private merged(parts: readonly Part[], isChosen: (part: Part) => boolean): Part | undefined {
    const [kept, ...others] = parts.filter(isChosen);
    for (const node of others.flatMap(({ nodes }) => nodes)) this.add(node, kept!);
    return kept;
  }
}
