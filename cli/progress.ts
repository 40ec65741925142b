/** A training run's progress: one line that redraws on a terminal, occasional lines elsewhere. */
import type { Progress } from "../src/training/loop.js";
import { log } from "./output.js";

const BAR_CELLS = 20;
const REDRAW_MS = 100;
const LINE_MS = 15_000;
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
  private shownAt = -Infinity;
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
    const { isTTY, columns } = process.stderr;
    if (performance.now() - this.shownAt < (isTTY ? REDRAW_MS : LINE_MS)) return;
    this.shownAt = performance.now();
    const line = `[${"#".repeat(Math.round(share * BAR_CELLS)).padEnd(BAR_CELLS, "-")}] ${Math.floor(100 * share)}%  ${text}`;
    if (isTTY) process.stderr.write(`\r${line.slice(0, columns - 1)}\x1b[K`);
    else log(line);
  }

  readonly note = (line: string): void => {
    this.clear();
    log(line);
  };

  clear(): void {
    if (process.stderr.isTTY) process.stderr.write("\r\x1b[K");
  }
}
