/** The learning rate along a run. */
import type { Duration, TrainingPlan } from "../language/plan.js";

type Timing = Pick<TrainingPlan, "length" | "optimizer" | "schedule">;

export function inSteps({ count, unit }: Duration, stepsPerEpoch: number): number {
  return unit === "steps" ? count : count * stepsPerEpoch;
}

/**
 * The rate when the share `progress` of the run is done. The spec's own length only sets the
 * proportions, so a run of any length goes through the whole schedule.
 */
export function rateAt({ length, optimizer, schedule }: Timing, stepsPerEpoch: number, progress: number): number {
  const steps = (duration: Duration) => inSteps(duration, stepsPerEpoch);
  // The nudge keeps rounding from putting step n of n a hair before a milestone at n.
  const step = progress * steps(length) + 1e-6;
  const warmth = schedule.warmup ? Math.min(1, (step + 1) / steps(schedule.warmup)) : 1;
  const rate = optimizer.rate * warmth;
  switch (schedule.kind) {
    case "constant":
      return rate;
    case "cosine":
      return rate * (schedule.floor + ((1 - schedule.floor) * (1 + Math.cos(Math.PI * progress))) / 2);
    case "decay": {
      const passed = schedule.at.filter((milestone) => step >= steps(milestone)).length;
      return rate * schedule.factor ** (passed + (schedule.every ? Math.floor(step / steps(schedule.every)) : 0));
    }
  }
}
