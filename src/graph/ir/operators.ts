/** Every operator family, joined. A table over `Op` that misses a member fails to compile. */
import { convolutionRules, type ConvolutionSignatures } from "./ops/convolution.js";
import { elementwiseRules, type ElementwiseSignatures } from "./ops/elementwise.js";
import { layoutRules, type LayoutSignatures } from "./ops/layout.js";
import { normalizationRules, type NormalizationSignatures } from "./ops/normalization.js";
import { reductionRules, type ReductionSignatures } from "./ops/reductions.js";
import { regionRules, type RegionSignatures } from "./ops/regions.js";
import { resamplingRules, type ResamplingSignatures } from "./ops/resampling.js";
import { selectionRules, type SelectionSignatures } from "./ops/selection.js";
import { sourceRules, type SourceSignatures } from "./ops/sources.js";
import { nodeMaker, type Op, type Rules } from "./tensor.js";

export interface Signatures
  extends
    SourceSignatures,
    ElementwiseSignatures,
    LayoutSignatures,
    ReductionSignatures,
    SelectionSignatures,
    ConvolutionSignatures,
    NormalizationSignatures,
    ResamplingSignatures,
    RegionSignatures {}

export const rules: Rules<Op> = {
  ...sourceRules,
  ...elementwiseRules,
  ...layoutRules,
  ...reductionRules,
  ...selectionRules,
  ...convolutionRules,
  ...normalizationRules,
  ...resamplingRules,
  ...regionRules,
};

export const makeNode = nodeMaker(rules);
