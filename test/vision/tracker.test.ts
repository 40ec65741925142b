import { describe, expect, test } from "vitest";
import { Random } from "../../src/base/random.js";
import { Tracker } from "../../src/vision/track/tracker.js";

const at = (x, y, side = 4, name = "drone") => ({
  box: [x - side / 2, y - side / 2, x + side / 2, y + side / 2],
  class: name,
});
const timesAt = (rate, seconds) => Array.from({ length: rate * seconds }, (_, frame) => frame / rate);

/** Events as "confirmed 1", with their times, and each frame's track numbers. */
function follow(times, scene) {
  const tracker = new Tracker();
  const frames = times.map((time, frame) => ({ time, ...tracker.update(scene(time, frame), time) }));
  const events = frames.flatMap(({ time, events }) => events.map((event) => ({ ...event, time })));
  return {
    events,
    said: events.map(({ event, track }) => `${event} ${track}`),
    tracks: frames.map(({ detections }) => detections.map(({ track }) => track)),
  };
}

describe.each([2, 9, 30, 120])("at %i frames a second", (rate) => {
  test("a target is confirmed after three sightings and a quarter of a second, and lost a second after its last", () => {
    const { events } = follow(timesAt(rate, 5), (time) => (time <= 2 ? [at(50 + 20 * time, 40)] : []));
    expect(events).toEqual([
      expect.objectContaining({ event: "confirmed", track: 1, time: Math.max(2, Math.ceil(rate / 4)) / rate }),
      { event: "lost", track: 1, ...at(90, 40), firstSeen: 0, lastSeen: 2, time: (3 * rate + 1) / rate },
    ]);
  });

  test("a 4 px target that never overlaps its last box is one track", () => {
    expect(follow(timesAt(rate, 3), (time) => [at(500 * time, 90 - 30 * time)]).said).toEqual(["confirmed 1"]);
  });
});

test("one noisy frame, or a few, raise no alarm", () => {
  for (const length of [1, 2, 7]) {
    const scene = (_, frame) => (frame % 30 < length ? [at(50, 40)] : []);
    expect(follow(timesAt(30, 5), scene).said).toEqual([]);
  }
});

test("a false box at a random place in every frame raises no alarm in a minute", () => {
  const random = new Random(1, "clutter");
  expect(follow(timesAt(30, 60), () => [at(random.below(320), random.below(256), 8)]).said).toEqual([]);
});

test.each([1, 2, 3, 4, 5])("a weaving target keeps one track through jitter, misses, drops and clutter: %i", (seed) => {
  const random = new Random(seed, "flight");
  const jitter = () => random.below(31) / 10 - 1.5;
  const times = timesAt(30, 20).filter(() => random.below(3) > 0);
  const { said } = follow(times, (time) => [
    ...(random.below(5) > 0
      ? [at(160 + 100 * Math.sin(time) + jitter(), 128 + 30 * Math.sin(2 * time) + jitter())]
      : []),
    ...(random.below(2) > 0 ? [at(random.below(320), random.below(256))] : []),
  ]);
  expect(said).toEqual(["confirmed 1"]);
});

test("a short gap is bridged, and a long one is a new alarm", () => {
  const hiddenFor = (gap) => (time) => (time > 1 && time < 1 + gap ? [] : [at(60 * time, 40)]);
  expect(follow(timesAt(30, 4), hiddenFor(0.9)).said).toEqual(["confirmed 1"]);
  expect(follow(timesAt(30, 4), hiddenFor(1.2)).said).toEqual(["confirmed 1", "lost 1", "confirmed 2"]);
});

test("a target that turns while it is hidden keeps its number", () => {
  const scene = (time) => (time <= 1 ? [at(40 * time, 40)] : time < 1.6 ? [] : [at(40, 40 * time)]);
  const { said, tracks } = follow(timesAt(30, 4), scene);
  expect([said, tracks.at(-1)]).toEqual([["confirmed 1"], [1]]);
});

test.each([12, 28])("so does one whose camera jolts by %i px", (jolt) => {
  const { said, tracks } = follow(timesAt(30, 4), (time) => [at(time < 1 ? 50 : 50 + jolt, 40)]);
  expect([said, tracks.at(-1)]).toEqual([["confirmed 1"], [1]]);
});

test("a noisy box does not carry a hidden track off, nor does a distant target inherit it", () => {
  const noise = follow(timesAt(30, 3), (time, frame) => (time <= 1 ? [at(50, 40)] : frame === 55 ? [at(80, 40)] : []));
  expect(noise.events[1]).toMatchObject({ event: "lost", lastSeen: 1 });
  const other = follow(timesAt(30, 3), (time) => [at(time <= 1 ? 50 : 250, 40)]);
  expect(other.said).toEqual(["confirmed 1", "confirmed 2", "lost 1"]);
});

test("dropped frames are not misses, but an outage or a jump back in time ends a track", () => {
  const across = (start) =>
    follow([...timesAt(30, 2), ...timesAt(30, 1).map((time) => start + time)], () => [at(50, 40)]);
  expect(across(5).said).toEqual(["confirmed 1"]);
  expect(across(60).said).toEqual(["confirmed 1", "lost 1", "confirmed 2"]);
  expect(across(0).said).toEqual(["confirmed 1", "lost 1", "confirmed 2"]);
});

test("targets that cross, or fly 2 px apart, keep their own numbers", () => {
  const crossing = (time) => [at(60 * time, 40), at(120 - 60 * time, 41)];
  const abreast = (time) => [at(60 * time, 40), at(60 * time, 46)];
  for (const scene of [crossing, abreast]) {
    const { said, tracks } = follow(timesAt(30, 2), scene);
    expect(said).toEqual(["confirmed 1", "confirmed 2"]);
    expect(new Set(tracks.slice(8).map(String))).toEqual(new Set(["1,2"]));
  }
});

test("two boxes on one target are one track, and two classes are two", () => {
  expect(follow(timesAt(30, 2), () => [at(50, 40, 6), at(51, 40, 12)]).said).toEqual(["confirmed 1"]);
  expect(follow(timesAt(30, 2), () => [at(50, 40), at(50, 40, 4, "bird")]).tracks.at(-1)).toEqual([1, 2]);
});
