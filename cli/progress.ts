/** A training run's progress: one line that redraws on a terminal, occasional lines elsewhere. */
import { SingleBar } from "cli-progress";
import type { Progress } from "../src/training/loop.js";
import { log } from "./output.js";
import { makeWay } from "./waiting.js";

const BAR = {
  format: "[{bar}] {percentage}%  {text}",
  barsize: 20,
  barCompleteChar: "#",
  clearOnComplete: true,
  // This cuts long lines. Otherwise the terminal's wrapping is turned off, and stays off after a crash.
  linewrap: true,
  noTTYOutput: true,
  notTTYSchedule: 15_000,
};
/** The newest step's share of the loss shown. */
const SMOOTHING = 0.05;
const DAY_SECONDS = 86_400;
/** The first steps are slow, so the estimate is not believed before this many. */
const SETTLING_STEPS = 3;

export function formatDuration(seconds: number): string {
  const whole = Math.round(seconds);
  if (whole >= DAY_SECONDS) return `${(whole / DAY_SECONDS).toFixed(1)} days`;
  if (whole >= 3600) return `${Math.floor(whole / 3600)}h${Math.floor((whole % 3600) / 60)}m`;
  return whole >= 60 ? `${Math.floor(whole / 60)}m${whole % 60}s` : `${whole}s`;
}

export class ProgressBar {
  private readonly bar = new SingleBar(BAR);
  private steps = 0;
  private loss = 0;
  private pointedToTime = false;

  /** `timed` runs have the length that the user asked for, and need no pointer to `--time`. */
  constructor(private readonly timed = false) {}

  readonly update = ({ step, loss, done, secondsLeft }: Progress): void => {
    this.loss += (loss - this.loss) * Math.max(SMOOTHING, 1 / ++this.steps);
    if (!this.timed && !this.pointedToTime && this.steps >= SETTLING_STEPS && secondsLeft >= DAY_SECONDS) {
      this.note(
        `note: this will take ${formatDuration(secondsLeft)}; --time 45m fits the whole schedule into 45 minutes`,
      );
      this.pointedToTime = true;
    }

    this.show(done, `step ${step}  loss ${this.loss.toFixed(3)}  ${formatDuration(secondsLeft)} left`);
  };

  readonly scoring = (done: number, total: number): void =>
    this.show(done / total, `scoring image ${done} of ${total}`);

  private show(share: number, text: string): void {
    makeWay(true);
    if (this.bar.isActive) this.bar.update(share, { text });
    else this.bar.start(1, share, { text });
  }

  readonly note = (line: string): void => {
    if (process.stderr.isTTY) this.clear();
    log(line);
  };

  readonly clear = (): void => {
    this.bar.stop();
    makeWay();
  };
}
