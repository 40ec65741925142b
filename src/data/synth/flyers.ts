/** Drones and birds, each a few warm strokes with round ends. */
import { clamp } from "../../base/lists.js";
import type { Random } from "../../base/random.js";
import type { Box, Point } from "../../vision/box.js";
import { apply } from "../../vision/view.js";
import type { Canvas } from "./canvas.js";

interface Stroke {
  readonly from: Point;
  readonly to: Point;
  readonly radius: number;
  /** As a share of the flyer's contrast with what is behind it. */
  readonly heat: number;
}

export type Figure = readonly Stroke[];

const stroke = (from: Point, to: Point, radius: number, heat: number): Stroke => ({ from, to, radius, heat });

/** Seen from the side and somewhat from below: a body, four arms with hot motors, faint rotors, and often legs. */
export function quadcopter(random: Random): Figure {
  const [yaw, foreshortening] = [random.between(0, Math.PI / 2), random.between(0.15, 0.6)];
  const [rotor, motorHeat] = [random.between(0.25, 0.4), random.between(0.7, 1)];
  const arms = [0, 1, 2, 3].flatMap((arm) => {
    const angle = yaw + (arm * Math.PI) / 2;
    const [x, y] = [Math.cos(angle), foreshortening * Math.sin(angle) - 0.1];
    return [
      stroke([0, 0], [x, y], 0.07, 0.6),
      stroke([x, y], [x, y - 0.1], 0.12, motorHeat),
      stroke([x - rotor, y - 0.2], [x + rotor, y - 0.2], 0.05, 0.35),
    ];
  });
  const legs = random.chance(0.6) ? [-1, 1].map((side) => stroke([0.2 * side, 0], [0.35 * side, 0.6], 0.05, 0.5)) : [];
  return [stroke([-0.15, 0.05], [0.15, 0.05], random.between(0.2, 0.3), 1), ...arms, ...legs];
}

/** A body and two jointed wings, somewhere in their beat. */
export function bird(random: Random): Figure {
  const [lift, droop] = [random.between(-0.5, 0.25), random.between(-0.15, 0.4)];
  const wings = [-1, 1].flatMap((side) => [
    stroke([0, 0], [0.45 * side, lift], 0.09, 0.7),
    stroke([0.45 * side, lift], [side, lift + droop], 0.05, 0.5),
  ]);
  return [stroke([0, -0.05], [random.between(-0.25, 0.25), 0.15], 0.14, 1), ...wings];
}

export function boundsOf(figure: Figure): Box {
  const edges = (axis: 0 | 1, side: number) =>
    figure.flatMap(({ from, to, radius }) => [from[axis] + side * radius, to[axis] + side * radius]);
  return [Math.min(...edges(0, -1)), Math.min(...edges(1, -1)), Math.max(...edges(0, 1)), Math.max(...edges(1, 1))];
}

function moved(figure: Figure, move: (point: Point) => Point, zoom: number): Figure {
  return figure.map(({ from, to, radius, heat }) => stroke(move(from), move(to), radius * zoom, heat));
}

/** Banks a figure, scales its longer side to `length` pixels, and puts it somewhere wholly on the canvas. */
export function pose(figure: Figure, length: number, { width, height }: Canvas, random: Random): Figure {
  const bank = random.between(-0.35, 0.35);
  const banked = moved(figure, (at) => apply([Math.cos(bank), -Math.sin(bank), Math.sin(bank), Math.cos(bank)], at), 1);
  const [x1, y1, x2, y2] = boundsOf(banked);
  const zoom = length / Math.max(x2 - x1, y2 - y1);
  const left = random.between(0, width - zoom * (x2 - x1));
  // Mostly high in the frame, against the sky.
  const top = random.next() ** 1.4 * (height - zoom * (y2 - y1));
  return moved(banked, ([x, y]) => [left + zoom * (x - x1), top + zoom * (y - y1)], zoom);
}

/** The share of the pixel centred on (x, y) that a stroke covers. */
function coverage({ from, to, radius }: Stroke, x: number, y: number): number {
  const [across, down] = [to[0] - from[0], to[1] - from[1]];
  const along = clamp(((x - from[0]) * across + (y - from[1]) * down) / (across ** 2 + down ** 2), 0, 1);
  const distance = Math.hypot(x - from[0] - along * across, y - from[1] - along * down);
  return clamp(radius + 0.5 - distance, 0, Math.min(1, 2 * radius));
}

export function paint({ width, height, levels }: Canvas, figure: Figure, contrast: number): void {
  const [x1, y1, x2, y2] = boundsOf(figure);
  for (let y = Math.max(0, Math.floor(y1)); y < Math.min(height, y2); y++) {
    for (let x = Math.max(0, Math.floor(x1)); x < Math.min(width, x2); x++) {
      const heat = Math.max(...figure.map((part) => part.heat * coverage(part, x + 0.5, y + 0.5)));
      levels[y * width + x]! += contrast * heat;
    }
  }
}
