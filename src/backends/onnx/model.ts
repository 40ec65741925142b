/** Lowers a program to an ONNX model. */
import onnxProto from "onnx-proto";
import * as ir from "../../ir/index.js";
import type { HostTensors, Program } from "../../ir/index.js";
import { splitGroups } from "../../passes/split-groups.js";
import { alignByMixing, lowerProgram } from "../lowering.js";
import { OnnxGraph, valueInfo } from "./graph.js";
import { mapLowerings } from "./lower-maps.js";
import { regionLowerings } from "./lower-regions.js";
import { tensorLowerings } from "./lower-tensors.js";
import { STATE, UPDATED } from "./names.js";

const lowerings = { ...tensorLowerings, ...mapLowerings, ...regionLowerings };

/** The newest that TensorRT 8.2 reads. */
const DEPLOYMENT_OPSET = 13;
/** Gradients need a scatter that adds. */
const TRAINING_OPSET = 17;
const IR_VERSION = 8;

export interface ModelOptions {
  /** Stored in the model. Without them each variable is an input, and each update an output. */
  readonly weights?: HostTensors;
  readonly metadata?: Record<string, string>;
}

export function lowerToOnnx(grouped: Program, { weights, metadata = {} }: ModelOptions = {}): Uint8Array {
  const program = splitGroups(alignByMixing(grouped), (node) => node.op !== "conv_filter_grad" || ir.isDepthwise(node));
  const graph = new OnnxGraph();
  const lowered = lowerProgram(program, graph, lowerings);
  const roots = ir.rootsOf(program);

  const input = ir.inputsOf(roots).map((node) => valueInfo(node.attrs.name, node));
  for (const { name, shape } of ir.variablesOf(roots)) {
    if (weights) graph.constant(ir.named(weights, name).data, shape, STATE + name);
    else input.push(valueInfo(STATE + name, { dtype: "float32", shape }));
  }

  const updates = Object.entries(program.updates ?? {}).map(([name, value]) => [UPDATED + name, value] as const);
  const results = [...Object.entries(program.outputs), ...updates];
  for (const [name, value] of results) graph.expose(lowered(value), name);

  return onnxProto.onnx.ModelProto.encode({
    irVersion: IR_VERSION,
    producerName: "suavc",
    opsetImport: [{ domain: "", version: weights ? DEPLOYMENT_OPSET : TRAINING_OPSET }],
    metadataProps: Object.entries(metadata).map(([key, value]) => ({ key, value })),
    graph: {
      name: "detector",
      input,
      output: results.map(([name, value]) => valueInfo(name, value)),
      ...graph.finish(results.map(([name]) => name)),
    },
  }).finish();
}
