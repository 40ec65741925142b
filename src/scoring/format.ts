import { counted, groupBy, share } from "../base/lists.js";
import { formatTable } from "../base/table.js";
import type { AlarmRule } from "../vision/model.js";
import type { AlarmCurves } from "./alarms.js";
import { formatHours, formatRate } from "./false-alarms.js";
import type { Metrics } from "./metrics.js";
import type { VideoMetrics, WatchFigures } from "./watch.js";

const percent = (share: number | null) => (share === null ? "n/a" : (share * 100).toFixed(1));

function formatThresholds({ threshold, classes }: Pick<Metrics, "threshold" | "classes">): string {
  return classes.every((own) => own.threshold === threshold) ? `score ${threshold}` : "each class's threshold";
}

/** For the terminal, in percent. */
export function formatMetrics(metrics: Metrics): string {
  const { ap, ap50, ap70, ap75, precision, recall, misses, falseAlarms, images, boxes, classes } = metrics;
  const lines = [
    `${counted(images, "image", "images")}, ${counted(boxes, "box", "boxes")}`,
    boxes === 0
      ? "No AP: there are no true boxes to find."
      : `AP ${percent(ap)}   AP50 ${percent(ap50)}   AP70 ${percent(ap70)}   AP75 ${percent(ap75)}`,
    `At ${formatThresholds(metrics)} and IoU 0.5: precision ${percent(precision)}, recall ${percent(recall)}, ` +
      `${counted(misses, "miss", "misses")}, ${counted(falseAlarms, "false alarm", "false alarms")}`,
  ];
  if (classes.length > 1) {
    const rows = classes.map((row) => [percent(row.ap50), row.boxes, row.threshold, row.name]);
    lines.push("", ...formatTable([["AP50", "boxes", "threshold", "class"], ...rows], [3]));
  }
  return lines.join("\n");
}

const decimal = (value: number | null, digits = 1) => (value === null ? "n/a" : value.toFixed(digits));

function firstAlarm({ timeToFirstAlarm, framesWithTarget }: WatchFigures): string {
  if (timeToFirstAlarm !== null) return `${timeToFirstAlarm.toFixed(2)} s`;
  return framesWithTarget > 0 ? "never" : "n/a";
}

/** The rule, and what it gave. */
export function formatAlarms({ rule, curves, ...figures }: VideoMetrics["alarms"]): string {
  const { clipsAlarmed, clipsWithTarget, medianTimeToAlarm: wait, falseAlarms, falseAlarmsPerHour: rate } = figures;
  return (
    `Alarms at ${formatRule(rule)}: ${clipsAlarmed} of ${counted(clipsWithTarget, "clip")} with a target` +
    `${wait === null ? "" : `, after a median of ${wait.toFixed(2)} s`}; ` +
    `${falseAlarms} false in ${formatHours(curves.hours)}${rate === null ? "" : `, or ${formatRate(rate)}`}`
  );
}

export function formatRule({ scores, seconds, bySize, flutter }: AlarmRule): string {
  const limits = flutter ? `, halved at a flutter of ${flutter.map((limit) => limit ?? "none").join(", ")}` : "";
  return `a mean score of ${scores.join(", ")} over ${seconds} s${bySize ? ", weighted by size" : ""}${limits}`;
}

/** A row for each doubling of the false alarms. */
function curveTable({ points }: AlarmCurves, classes: readonly string[]): string[] {
  const rows = points.flatMap((own, label) => {
    const octaves = groupBy(own, ({ falseAlarms }) => Math.ceil(Math.log2(falseAlarms)));
    return [...octaves.values()].map((octave) => {
      const { score, falseAlarms, falseAlarmsPerHour, clipsAlarmed, clipsWithTarget, medianTimeToAlarm } =
        octave.at(-1)!;
      const found = [percent(share(clipsAlarmed, clipsWithTarget)), decimal(medianTimeToAlarm, 2)];
      return [score.toFixed(3), falseAlarms, decimal(falseAlarmsPerHour), ...found, classes[label]!];
    });
  });
  return formatTable(
    [["level", "false alarms", "an hour", "% of clips alarmed", "median s to alarm", "class"], ...rows],
    [5],
  );
}

export function formatVideoMetrics(metrics: VideoMetrics, classes: readonly string[]): string {
  const { videos, seconds, framesDetected, framesWithTarget, framesPerSecond } = metrics;
  const lines = [
    `${counted(videos.length, "video")}, ${decimal(seconds)} s scored` +
      (framesPerSecond === null ? "" : `, searched at ${decimal(framesPerSecond)} frames a second`),
    `Detection rate ${percent(metrics.detectionRate)}: ${framesDetected} of ${counted(framesWithTarget, "frame")} with a target`,
    `False alarms a minute: ${decimal(metrics.falseAlarmsPerMinute)} detections, ${decimal(metrics.falseTracksPerMinute)} confirmed tracks`,
    `Confirmed tracks: ${metrics.tracksOnTarget} on a target, ${metrics.tracksOffTarget} off`,
    `Time to first alarm: ${firstAlarm(metrics)}${videos.length > 1 ? ", in the worst video" : ""}`,
  ];
  if (videos.length > 1) {
    const headings = ["rate", "false a min", "tracks on", "tracks off", "first alarm", "video"];
    const rows = videos.map((video) => {
      const rates = [percent(video.detectionRate), decimal(video.falseAlarmsPerMinute)];
      return [...rates, video.tracksOnTarget, video.tracksOffTarget, firstAlarm(video), video.name];
    });
    lines.push("", ...formatTable([headings, ...rows], [5]));
  }
  lines.push("", ...curveTable(metrics.alarms.curves, classes), "", formatAlarms(metrics.alarms));
  return lines.join("\n");
}
