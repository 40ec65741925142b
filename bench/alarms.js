// A model's alarms on labelled val clips, searched at their full rate or at every Nth frame:
//   node bench/alarms.js RUN_OR_MODEL DATA [--every N] [--pass FILE]
// "As shipped" takes the model's own rule. "Cross-fitted" parts the clips into two halves, and scores each by the rule
// that training would choose on the other. FILE keeps the search, for trying other ways of choosing.
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { parseArgs } from "node:util";
import { deserialize, serialize } from "node:v8";
import { groupBy } from "../dist/src/base/lists.js";
import { openForScoring } from "../dist/src/data/use/for-scoring.js";
import { loadDetector } from "../dist/src/index.js";
import { alarmsAt, alarmTime } from "../dist/src/scoring/alarms.js";
import { alarmRuleFrom } from "../dist/src/scoring/choose.js";
import { formatRule } from "../dist/src/scoring/format.js";
import { scoringOf } from "../dist/src/scoring/metrics.js";
import { playSplit } from "../dist/src/scoring/play.js";
import { watchClip } from "../dist/src/scoring/watch.js";
import { alarmRuleOf } from "../dist/src/vision/track/tracker.js";

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: { every: { type: "string", default: "1" }, pass: { type: "string" } },
});
const [[path, data], { every, pass }] = [positionals, values];
const detector = await loadDetector(path);

async function search() {
  const val = await openForScoring(data, "val", detector.classes, { record: detector.record });
  const split = { ...val, images: val.images.filter(({ frame }) => frame % every === 0) };
  // With so long a gap, only those frames are searched.
  const { detections, clips } = await playSplit(detector, split, 3600);
  const result = { clips, ap50: scoringOf(split, detections, detector).metrics.ap50 };
  if (pass) writeFileSync(pass, serialize(result));
  return result;
}
const { clips, ap50 } = pass && existsSync(pass) ? deserialize(readFileSync(pass)) : await search();
await detector.close();

const tracked = (some, alarm) => some.map((clip) => watchClip(clip, { ...detector, alarm }));
const kindOf = ({ name }) => name.replace(/.*\/|[_\d]*\.\w+$/g, "");

/** Each track keeps only the moment at which it alarms, so that clips with different rules can be counted together. */
function judged(some, rule) {
  return tracked(some, rule).map((clip) => {
    const tracks = clip.tracks.flatMap((track) => {
      const time = alarmTime(track, rule.scores[track.label]);
      return time === undefined ? [] : { ...track, peaks: [[time, 1]] };
    });
    return { ...clip, tracks };
  });
}

function print(title, results, rules) {
  const figures = alarmsAt(results, Array(detector.classes.length).fill(1));
  const falses = results.flatMap((clip) => clip.tracks.flatMap(({ isOnTarget }) => (isOnTarget ? [] : clip)));
  const kinds = [...groupBy(falses, kindOf)].map(([kind, own]) => `${own.length} in ${kind}`);
  console.log(
    `${title}: ${figures.falseAlarms} false alarms (${kinds.join(", ")}); ${figures.clipsAlarmed} of`,
    `${figures.clipsWithTarget} clips alarmed, after a median of ${figures.medianTimeToAlarm?.toFixed(2)} s`,
  );
  for (const rule of rules) console.log(`  at ${formatRule(rule)}`);
}

console.log(`AP50 ${(100 * ap50).toFixed(1)}`);
const shipped = alarmRuleOf(detector);
print("as shipped", judged(clips, shipped), [shipped]);

// Clips with neighbouring numbers are often cuts of one recording, so each kind is cut in the middle, not interleaved.
const kinds = [...groupBy(clips, kindOf).values()];
const halves = [
  kinds.flatMap((own) => own.slice(0, own.length / 2)),
  kinds.flatMap((own) => own.slice(own.length / 2)),
];
const rules = halves.toReversed().map((other) => alarmRuleFrom(other, [], detector));
print(
  "cross-fitted",
  halves.flatMap((half, index) => judged(half, rules[index])),
  rules,
);
