/** Reading and changing a lowered ONNX model. Its nodes are in running order, and a value is its name. */
import onnxProto, { type onnx } from "onnx-proto";
import { bytesOf } from "../backends/lowering.js";

const { AttributeProto, ModelProto, TensorProto } = onnxProto.onnx;
export const { FLOAT, FLOAT16, INT8, UINT8, INT32 } = TensorProto.DataType;

export interface Step {
  readonly opType: string;
  readonly input: string[];
  readonly output: [string, ...string[]];
  readonly attribute: onnx.IAttributeProto[];
}

export interface Constant {
  readonly name: string;
  readonly dataType: number;
  readonly dims: number[];
  readonly rawData: Uint8Array;
}

export interface EditedModel {
  /** The file that it came from, for its inputs, opset and metadata. */
  readonly source: onnx.IModelProto;
  readonly steps: readonly Step[];
  readonly constants: ReadonlyMap<string, Constant>;
  readonly outputs: readonly (onnx.IValueInfoProto & { readonly name: string })[];
}

export function parseModel(bytes: Uint8Array): EditedModel {
  const source = ModelProto.decode(bytes);
  const { node, initializer, output } = source.graph as onnx.GraphProto;
  const constants = (initializer as Constant[]).map(({ name, dataType, dims, rawData }) => {
    return [name, { name, dataType, dims: dims.map(Number), rawData }] as const;
  });
  const steps = (node as Step[]).map(({ opType, input, output, attribute }) => ({ opType, input, output, attribute }));
  return { source, steps, constants: new Map(constants), outputs: output as EditedModel["outputs"] };
}

/** A file with the outputs whose names start with `prefix`, which they lose, and with only what they need. */
export function serializeModel({ source, steps, constants, outputs }: EditedModel, prefix: string): Uint8Array {
  const kept = outputs.filter(({ name }) => name.startsWith(prefix));
  const needed = new Set(kept.map(({ name }) => name));
  const bare = new Map(kept.map(({ name }) => [name, name.slice(prefix.length)]));
  const live = steps.toReversed().filter(({ input, output }) => {
    const isLive = output.some((name) => needed.has(name));
    if (isLive) input.forEach((name) => needed.add(name));
    return isLive;
  });
  const renamed = (name: string) => bare.get(name) ?? name;
  const graph = {
    ...source.graph,
    node: live.reverse().map((step) => {
      return { ...step, name: step.output[0], input: step.input.map(renamed), output: step.output.map(renamed) };
    }),
    initializer: [...constants.values()].filter(({ name }) => needed.has(name)),
    output: kept.map((output) => ({ ...output, name: renamed(output.name) })),
  };
  return ModelProto.encode({ ...source, graph }).finish();
}

export function makeStep(
  opType: string,
  input: string[],
  output: string,
  attrs: Record<string, number | number[]> = {},
): Step {
  const { INT, INTS } = AttributeProto.AttributeType;
  const attribute = Object.entries(attrs).map(([name, value]) =>
    typeof value === "number" ? { name, type: INT, i: value } : { name, type: INTS, ints: value },
  );
  return { opType, input, output: [output], attribute };
}

export function makeConstant(name: string, dataType: number, dims: number[], data: ArrayBufferView): Constant {
  return { name, dataType, dims, rawData: bytesOf(data) };
}

/** A copy, since the bytes in a file are not aligned. */
export function floatsOf({ rawData }: Constant): Float32Array {
  return new Float32Array(new Uint8Array(rawData).buffer);
}

const LAYERS = new Set(["Conv", "MatMul", "Gemm"]);
/** Their other operands are shapes, indices or boxes. */
const FIRST_OPERAND_ONLY = new Set(["Reshape", "Resize", "Slice", "Gather", "Expand", "Pad", "ReduceSum", "RoiAlign"]);

/** How many of a step's operands, from the first, hold its data. */
export function dataOperands({ opType, input }: Step): number {
  return FIRST_OPERAND_ONLY.has(opType) ? 1 : opType === "Cast" ? 0 : input.length;
}

export function isLayer({ opType }: Step): boolean {
  return LAYERS.has(opType);
}

/**
 * The values on the way into a layer. What the last layers give is not among them, nor is anything
 * made from that: so no box, score or proposal is.
 */
export function featuresOf({ steps }: EditedModel): Set<string> {
  const features = new Set<string>();
  for (const step of steps.toReversed()) {
    if (!isLayer(step) && !features.has(step.output[0])) continue;
    for (const name of step.input.slice(0, dataOperands(step))) features.add(name);
  }
  return features;
}
