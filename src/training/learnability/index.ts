export { assessLearnability } from "./assess.js";
export { formatLearnability } from "./format.js";
export { MOST_UNLEARNABLE, type Learnability } from "./report.js";
