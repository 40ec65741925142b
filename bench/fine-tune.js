// What a minute's fine-tuning on 32 frames of an unseen scene gains there, and costs on the scenes that a run knows:
//   node bench/fine-tune.js RUN halmstad-ir halmstad-ir-video FOLDER
// RUN must not have seen val. The frames come from every other val clip, and the rest are scored. The second tuning
// takes half of its frames from bird clips, and adds that class. Old scenes are every third train still.
import { cpSync, mkdirSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { spread } from "../dist/src/base/lists.js";
import { openSplit } from "../dist/src/data/open.js";
import { fineTune, loadDetector } from "../dist/src/index.js";
import { evaluateModel } from "../dist/src/scoring/evaluate.js";

const [run, stills, video, folder] = process.argv.slice(2);
const isTaught = (name) => /_\d\d[02468]/.test(name.replace(/^\D*(_\d{3}).*/, "$1"));

/** Links clips, with the labels of only so many frames of each kind. */
function labelled(name, counts) {
  const into = join(folder, name);
  mkdirSync(into, { recursive: true });
  for (const [kind, count] of Object.entries(counts)) {
    const files = readdirSync(join(video, "val")).filter((file) => file.includes(kind) && file.endsWith(".csv"));
    const clips = spread(files.filter(isTaught), 8);
    clips.forEach((file, index) => {
      const [head, ...rows] = readFileSync(join(video, "val", file), "utf8")
        .trim()
        .split("\n");
      const frames = new Set(rows.filter((row) => row.includes(kind.toLowerCase())).map((row) => parseInt(row)));
      const chosen = spread([...frames], Math.floor((count + index) / clips.length));
      writeFileSync(join(into, file), [head, ...rows.filter((row) => chosen.includes(parseInt(row)))].join("\n"));
      symlinkSync(resolve(video, "val", file.replace(".csv", ".mp4")), join(into, file.replace(".csv", ".mp4")));
    });
  }
  return into;
}

async function print(title, model) {
  const detector = await loadDetector(model);
  const ap50 = async (data, name, keeps, label = 0) => {
    const split = await openSplit(data, name, detector.classes);
    const { classes } = await evaluateModel(detector, { ...split, images: split.images.filter(keeps) });
    return (100 * classes[label].ap50).toFixed(1);
  };
  const isUntaught = ({ name }) => !isTaught(name);
  const figures = [
    `new scene ${await ap50(stills, "val", isUntaught)}`,
    `old scenes ${await ap50(stills, "train", (_, index) => index % 3 === 0)}`,
  ];
  if (detector.classes.length > 1) {
    figures.push(`birds ${await ap50(video, "val", (image) => isUntaught(image) && image.frame % 60 === 0, 1)}`);
  }
  console.log(`${title}: AP50 ${figures.join(", ")}`);
  await detector.close();
}

// A run would keep its val out of any later training, so a copy is made to forget it.
const parent = join(folder, "parent");
cpSync(run, parent, { recursive: true });
const record = JSON.parse(readFileSync(join(run, "record.json"), "utf8"));
writeFileSync(join(parent, "record.json"), JSON.stringify({ ...record, val: [] }));

await print("before", run);
const tunings = {
  drones: { data: labelled("drones", { DRONE: 32 }) },
  birds: { data: labelled("birds", { DRONE: 16, BIRD: 16 }), set: ['classes=["drone","bird"]'] },
};
for (const [name, options] of Object.entries(tunings)) {
  const tuned = await fineTune(parent, { ...options, seconds: 60, out: join(folder, `${name}-run`) });
  await print(`after ${tuned.steps} steps on ${name}`, tuned.run);
}
