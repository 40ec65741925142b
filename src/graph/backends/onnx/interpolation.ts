/** Which cells a resized line of `to` cells reads from a line of `from` cells, as PyTorch has it. */
import type { ResizeMode } from "../../ir/index.js";

/** In float32, since that decides the cell where i × from / to is a whole number. */
export function nearestCells(from: number, to: number): number[] {
  const step = Math.fround(from / to);
  return Array.from({ length: to }, (_, cell) => Math.min(Math.floor(Math.fround(cell * step)), from - 1));
}

/** `to`×`from` weights. */
export function interpolationMatrix(from: number, to: number, mode: ResizeMode): Float32Array {
  const places =
    mode === "nearest"
      ? nearestCells(from, to)
      : Array.from({ length: to }, (_, cell) => Math.min(Math.max(((cell + 0.5) * from) / to - 0.5, 0), from - 1));
  const weights = new Float32Array(to * from);
  places.forEach((place, cell) => {
    weights[cell * from + Math.ceil(place)] = place % 1;
    weights[cell * from + Math.floor(place)] = 1 - (place % 1);
  });
  return weights;
}
