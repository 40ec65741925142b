import { describe, expect, test } from "vitest";
import { Random } from "../../src/base/random.js";
import { NO_MOTION } from "../../src/vision/camera.js";
import { Tracker } from "../../src/vision/track/tracker.js";

const at = (x, y, side = 4, name = "drone", score = 0.9) => ({
  box: [x - side / 2, y - side / 2, x + side / 2, y + side / 2],
  class: name,
  score,
});
const SETTINGS = { classes: ["drone", "bird"], threshold: 0.3 };
const LONG_LOOK = { scores: [0.5, 0.5], seconds: 1 };
const timesAt = (rate, seconds) => Array.from({ length: rate * seconds }, (_, frame) => frame / rate);

/** Events as "confirmed 1", with their times, and each frame's track numbers. */
function follow(times, scene, alarm?, move?) {
  const tracker = new Tracker({ ...SETTINGS, alarm });
  const frames = times.map((time, frame) => tracker.update(scene(time, frame), time, move?.(frame)));
  const events = frames.flatMap(({ events }) => events);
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
      {
        event: "lost",
        track: 1,
        ...at(90, 40),
        score: expect.closeTo(0.87, 1),
        firstSeen: 0,
        lastSeen: 2,
        time: (3 * rate + 1) / rate,
      },
    ]);
  });

  test.each([0.9, 0.6])("a steady score of %d alarms when its leaky mean reaches the level", (score) => {
    const [event] = follow(timesAt(rate, 4), () => [at(50, 40, 4, "drone", score)], LONG_LOOK).events;
    expect(event.time).toBe(Math.ceil(rate * Math.log(score / (score - 0.5))) / rate);
    expect(event.score).toBeCloseTo(score * (1 - Math.exp(-event.time)), 9);
  });

  test("a weak track with one strong frame in every two seconds raises no alarm", () => {
    const scene = (time) => [at(50, 40, 4, "drone", time % 2 === 0 ? 0.8 : 0.28)];
    expect(follow(timesAt(rate, 9), scene, { ...LONG_LOOK, scores: [0.55, 0.55] }).said).toEqual([]);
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

test.each([0.1, 0.5, 0.9])("an object that appears %d s after another has gone raises its own alarm", (gap) => {
  for (const away of [20, 38, 60]) {
    const scene = (time) => (time <= 1 ? [at(50, 40, 6)] : time < 1 + gap ? [] : [at(50 + away, 40, 6)]);
    const { said, tracks } = follow(timesAt(30, 4), scene);
    expect([said.toSorted(), tracks.at(-1)]).toEqual([["confirmed 1", "confirmed 2", "lost 1"], [2]]);
  }
});

test("faint clutter bridges a short spell, but does not keep a track alive for the next object", () => {
  const faintFor = (gap) => (time) => [at(50, 40, 4, "drone", time > 1 && time < 1 + gap ? 0.15 : 0.9)];
  expect(follow(timesAt(30, 6), faintFor(0.8)).said).toEqual(["confirmed 1"]);
  expect(follow(timesAt(30, 6), faintFor(3)).said).toEqual(["confirmed 1", "lost 1", "confirmed 2"]);
});

test("the camera's motion is taken out, however wild", () => {
  const shift = (frame) => 90 * ((frame * frame) % 7);
  const move = (frame) => ({ ...NO_MOTION, shift: [shift(frame) - shift(frame - 1), 0] });
  const { said, tracks } = follow(timesAt(30, 3), (_, frame) => [at(50 + shift(frame), 40)], undefined, move);
  expect([said, new Set(tracks.slice(8).flat())]).toEqual([["confirmed 1"], new Set([1])]);
});

test("when frames stop, every track is lost at the given time, and its number is not used again", () => {
  const tracker = new Tracker(SETTINGS);
  const second = (start) => timesAt(10, 1).flatMap((time) => tracker.update([at(50, 40)], start + time).events);
  second(0);
  expect(tracker.loseAll(2)).toMatchObject([{ event: "lost", track: 1, time: 2, lastSeen: 0.9 }]);
  expect(second(2)).toMatchObject([{ event: "confirmed", track: 2 }]);
});

test("a swarm's boxes are each read a fixed number of times, however many there are", () => {
  const readsEach = (count) => {
    let reads = 0;
    const watched = ({ box, ...rest }) => ({
      ...rest,
      box: new Proxy(box, { get: (own, key) => (reads++, own[key]) }),
    });
    const scene = (time) =>
      Array.from({ length: count }, (_, index) =>
        watched(at((index % 20) * 60 + 9 * time, 60 * Math.floor(index / 20))),
      );
    expect(follow(timesAt(30, 0.3), scene).events).toHaveLength(count);
    return reads / count;
  };
  expect(readsEach(800)).toBeLessThan(1.2 * readsEach(100));
});

test.each([12, 28])("a target keeps its number when the camera jolts by %i px", (jolt) => {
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
    // In the three frames in which they lie on each other, their boxes count as one target's.
    const apart = tracks.filter((_, frame) => frame >= 8 && Math.abs(frame - 30) > 1);
    expect(new Set(apart.map(String))).toEqual(new Set(["1,2"]));
  }
});

test("two boxes on one target are one track, whatever their classes", () => {
  expect(follow(timesAt(30, 2), () => [at(50, 40, 6), at(51, 40, 12)]).said).toEqual(["confirmed 1"]);
  const { events, tracks } = follow(timesAt(30, 2), () => [at(50, 40), at(50, 40, 4, "bird", 0.2)]);
  expect([events.map((event) => event.class), tracks.at(-1)]).toEqual([["drone"], [1, 1]]);
});

test("a track that was taken for a bird still alarms as a drone, but not for one stray frame", () => {
  const named = (isDrone) =>
    follow(timesAt(30, 6), (time) => [at(50, 40, 4, isDrone(time) ? "drone" : "bird")], LONG_LOOK).events.map(
      (event) => `${event.class} ${event.track}`,
    );
  expect(named((time) => time > 3)).toEqual(["bird 1", "drone 1"]);
  expect(named((time) => time % 1 === 0)).toEqual(["bird 1"]);
});
