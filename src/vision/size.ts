/** Sizes, in pixels. */

export interface Size {
  readonly width: number;
  readonly height: number;
}

export function formatSize({ width, height }: Size): string {
  return `${width}x${height}`;
}

/** To a tenth of a pixel. */
export function formatRoundedSize({ width, height }: Size): string {
  return formatSize({ width: Number(width.toFixed(1)), height: Number(height.toFixed(1)) });
}
