/** Reads what an exported file says about itself. */
import onnxProto, { type onnx } from "onnx-proto";
import { UserError } from "../base/errors.js";
import { bytesOf } from "../graph/backends/lowering.js";
import { NMS_IOU } from "../graph/backends/onnx/names.js";
import { decodeMetadata, type ModelFacts, type Provenance } from "./model-facts.js";
import { withOptions, type OperatingOptions } from "./operating.js";

const { ModelProto } = onnxProto.onnx;

export interface OnnxModel {
  readonly bytes: Uint8Array;
  readonly facts: ModelFacts;
  readonly provenance: Provenance;
}

function decode(bytes: Uint8Array, file: string): onnx.ModelProto & { graph: onnx.IGraphProto } {
  try {
    const model = ModelProto.decode(bytes);
    if (model.graph) return Object.assign(model, { graph: model.graph });
  } catch {
    // Protobuf's own message names only a byte offset.
  }
  throw new UserError(
    `${file} is not an ONNX model, or is cut short`,
    "give a run's folder, or a file from `suavc export`",
  );
}

/** A different `nmsIou` is written into the returned copy of the model. */
export function readOnnxModel(
  bytes: Uint8Array,
  file: string,
  changes: OperatingOptions & { readonly nmsIou?: number },
): OnnxModel {
  const model = decode(bytes, file);
  const { provenance, ...stored } = decodeMetadata(
    Object.fromEntries(model.metadataProps.map(({ key, value }) => [key ?? "", value ?? ""])),
    file,
  );
  const nmsLimit = model.graph.initializer?.find(({ name }) => name === NMS_IOU);
  if (!nmsLimit)
    throw new UserError(`${file} is a --raw export, which selects no boxes`, "export it again without --raw");

  const sizes = model.graph.input?.[0]?.type?.tensorType?.shape?.dim?.map(({ dimValue }) => Number(dimValue)) ?? [];
  const [batch = 0, planes = 0, height = 0, width = 0] = sizes;
  const channels = planes / (1 + stored.past.length);
  if ((channels !== 1 && channels !== 3) || !(width > 0 && height > 0))
    throw new UserError(`${file} does not take N×C×H×W images of a fixed size`);

  const { nmsIou = stored.nmsIou } = changes;
  // A dynamic batch reads as 0.
  const facts = { ...stored, channels, size: { width, height }, batch: batch || 1, nmsIou } as const;
  nmsLimit.rawData = bytesOf(Float32Array.of(nmsIou));
  return {
    bytes: nmsIou === stored.nmsIou ? bytes : ModelProto.encode(model).finish(),
    facts: withOptions(facts, provenance.alarmCurves, changes),
    provenance,
  };
}
