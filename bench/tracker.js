// The tracker's CPU time for a frame, on synthetic swarms of 6 px targets that fly 38 px apart.
// Usage: node bench/tracker.js
import { Tracker } from "../dist/src/index.js";

const [FRAMES, RATE, COLUMNS] = [150, 30, 50];

for (const count of [250, 1000, 4000]) {
  const tracker = new Tracker({ classes: ["drone"], threshold: 0.3 });
  const began = process.cpuUsage();
  let alarms = 0;
  for (let frame = 0; frame < FRAMES; frame++) {
    const detections = Array.from({ length: count }, (_, index) => {
      const [x, y] = [38 * (index % COLUMNS) + frame, 38 * Math.floor(index / COLUMNS)];
      return { box: [x, y, x + 6, y + 6], score: 0.8, class: "drone" };
    });
    alarms += tracker.update(detections, frame / RATE).events.length;
  }
  console.log(
    `${count} targets: ${(process.cpuUsage(began).user / 1000 / FRAMES).toFixed(1)} ms a frame, ${alarms} events`,
  );
  if (alarms !== count) process.exitCode = 1;
}
