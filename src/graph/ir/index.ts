/** The graph's builders under one name: `import * as ir from "./index.js"`. */
export * from "./tensor.js";
export * from "./program.js";
export * from "./ops/convolution.js";
export * from "./ops/elementwise.js";
export * from "./ops/layout.js";
export * from "./ops/normalization.js";
export * from "./ops/reductions.js";
export * from "./ops/regions.js";
export * from "./ops/resampling.js";
export * from "./ops/selection.js";
export * from "./ops/sources.js";
