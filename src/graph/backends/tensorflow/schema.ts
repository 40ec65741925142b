/** The fields of TensorFlow's SavedModel format that a graph with no variables folder needs. */
import protobuf from "protobufjs";
import { SERVING_TAG } from "./signatures.js";

const SCHEMA = `
  syntax = "proto3";
  message Dim { int64 size = 1; }
  message Shape { repeated Dim dim = 2; }
  message Tensor { int32 dtype = 1; Shape shape = 2; bytes content = 4; }
  message List { repeated int64 i = 3; }
  message Attr {
    oneof value { List list = 1; string s = 2; int64 i = 3; float f = 4; bool b = 5; int32 type = 6; Shape shape = 7; Tensor tensor = 8; }
  }
  message Node { string name = 1; string op = 2; repeated string input = 3; map<string, Attr> attr = 5; }
  message Versions { int32 producer = 1; }
  message Graph { repeated Node node = 1; Versions versions = 4; }
  message TensorInfo { string name = 1; int32 dtype = 2; Shape shape = 3; }
  message Signature { map<string, TensorInfo> inputs = 1; map<string, TensorInfo> outputs = 2; }
  message MetaInfo { repeated string tags = 4; }
  message MetaGraph { MetaInfo info = 1; Graph graph = 2; map<string, Signature> signatures = 5; }
  message SavedModel { int64 version = 1; repeated MetaGraph graphs = 2; }
`;

/** The GraphDef version of TensorFlow 2.8, the oldest library that the graphs are run on. */
const PRODUCER = 987;

export const DATA_TYPES = { float32: 1, int32: 3, int64: 9, bool: 10, float16: 19, int8: 6, uint8: 4 } as const;

export interface ShapeProto {
  dim: { size: number }[];
}

export type Attr =
  | { list: { i: readonly number[] } }
  | { s: string }
  | { i: number }
  | { f: number }
  | { b: boolean }
  | { type: number }
  | { shape: ShapeProto }
  | { tensor: { dtype: number; shape: ShapeProto; content: Uint8Array } };

export interface NodeDef {
  name: string;
  op: string;
  input: readonly string[];
  attr: Record<string, Attr>;
}

export interface TensorInfo {
  name: string;
  dtype: number;
  shape: ShapeProto;
}

export interface SignatureDef {
  inputs: Record<string, TensorInfo>;
  outputs: Record<string, TensorInfo>;
}

export function shapeProto(shape: readonly number[]): ShapeProto {
  return { dim: shape.map((size) => ({ size })) };
}

export function encodeSavedModel(node: readonly NodeDef[], signatures: Record<string, SignatureDef>): Uint8Array {
  const graphs = [{ info: { tags: [SERVING_TAG] }, graph: { node, versions: { producer: PRODUCER } }, signatures }];
  return protobuf.parse(SCHEMA).root.lookupType("SavedModel").encode({ version: 1, graphs }).finish();
}
