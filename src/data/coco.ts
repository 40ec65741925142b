export { SYNTHETIC_MARK } from "./formats/coco.js";
