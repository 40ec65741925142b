/** An RGB picture to draw on in place. Boxes are whole pixels, and may reach past its edges. */
import { clipBox, type Box } from "../vision/box.js";
import type { Frame } from "../vision/frame.js";
import type { Word } from "./lettering.js";

export type Colour = readonly [number, number, number];

export class Canvas implements Frame {
  readonly channels = 3;
  readonly width: number;
  readonly height: number;
  readonly data: Uint8Array;

  /** A copy of `frame`, with each pixel made a square of `zoom`. It takes over `spare` if that has the right length. */
  constructor(frame: Frame & { readonly data: Uint8Array }, zoom: number, spare?: Uint8Array) {
    const { width, height, channels, data: from } = frame;
    [this.width, this.height] = [zoom * width, zoom * height];
    const line = 3 * this.width;
    const data = (this.data = spare?.length === line * this.height ? spare : new Uint8Array(line * this.height));
    if (zoom === 1 && channels === 3) {
      data.set(from);
      return;
    }
    const view = new DataView(data.buffer, data.byteOffset, data.length);
    const [green, blue] = channels === 1 ? [0, 0] : [1, 2];
    for (let row = 0, at = 0, to = 0; row < height; row++) {
      for (let column = 0; column < width; column++, at += channels) {
        const redGreen = (from[at]! << 8) | from[at + green]!;
        const last = from[at + blue]!;
        for (let copy = 0; copy < zoom; copy++, to += 3) {
          view.setUint16(to, redGreen);
          data[to + 2] = last;
        }
      }
      for (let copy = 1; copy < zoom; copy++, to += line) data.copyWithin(to, to - line, to);
    }
  }

  private rowsOf(box: Box): Uint8Array[] {
    const [left, top, right, bottom] = clipBox(box, this);
    const start = (row: number, column: number) => 3 * ((top + row) * this.width + column);
    return Array.from({ length: bottom - top }, (_, row) => this.data.subarray(start(row, left), start(row, right)));
  }

  /** `opacity` runs from 0 to 1. */
  fill(box: Box, colour: Colour, opacity = 1): void {
    const [{ data, width }, [left, top, right, bottom]] = [this, clipBox(box, this)];
    for (let row = top; row < bottom; row++) {
      for (let at = 3 * (row * width + left); at < 3 * (row * width + right); at++)
        data[at] = data[at]! + opacity * (colour[at % 3]! - data[at]!);
    }
  }

  /** Inside `box`. */
  ring([x1, y1, x2, y2]: Box, thickness: number, colour: Colour, opacity = 1): void {
    for (const y of [y1, y2 - thickness]) this.fill([x1, y, x2, y + thickness], colour, opacity);
    for (const x of [x1, x2 - thickness])
      this.fill([x, y1 + thickness, x + thickness, y2 - thickness], colour, opacity);
  }

  /** On black, with its corner at (`left`, `top`). */
  write({ width, height, ink }: Word, left: number, top: number, colour: Colour): void {
    this.rowsOf([left, top, left + width, top + height]).forEach((line, row) => {
      for (let at = 0; at < line.length; at++)
        line[at] = (colour[at % 3]! * ink[row * width + Math.floor(at / 3)]!) / 255;
    });
  }

  /** Gives a way to put back what `box` holds now. */
  keep(box: Box): () => void {
    const kept = this.rowsOf(box).map((line) => [line, line.slice()] as const);
    return () => kept.forEach(([line, copy]) => line.set(copy));
  }
}
