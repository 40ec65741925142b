/** Lowers a program to an ONNX model. */
import onnxProto from "onnx-proto";
import * as ir from "../../ir/index.js";
import type { Program } from "../../ir/index.js";
import { optimize } from "../../passes/optimize.js";
import { lowerProgram } from "../lowering.js";
import { OnnxGraph, valueInfo } from "./graph.js";
import { mapLowerings } from "./lower-maps.js";
import { regionLowerings } from "./lower-regions.js";
import { roiAlignLowering } from "./lower-roi-align.js";
import { tensorLowerings } from "./lower-tensors.js";
import { STATE, UPDATED } from "./names.js";

const lowerings = { ...tensorLowerings, ...mapLowerings, ...regionLowerings, ...roiAlignLowering };

/** The newest that TensorRT 8.2 reads. */
const DEPLOYMENT_OPSET = 13;
/** The first whose RoiAlign has half-pixel centres and keeps boxes smaller than a cell. */
const ROI_ALIGN_OPSET = 16;
/** Gradients need a scatter that adds. */
const TRAINING_OPSET = 17;
const IR_VERSION = 8;

export interface ModelOptions {
  readonly metadata?: Record<string, string>;
  /** Keeps RoIAlign as one operator. Otherwise it becomes gathers and products, which ONNX Runtime runs faster. */
  readonly nativeRoiAlign?: boolean;
}

/** A program's weights are stored in the model. Without them each variable is an input, and each update an output. */
export function lowerToOnnx(given: Program, { metadata = {}, nativeRoiAlign }: ModelOptions = {}): Uint8Array {
  const program = nativeRoiAlign ? given : optimize(given, "without RoIAlign");
  const [graph, roots, { weights }] = [new OnnxGraph(), ir.rootsOf(program), program];

  const input = ir.inputsOf(roots).map((node) => valueInfo(node.attrs.name, node));
  for (const { name, shape } of ir.variablesOf(roots)) {
    if (weights) graph.constant(ir.named(weights, name).data, shape, STATE + name);
    else input.push(valueInfo(STATE + name, { dtype: "float32", shape }));
  }

  const lowered = lowerProgram(program, graph, lowerings);
  const updates = Object.entries(program.updates ?? {}).map(([name, value]) => [UPDATED + name, value] as const);
  const results = [...Object.entries(program.outputs), ...updates];
  for (const [name, value] of results) graph.expose(lowered(value), name);

  const aligns = ir.topologicalOrder(roots).some(({ op }) => op === "roi_align");
  const deploymentOpset = aligns ? ROI_ALIGN_OPSET : DEPLOYMENT_OPSET;
  return onnxProto.onnx.ModelProto.encode({
    irVersion: IR_VERSION,
    producerName: "suavc",
    opsetImport: [{ domain: "", version: weights ? deploymentOpset : TRAINING_OPSET }],
    metadataProps: Object.entries(metadata).map(([key, value]) => ({ key, value })),
    graph: {
      name: "detector",
      input,
      output: results.map(([name, value]) => valueInfo(name, value)),
      ...graph.finish(results.map(([name]) => name)),
    },
  }).finish();
}
