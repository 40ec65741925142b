/** What a step takes beside its batch: the rate, and the samplers' random numbers. */
import type { HostTensors } from "../base/host-tensor.js";
import { Random } from "../base/random.js";
import { RANDOM_INPUT_PREFIX } from "../graph/boxes/match.js";
import { elementCount, inputsOf, rootsOf, type Program } from "../graph/ir/index.js";
import { RATE_INPUT } from "../graph/passes/training-step.js";

export function rateFeed(rate: number): HostTensors {
  return { [RATE_INPUT]: { shape: [], data: Float32Array.of(rate) } };
}

export function stepFeeds(program: Program, seed: number): (step: number, rate: number) => HostTensors {
  const randomInputs = inputsOf(rootsOf(program)).filter(({ attrs }) => attrs.name.startsWith(RANDOM_INPUT_PREFIX));
  return (step, rate) => {
    const feeds = rateFeed(rate);
    for (const { attrs, shape } of randomInputs) {
      const random = new Random(seed, attrs.name, step);
      feeds[attrs.name] = { shape, data: new Float32Array(elementCount(shape)).map(() => random.next()) };
    }
    return feeds;
  };
}
