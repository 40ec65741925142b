/** Reads an exported file's metadata, which ONNX Runtime does not show to JavaScript. */
import type { ModelFacts } from "../../vision/model.js";
import type { Scaling } from "../../vision/scaling.js";

/** Node and browsers both have it, but the module must compile with the types of neither. */
declare const TextDecoder: new () => { decode(bytes: Uint8Array): string };

export type FileSettings = Omit<ModelFacts, "size" | "channels" | "batch">;

const NOT_A_MODEL = "The file is not an ONNX model, or is cut short.";

/** The values of one field of a protobuf message that holds only whole numbers, text and messages. */
function fieldsOf(message: Uint8Array, wanted: number): Uint8Array[] {
  let at = 0;
  function readNumber(): number {
    for (let value = 0, weight = 1; at < message.length; weight *= 128) {
      const byte = message[at++]!;
      value += (byte % 128) * weight;
      if (byte < 128) return value;
    }
    throw new Error(NOT_A_MODEL);
  }
  const [wholeNumber, withLength] = [0, 2];
  const values: Uint8Array[] = [];
  while (at < message.length) {
    const [tag, length] = [readNumber(), readNumber()];
    if (tag % 8 === wholeNumber) continue;
    if (tag % 8 !== withLength || at + length > message.length) throw new Error(NOT_A_MODEL);
    if (Math.floor(tag / 8) === wanted) values.push(message.subarray(at, at + length));
    at += length;
  }
  return values;
}

export function readSettings(file: Uint8Array): FileSettings {
  // Fields of ModelProto and StringStringEntryProto in onnx.proto.
  const [metadataField, keyField, valueField] = [14, 1, 2];
  const textOf = (entry: Uint8Array, field: number) =>
    new TextDecoder().decode(fieldsOf(entry, field)[0] ?? new Uint8Array());
  const entries = fieldsOf(file, metadataField);
  function valueOf(key: string): unknown {
    const entry = entries.find((entry) => textOf(entry, keyField) === key);
    return entry && JSON.parse(textOf(entry, valueField));
  }
  const format = valueOf("suavc_format");
  if (format === undefined) throw new Error("The file lacks the metadata that suavc export writes.");
  if (format !== 1 && format !== 2) throw new Error("The file is from a newer suavc. Build this module again with it.");
  return {
    classes: valueOf("classes"),
    threshold: valueOf("threshold"),
    thresholds: valueOf("thresholds"),
    nmsIou: valueOf("nms_iou"),
    scaling: (valueOf("scaling") as { uint16: Scaling }).uint16,
    past: valueOf("past") ?? [],
    depth: valueOf("depth"),
  } as FileSettings;
}
