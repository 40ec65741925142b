/** Lowers programs to one SavedModel. Each is a signature, and all share their variables. */
import * as ir from "../../ir/index.js";
import type { Program, Variable } from "../../ir/index.js";
import { optimize } from "../../passes/optimize.js";
import { lowerProgram } from "../lowering.js";
import { controlInputs, stored, TensorFlowGraph, typeAttr, type Stored } from "./graph.js";
import { mapLowerings } from "./lower-maps.js";
import { regionLowerings } from "./lower-regions.js";
import { tensorLowerings } from "./lower-tensors.js";
import { postponeStateArithmetic } from "./postpone.js";
import { DATA_TYPES, encodeSavedModel, shapeProto, type SignatureDef, type TensorInfo } from "./schema.js";
import { READ_STATE, WRITE_STATE } from "./signatures.js";

const lowerings = { ...tensorLowerings, ...mapLowerings, ...regionLowerings };

function signature(
  graph: TensorFlowGraph,
  inputs: Record<string, Stored>,
  outputs: Record<string, Stored>,
  assignments: readonly string[],
): SignatureDef {
  const info = ({ ref, dtype, shape }: Stored): TensorInfo => ({
    name: `${ref}:0`,
    dtype: DATA_TYPES[dtype],
    shape: shapeProto(shape),
  });
  // A session runs only what its outputs depend on, so each output waits for the assignments.
  const assigned = controlInputs([graph.emit("NoOp", controlInputs(assignments), {})]);
  const result = (value: Stored, name: string) => {
    const operands = [graph.arranged(value), ...assigned];
    return stored(
      graph.emit("Identity", operands, { T: typeAttr(value.dtype) }, JSON.stringify([name, operands])),
      value,
    );
  };
  return { inputs: ir.mapValues(inputs, info), outputs: ir.mapValues(ir.mapValues(outputs, result), info) };
}

function programSignature(graph: TensorFlowGraph, given: Program, variables: readonly Variable[]): SignatureDef {
  const program = optimize(given, "without RoIAlign");
  const lowered = lowerProgram(program, graph, lowerings);
  const assignments = variables.flatMap((variable) => {
    const value = program.updates?.[variable.name];
    return value ? graph.assign(variable, lowered(value), [graph.read(variable).ref]) : [];
  });
  const inputs = Object.fromEntries(ir.inputsOf(ir.rootsOf(program)).map((node) => [node.attrs.name, lowered(node)]));
  return signature(graph, inputs, ir.mapValues(program.outputs, lowered), assignments);
}

/** `nativeGroups` is for a GPU, which has kernels for grouped convolution. */
export function lowerToSavedModel(given: Record<string, Program>, { nativeGroups = false } = {}): Uint8Array {
  const programs = nativeGroups ? given : ir.mapValues(given, (program) => optimize(program, "without groups"));
  const graph = new TensorFlowGraph();
  const variables = ir.variablesOf(Object.values(programs).flatMap(ir.rootsOf));
  const byName = Object.fromEntries(variables.map((variable) => [variable.name, variable]));
  const fed = ({ name, shape }: Variable) => graph.placeholder(`state ${name}`, { shape, dtype: "float32" });
  const read = (variable: Variable) => graph.read(variable);

  const done = stored(graph.float(1), { shape: [], dtype: "float32" });
  const writes = variables.map((variable) => graph.assign(variable, fed(variable), []));
  const signatures = {
    ...ir.mapValues(programs, (program) => programSignature(graph, program, variables)),
    [WRITE_STATE]: signature(graph, ir.mapValues(byName, fed), { done }, writes),
    [READ_STATE]: signature(graph, {}, ir.mapValues(byName, read), []),
  };
  return encodeSavedModel(postponeStateArithmetic(graph.nodes, Object.values(signatures)), signatures);
}
