/** Stands in for the constants that `suavc build` writes at the top of the generated module. */
import type { Scaling } from "../../vision/scaling.js";

export declare const CLASSES: readonly string[];
export declare const WIDTH: number;
export declare const HEIGHT: number;
export declare const CHANNELS: 1 | 3;
export declare const SCALING: Scaling;
export declare const NMS_IOU: number;
export type ClassName = (typeof CLASSES)[number];
