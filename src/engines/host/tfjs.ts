/** Runs a SavedModel's signatures with tfjs-node-gpu. State stays in TensorFlow, on the device. */
import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { createRequire } from "node:module";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { HostTensor, HostTensors } from "../../base/host-tensor.js";
import { READ_STATE, SERVING_TAG, WRITE_STATE } from "../../graph/backends/tensorflow/signatures.js";
import { mapValues, named } from "../../graph/ir/index.js";
import type { Device, Lowered, Runner } from "../protocol.js";

// The package is optional and may live in the cache, so the little that is used is typed here.
interface TfTensor {
  shape: number[];
  dataSync(): HostTensor["data"];
}
interface TfSignature {
  signature: { inputs: Record<string, unknown> };
  predict(feeds: Record<string, TfTensor>): Record<string, TfTensor>;
}
interface Tfjs {
  tensor(data: HostTensor["data"], shape: readonly number[]): TfTensor;
  dispose(tensors: Record<string, TfTensor>[]): void;
  backend(): { isUsingGpuDevice: boolean; binding: { TF_Version: string } };
  node: { loadSavedModel(folder: string, tags: string[], signature: string): Promise<TfSignature> };
}

/**
 * TensorFlow copies a feed that is misaligned, and borrows one that is not. A borrowed array is given back by
 * whichever of its threads drops it last, and the binding's release corrupts the heap off the main thread.
 */
function misaligned(data: HostTensor["data"]): HostTensor["data"] {
  // A buffer starts on a multiple of eight bytes.
  if (data.byteOffset % 8 === 4) return data;
  const room = data instanceof Int32Array ? new Int32Array(data.length + 1) : new Float32Array(data.length + 1);
  room.set(data, 1);
  return room.subarray(1);
}

async function loadSignatures(tf: Tfjs, savedModel: Uint8Array, names: string[]): Promise<Record<string, TfSignature>> {
  const folder = await mkdtemp(join(tmpdir(), "suavc-graph-"));
  try {
    await writeFile(join(folder, "saved_model.pb"), savedModel);
    // Signatures that are opened from one folder share one session, and so their variables.
    const signatures: Record<string, TfSignature> = {};
    for (const name of names) signatures[name] = await tf.node.loadSavedModel(folder, [SERVING_TAG], name);
    return signatures;
  } finally {
    await rm(folder, { recursive: true, force: true });
  }
}

export async function openTfjs(
  { packageDir, savedModel, programs }: Extract<Lowered, { engine: "tfjs" }>,
  device: Device,
): Promise<Runner> {
  const tf = createRequire(import.meta.url)(packageDir) as Tfjs;
  const { isUsingGpuDevice, binding } = tf.backend();
  // TensorFlow would take the CPU without a word.
  if (device === "gpu" && !isUsingGpuDevice)
    throw new Error(`TensorFlow ${binding.TF_Version} found no GPU that it can use`);
  const signatures = await loadSignatures(tf, savedModel, [...programs, READ_STATE, WRITE_STATE]);

  const run = (program: string, feeds: HostTensors): HostTensors => {
    const model = named(signatures, program);
    const inputs = mapValues(model.signature.inputs, (_, name) =>
      tf.tensor(misaligned(named(feeds, name).data), named(feeds, name).shape),
    );
    const outputs = model.predict(inputs);
    const results = mapValues(outputs, (tensor) => ({ shape: tensor.shape, data: tensor.dataSync() }));
    tf.dispose([inputs, outputs]);
    return results;
  };
  return {
    description: `TensorFlow ${binding.TF_Version} on the ${device === "gpu" ? "GPU (CUDA)" : "CPU"}`,
    run,
    read: () => run(READ_STATE, {}),
    write: (state) => void run(WRITE_STATE, state),
  };
}
