import { counted } from "../base/lists.js";
import { formatTable } from "../base/table.js";
import type { Metrics } from "./metrics.js";
import type { VideoMetrics, WatchFigures } from "./watch.js";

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
    const rows = classes.map((row) => [percent(row.ap50), row.boxes, row.name]);
    lines.push("", ...formatTable([["AP50", "boxes", "class"], ...rows], [2]));
  }
  return lines.join("\n");
}

const decimal = (value: number | null, digits = 1) => (value === null ? "n/a" : value.toFixed(digits));

function firstAlarm({ timeToFirstAlarm, framesWithTarget }: WatchFigures): string {
  if (timeToFirstAlarm !== null) return `${timeToFirstAlarm.toFixed(2)} s`;
  return framesWithTarget > 0 ? "never" : "n/a";
}

export function formatVideoMetrics(metrics: VideoMetrics): string {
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
  return lines.join("\n");
}
