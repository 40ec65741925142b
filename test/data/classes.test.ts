import { expect, test } from "vitest";
import { openForScoring } from "../../src/data/use/for-scoring.js";
import { openForTraining } from "../../src/data/use/for-training.js";
import { readPredictions } from "../../src/scoring/predictions.js";
import { folderWith, refusal } from "./support.js";
import { framesOf, namesOf, unsplit } from "./use/sets.js";

/** A picture for each class, named after it. */
const setOf = (...names) =>
  unsplit(
    names.map((name) => `${name}.jpg`),
    (name) => name.slice(0, -4),
  );
const open = (folder, classes, options?) => openForScoring(folder, undefined, classes, options);
const rolesOf = ({ images }) =>
  images.map(({ boxes, distractors = [] }) => [
    ...boxes.map(({ label, crowd }) => (crowd ? `crowd ${label}` : label)),
    ...distractors.map((distractor) => distractor.class),
  ]);

test.each([[["bird"]], [["uav"]], [["drone", "uav"]], [["drone", "DontCare"]], [["0", "1"]]])(
  "%j is not guessed to fit a drone detector",
  async (names) => {
    const { message, hint } = await refusal(open(setOf(...names), ["drone"]));
    expect(message).toContain(`it is a "${names.at(-1)}"`);
    expect(hint).toContain(`${names.at(-1)}=ROLE`);
  },
);

test("a lone numeric class is the detector's only one", async () => {
  expect(rolesOf(await open(setOf("0"), ["drone"]))).toEqual([[0]]);
});

test("--map renames, ignores for every class, and makes background, in any letter case", async () => {
  const map = { UAV: "Drone", dontcare: "ignore", car: "background" };
  const folder = setOf("uav", "DontCare", "car", "bird");
  expect(rolesOf(await open(folder, ["bird", "drone"], { map }))).toEqual([[1], ["crowd 0", "crowd 1"], ["car"], [0]]);
  expect((await open(folder, undefined, { map })).classes).toEqual(["Drone", "bird"]);
  expect((await refusal(open(folder, ["drone"], { map: { uav: "dorne" } }))).message).toContain(
    '"dorne", which is no class',
  );
});

test("a run remembers its map, and that the other flyers beside its targets were background", async () => {
  const folder = unsplit(
    framesOf(["uav1/", "uav2/", "bird1/", "bird2/", "plane1/", "plane2/"]),
    (name) => /^\D+/.exec(name)[0],
  );
  const { record, train, val } = await openForTraining(folder, { classes: ["drone"], map: { uav: "drone" } });
  expect(namesOf(val)).toEqual(framesOf(["uav2/"]));
  expect(train.images.at(-1)).toMatchObject({ boxes: [], distractors: [{ box: [2, 1, 7, 6], class: "plane" }] });
  expect(rolesOf(await open(setOf("uav"), ["drone"], { record }))).toEqual([[0]]);
  expect(rolesOf(await open(setOf("bird"), ["drone"], { record }))).toEqual([["bird"]]);
});

test("a held-out val has clips of each class", async () => {
  const clips = ["bird", "drone", "plane"].flatMap((name) => [1, 2, 3, 4, 5].map((clip) => `${name}${clip}/`));
  const { val } = await openForTraining(
    unsplit(framesOf(clips, 2), (name) => /^\D+/.exec(name)[0]),
    { classes: ["drone"] },
  );
  expect(namesOf(val)).toEqual(framesOf(["bird5/", "drone5/", "plane5/"], 2));
});

test("results that name their class are not taken for another lone class", async () => {
  const read = async (name, options?) => {
    const entry = {
      image_id: 0,
      category_id: 0,
      bbox: [2, 1, 5, 5],
      score: 1,
      source: `${name}.jpg`,
      frame: 0,
      class: "drone",
    };
    return readPredictions(`${folderWith({ "r.json": [entry] })}/r.json`, await open(setOf(name), undefined, options));
  };
  expect((await refusal(read("bird"))).message).toContain('the class "drone" is not in');
  expect(await read("uav", { map: { uav: "drone" } })).toMatchObject([[{ label: 0 }]]);
  expect(await read("0")).toMatchObject([[{ label: 0 }]]);
});
