/** Stands in for the constants that `suavc build` writes at the top of the generated module. */

export declare const CLASSES: readonly string[];
export declare const WIDTH: number;
export declare const HEIGHT: number;
export declare const CHANNELS: 1 | 3;
export type ClassName = (typeof CLASSES)[number];
