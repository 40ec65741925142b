/** A labelled data set, whatever format it came in. */

/** x1, y1, x2, y2 in the image's pixels, with pixel i spanning i to i + 1. */
export type Box = readonly [number, number, number, number];

export interface LabelledBox {
  readonly box: Box;
  /** An index into the split's `classes`. */
  readonly label: number;
  /** A crowd is neither learned nor held against the detector. */
  readonly crowd: boolean;
}

export interface LabelledImage {
  /** As the label file has it, for scoring COCO results. */
  readonly id: number | string;
  readonly path: string;
  readonly width: number;
  readonly height: number;
  readonly boxes: readonly LabelledBox[];
}

export interface Split {
  readonly name: string;
  /** The label file, for messages. */
  readonly source: string;
  readonly classes: readonly string[];
  /** The label file's id for each class; `undefined` for a class that the file lacks. */
  readonly categoryIds: readonly (number | string | undefined)[];
  readonly images: readonly LabelledImage[];
  /** Made by `suavc synth`. */
  readonly synthetic: boolean;
  /** What the user should know about how it was read. */
  readonly notes: readonly string[];
}

/** Decoded pixels of 8 or 16 bits as stored, row by row, channels interleaved. */
export interface Frame {
  readonly width: number;
  readonly height: number;
  readonly channels: 1 | 3;
  readonly data: Uint8Array | Uint16Array;
}
