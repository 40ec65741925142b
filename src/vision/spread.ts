/** How large a target's own pixels are. Boxes are too loose and too smooth to show a wingbeat. */
import { clipBox, type Box } from "./box.js";
import type { Frame } from "./frame.js";

/** In pixels around the box. The outermost are taken for background. */
const RIM = 2;
/** A larger box is read at every few pixels, so that none costs more than a small one. */
const MOST_SAMPLES_A_SIDE = 64;
/** The least ratio of a target's peak to its background's deviation. Below it, clutter would be measured. */
const LEAST_CLEARNESS = 5;
/** The variance that rounding to whole levels may hide. */
const ROUNDING = 0.25;
/** Only what lies above this share of the peak is the target. */
const FOOT = 0.2;
/** Of a lone pixel. */
const PIXEL_SPREAD = 1 / 6;

/** Levels in rows, with colours averaged. x and y count from the middle. */
class Cutout {
  readonly columns: number;
  readonly rows: number;
  readonly levels: Float32Array;

  constructor(columns: number, rows: number) {
    [this.columns, this.rows] = [columns, rows];
    this.levels = new Float32Array(columns * rows);
  }

  visit(part: "all" | "edge", visitor: (at: number, x: number, y: number) => void): void {
    const { columns, rows } = this;
    for (let row = 0; row < rows; row++) {
      const step = part === "edge" && row > 0 && row < rows - 1 ? columns - 1 : 1;
      for (let column = 0; column < columns; column += step) {
        visitor(row * columns + column, column - (columns - 1) / 2, row - (rows - 1) / 2);
      }
    }
  }

  /** Takes away the plane that fits the edge best, and gives the deviation that is left there. */
  removeBackground(): number {
    const { levels } = this;
    let [count, total, alongX, alongY, squaresX, squaresY, squares] = [0, 0, 0, 0, 0, 0, 0];
    this.visit("edge", (at, x, y) => {
      count++;
      total += levels[at]!;
      alongX += levels[at]! * x;
      alongY += levels[at]! * y;
      squaresX += x * x;
      squaresY += y * y;
    });
    this.visit("all", (at, x, y) => (levels[at]! -= total / count + (x * alongX) / squaresX + (y * alongY) / squaresY));
    this.visit("edge", (at) => (squares += levels[at]! ** 2));
    return Math.sqrt(squares / count + ROUNDING);
  }
}

/**
 * The mean squared distance of a bright or dark target's pixels from their centre, in pixels squared.
 * There is none for a target that does not stand clear of a smooth background.
 */
export function spreadOf(frame: Frame, [x1, y1, x2, y2]: Box): number | undefined {
  const { data, width, channels } = frame;
  const around: Box = [Math.floor(x1) - RIM, Math.floor(y1) - RIM, Math.ceil(x2) + RIM, Math.ceil(y2) + RIM];
  const [left, top, right, bottom] = clipBox(around, frame);
  const step = Math.ceil(Math.max(right - left, bottom - top, 1) / MOST_SAMPLES_A_SIDE);
  const cutout = new Cutout(Math.floor((right - left) / step), Math.floor((bottom - top) / step));
  const { levels, columns, rows } = cutout;
  if (Math.min(columns, rows) <= 2 * RIM) return undefined;
  cutout.visit("all", (at) => {
    const pixel = (top + Math.floor(at / columns) * step) * width + left + (at % columns) * step;
    for (let channel = 0; channel < channels; channel++) levels[at]! += data[pixel * channels + channel]! / channels;
  });
  const unevenness = cutout.removeBackground();
  const peak = levels.reduce((most, level) => (Math.abs(level) > Math.abs(most) ? level : most));
  if (Math.abs(peak) < LEAST_CLEARNESS * unevenness) return undefined;

  let [mass, alongX, alongY, squares] = [0, 0, 0, 0];
  cutout.visit("all", (at, x, y) => {
    const weight = Math.max(0, levels[at]! / peak - FOOT);
    mass += weight;
    alongX += weight * x;
    alongY += weight * y;
    squares += weight * (x * x + y * y);
  });
  return (squares / mass - (alongX / mass) ** 2 - (alongY / mass) ** 2 + PIXEL_SPREAD) * step ** 2;
}
