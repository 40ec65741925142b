/** A detector's size and cost, as figures and as a table. */
import { formatTable } from "../../base/table.js";
import type { CompiledDetector, LayerSummary, LevelSummary } from "../../language/elaborate/detector.js";
import { formatRoundedSize, formatSize, type Size } from "../../vision/size.js";

export interface Summary {
  readonly detector: string;
  readonly classes: readonly string[];
  readonly size: Size;
  readonly channels: number;
  readonly anchors: number;
  readonly levels: readonly LevelSummary[];
  readonly flops: number;
  /** `total`, and one entry for each top-level layer. */
  readonly parameters: Record<string, number>;
  readonly layers: readonly LayerSummary[];
}

export function summarize(detector: CompiledDetector): Summary {
  const { name, classes, size, channels } = detector;
  const { anchors, levels, layers } = detector.deployment();
  const sumOf = (field: "flops" | "parameters") => layers.reduce((sum, layer) => sum + layer[field], 0);
  const parameters = {
    ...Object.fromEntries(layers.map((layer) => [layer.name, layer.parameters])),
    total: sumOf("parameters"),
  };
  return { detector: name, classes, size, channels, anchors, levels, flops: sumOf("flops"), parameters, layers };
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
