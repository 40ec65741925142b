export { evaluateModel } from "./evaluate.js";
export { formatMetrics, formatVideoMetrics } from "./format.js";
export { readPredictions } from "./predictions.js";
export { evaluateFootage, scoreFootage } from "./videos.js";
