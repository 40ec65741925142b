/** A detector's size and cost, as figures and as a table. */
import type { CompiledDetector, LayerSummary } from "../elaborate/detector.js";
import { formatSize, type Size } from "../plan.js";

export interface Summary {
  readonly detector: string;
  readonly classes: readonly string[];
  readonly size: Size;
  readonly channels: number;
  readonly anchors: number;
  readonly flops: number;
  /** `total`, and one entry for each top-level layer. */
  readonly parameters: Record<string, number>;
  readonly layers: readonly LayerSummary[];
}

export function summarize(detector: CompiledDetector): Summary {
  const { name, classes, size, channels } = detector;
  const { anchors, layers } = detector.deployment();
  const sumOf = (field: "flops" | "parameters") => layers.reduce((sum, layer) => sum + layer[field], 0);
  const parameters = {
    ...Object.fromEntries(layers.map((layer) => [layer.name, layer.parameters])),
    total: sumOf("parameters"),
  };
  return { detector: name, classes, size, channels, anchors, flops: sumOf("flops"), parameters, layers };
}

const grouped = (count = 0) => count.toLocaleString("en-US");

export function formatSummary({
  detector,
  classes,
  size,
  channels,
  anchors,
  flops,
  parameters,
  layers,
}: Summary): string {
  const millions = (count: number) => grouped(Math.round(count / 1e6));
  const rows = [
    ["layer", "kind", "output (W x H x C /stride)", "parameters", "MFLOPs"],
    ...layers.flatMap(({ name, kind, outputs: [first = "", ...others], parameters, flops }) => [
      [name, kind, first, grouped(parameters), millions(flops)],
      ...others.map((output) => ["", "", output, "", ""]),
    ]),
    ["total", "", "", grouped(parameters.total), millions(flops)],
  ];
  const TEXT_COLUMNS = 3;
  const aligned = (cell: string, column: number) => {
    const width = Math.max(...rows.map((row) => row[column]?.length ?? 0));
    return column < TEXT_COLUMNS ? cell.padEnd(width) : cell.padStart(width);
  };
  const heading = `${detector}: input ${formatSize(size)}x${channels}, ${grouped(anchors)} anchors, classes ${JSON.stringify(classes)}`;
  return [heading, "", ...rows.map((row) => row.map(aligned).join("  ").trimEnd())].join("\n");
}
