import { counted } from "../data/lists.js";
import type { Metrics } from "./metrics.js";

const percent = (share: number | null) => (share === null ? "n/a" : (share * 100).toFixed(1));

/** For the terminal, in percent. */
export function formatMetrics(metrics: Metrics): string {
  const { ap, ap50, ap70, ap75, precision, recall, misses, falseAlarms, threshold, images, boxes, classes } = metrics;
  const lines = [
    `${counted(images, "image", "images")}, ${counted(boxes, "box", "boxes")}`,
    boxes === 0
      ? "No AP: there are no true boxes to find."
      : `AP ${percent(ap)}   AP50 ${percent(ap50)}   AP70 ${percent(ap70)}   AP75 ${percent(ap75)}`,
    `At score ${threshold} and IoU 0.5: precision ${percent(precision)}, recall ${percent(recall)}, ` +
      `${counted(misses, "miss", "misses")}, ${counted(falseAlarms, "false alarm", "false alarms")}`,
  ];
  if (classes.length > 1) {
    lines.push("", " AP50   boxes  class");
    for (const row of classes) {
      // A name comes from a label file, and must not steer the terminal.
      const name = row.name.replace(/\p{Cc}/gu, " ");
      lines.push(`${percent(row.ap50).padStart(5)} ${String(row.boxes).padStart(7)}  ${name}`);
    }
  }
  return lines.join("\n");
}
