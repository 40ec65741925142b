/** Boxes on the host. */

/** x1, y1, x2, y2 in the image's pixels, with pixel i spanning i to i + 1. */
export type Box = readonly [number, number, number, number];
