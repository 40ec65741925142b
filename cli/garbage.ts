/**
 * V8 counts pixels toward the heap's growth, and so collects a small heap in full after every few frames or batches.
 * That took a tenth of the time. The setting holds for the whole process, so the library leaves it alone.
 */
import { getHeapStatistics, setFlagsFromString } from "node:v8";
import { clamp } from "../src/base/lists.js";

const BYTES_BETWEEN_COLLECTIONS = 96 << 20;
/** About the range in which V8 itself chooses. */
const PERCENT = { least: 50, most: 400 };

export function spaceOutCollections(): void {
  const adjust = () => {
    const percent = Math.round((100 * BYTES_BETWEEN_COLLECTIONS) / getHeapStatistics().used_heap_size);
    setFlagsFromString(`--heap-growing-percent=${clamp(percent, PERCENT.least, PERCENT.most)}`);
  };
  setInterval(adjust, 1000).unref();
}
