/** How much of a detection's score counts as evidence. */
import { sideOf, type Box } from "../box.js";
import type { EvidenceRule, SizeWeights } from "../model.js";

export function weightBySize(weights: SizeWeights = [], box: Box): number {
  const size = sideOf(box);
  const [below, above] = [weights.findLast(([at]) => at <= size), weights.find(([at]) => at > size)];
  if (!below || !above) return (below ?? above)?.[1] ?? 1;
  return below[1] + ((above[1] - below[1]) * (size - below[0])) / (above[0] - below[0]);
}

/** Flutter leaves nearly all of a score well below its limit, half at it, and little beyond. */
export function weightOf({ bySize, flutter: limits }: EvidenceRule, label: number, box: Box, flutter: number): number {
  return weightBySize(bySize?.[label], box) / (1 + (flutter / (limits?.[label] ?? Infinity)) ** 4);
}
