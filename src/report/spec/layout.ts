/** Places boxes in rows, top to bottom, so that few of the links between them cross. Lengths are in pixels. */
import * as dagre from "@dagrejs/dagre";
import type { Size } from "../../vision/size.js";

/** `x` and `y` are its centre. */
export interface Placed extends Size {
  readonly x: number;
  readonly y: number;
}

export interface Link {
  readonly from: Placed;
  readonly to: Placed;
  /** A route, which has a point in each row that it crosses. */
  readonly points: readonly Pick<Placed, "x" | "y">[];
}

/** What is used of dagre, whose own declarations do not resolve as Node's modules do. */
interface Graph {
  setGraph(label: object): void;
  setNode(id: string, label: object): void;
  setEdge(from: string, to: string, label: object): void;
  graph(): Size;
  node(id: string): Placed;
  edge(from: string, to: string): Pick<Link, "points">;
}
const { Graph, layout } = dagre as unknown as { Graph: new () => Graph; layout: (graph: Graph) => void };

/** A box's `sources` are the indices of the boxes that link to it. */
export function layOut(boxes: readonly (Size & { readonly sources: readonly number[] })[]) {
  const graph = new Graph();
  graph.setGraph({ nodesep: 22, edgesep: 14, ranksep: 38 });
  boxes.forEach(({ width, height }, index) => graph.setNode(`${index}`, { width, height }));
  const pairs = boxes.flatMap(({ sources }, index) => sources.map((source) => [`${source}`, `${index}`] as const));
  for (const [from, to] of pairs) graph.setEdge(from, to, {});
  layout(graph);

  const links = pairs.map(([from, to]): Link => ({
    ...graph.edge(from, to),
    from: graph.node(from),
    to: graph.node(to),
  }));
  const { width, height } = graph.graph();
  const placed = boxes.map((_, index) => graph.node(`${index}`));
  return { width: Math.ceil(width), height: Math.ceil(height), placed, links };
}
