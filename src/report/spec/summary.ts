/** A detector's size and cost, as figures and as a table. */
import { sumOf } from "../../base/lists.js";
import { formatTable } from "../../base/table.js";
import type { CompiledDetector } from "../../language/elaborate/detector.js";
import { formatRoundedSize, formatSize } from "../../vision/size.js";

export type Summary = ReturnType<typeof summarize>;

/** `parameters` has `total`, and an entry for each top-level layer. */
export function summarize(detector: CompiledDetector) {
  const { name, classes, size, channels } = detector;
  const { anchors, levels, layers } = detector.deployment();
  const total = (field: "flops" | "parameters") => sumOf(layers, (layer) => layer[field]);
  const parameters: Record<string, number> = Object.fromEntries(layers.map((layer) => [layer.name, layer.parameters]));
  parameters.total = total("parameters");
  return { detector: name, classes, size, channels, anchors, levels, flops: total("flops"), parameters, layers };
}

export const grouped = (count = 0) => count.toLocaleString("en-US");

export function formatSummary(summary: Summary): string {
  const { detector, classes, size, channels, anchors, levels, flops, parameters, layers } = summary;
  const millions = (count: number) => grouped(Math.round(count / 1e6));
  const rows = [
    ["layer", "kind", "output (W x H x C /stride)", "parameters", "MFLOPs"],
    ...layers.flatMap(({ name, kind, outputs: [first = "", ...others], parameters, flops }) => [
      [name, kind, first, grouped(parameters), millions(flops)],
      ...others.map((output) => ["", "", output, "", ""]),
    ]),
    ["total", "", "", grouped(parameters.total), millions(flops)],
  ];
  const levelRows = levels.map(({ grid, stride, receptiveField, shapes }) => [
    formatSize(grid),
    stride,
    receptiveField ?? "-",
    shapes.map(formatRoundedSize).join(", "),
  ]);
  const levelTable = formatTable([["level", "stride", "receptive field", "anchors"], ...levelRows], [0, 3]);
  const heading = `${detector}: input ${formatSize(size)}x${channels}, ${grouped(anchors)} anchors, classes ${JSON.stringify(classes)}`;
  return [heading, "", ...formatTable(rows, [0, 1, 2]), "", ...levelTable].join("\n");
}
