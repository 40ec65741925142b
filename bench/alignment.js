// What aligning a frame costs, and what it finds in real clips: node bench/alignment.js VIDEO...
import { feed } from "../dist/src/media/feed.js";
import { cameraMotion } from "../dist/src/vision/align.js";
import { movePoint, NO_MOTION } from "../dist/src/vision/camera.js";
import { withChannels } from "../dist/src/vision/frame.js";

const FRAMES = 60;

for (const path of process.argv.slice(2)) {
  const frames = [];
  for await (const { pixels } of feed(path)) if (frames.push(withChannels(pixels, 1)) === FRAMES) break;
  const began = process.cpuUsage();
  const motions = frames.slice(1).map((frame, index) => cameraMotion(frames[index], frame));
  const { user, system } = process.cpuUsage(began);
  const centre = [frames[0].width / 2, frames[0].height / 2];
  const steps = motions.map((motion) =>
    Math.hypot(...movePoint(motion ?? NO_MOTION, centre).map((at, axis) => at - centre[axis])),
  );
  const count = (wanted) => motions.filter((motion) => motion === wanted).length;
  console.log(
    `${path}: ${((user + system) / 1000 / motions.length).toFixed(2)} ms of CPU a frame; of ${motions.length} steps, ` +
      `${count(NO_MOTION)} show no motion and ${count(undefined)} a cut; the largest is ${Math.max(...steps).toFixed(1)} px`,
  );
}
