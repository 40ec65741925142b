/**
 * The safetensors format: the header's length in 8 bytes, the header in JSON, then each tensor's
 * values in row-major order. It is little-endian, as is every machine that an engine runs on.
 */
import { Float16Array } from "@petamoriken/float16";
import { z } from "zod";
import { UserError } from "../../base/errors.js";
import type { HostTensor, HostTensors } from "../../base/host-tensor.js";
import { elementCount } from "../../graph/ir/index.js";

const LENGTH_BYTES = 8;
/** The reference implementation's limit. */
const MAX_HEADER_BYTES = 100_000_000;

const count = z.int().nonnegative();
const headerSchema = z
  .object({ __metadata__: z.record(z.string(), z.string()).nullish() })
  .catchall(z.object({ dtype: z.string(), shape: z.array(count), data_offsets: z.tuple([count, count]) }));

const readers = new Map<string, { bytes: number; read: (buffer: ArrayBuffer) => HostTensor["data"] }>([
  ["F32", { bytes: 4, read: (buffer) => new Float32Array(buffer) }],
  ["F64", { bytes: 8, read: (buffer) => new Float32Array(new Float64Array(buffer)) }],
  ["F16", { bytes: 2, read: (buffer) => Float32Array.from(new Float16Array(buffer)) }],
  ["BF16", { bytes: 2, read: (buffer) => widenBrainFloats(new Uint16Array(buffer)) }],
  ["I32", { bytes: 4, read: (buffer) => new Int32Array(buffer) }],
]);

export interface Safetensors {
  readonly tensors: HostTensors;
  readonly metadata: Record<string, string>;
  /** The type of each tensor that the graph has no type for, such as PyTorch's I64 `num_batches_tracked`. */
  readonly skipped: Record<string, string>;
}

export function encodeSafetensors(tensors: HostTensors, metadata?: Record<string, string>): Uint8Array {
  let end = 0;
  const entries = Object.entries(tensors).map(([name, { shape, data }]) => {
    if (data.length !== elementCount(shape)) throw new Error(`${name} has ${data.length} values for [${shape.join()}]`);
    const dtype = data instanceof Int32Array ? "I32" : "F32";
    return [name, { dtype, shape, data_offsets: [end, (end += data.byteLength)] }] as const;
  });
  const header = Buffer.from(JSON.stringify({ __metadata__: metadata, ...Object.fromEntries(entries) }));
  // Padding aligns the values, for readers that map the file into memory.
  const headerBytes = Math.ceil(header.length / LENGTH_BYTES) * LENGTH_BYTES;
  const length = Buffer.alloc(LENGTH_BYTES);
  length.writeBigUInt64LE(BigInt(headerBytes));
  return Buffer.concat([
    length,
    header,
    Buffer.alloc(headerBytes - header.length, " "),
    ...Object.values(tensors).map(({ data }) => new Uint8Array(data.buffer, data.byteOffset, data.byteLength)),
  ]);
}

/** Every floating-point type of 16 bits or more is read as float32. The result shares no memory with `bytes`. */
export function decodeSafetensors(bytes: Uint8Array, fileName: string): Safetensors {
  const file = Buffer.from(bytes.buffer, bytes.byteOffset, bytes.byteLength);
  const { header, body } = splitFile(file, fileName);
  const { __metadata__: metadata, ...entries } = header;

  let end = 0;
  const spans = Object.values(entries).map((entry) => entry.data_offsets);
  for (const [from, to] of spans.sort((a, b) => a[0] - b[0] || a[1] - b[1])) {
    if (from !== end || to < from) throw corrupt(fileName, "its tensors overlap or leave gaps");
    end = to;
  }
  if (end > body.length) throw truncated(fileName, file.length, `${file.length - body.length + end}`);
  if (end < body.length) throw corrupt(fileName, `${body.length - end} bytes follow its last tensor`);

  const tensors: HostTensors = {};
  const skipped: Record<string, string> = {};
  for (const [name, { dtype, shape, data_offsets: span }] of Object.entries(entries)) {
    const reader = readers.get(dtype);
    if (!reader) {
      skipped[name] = dtype;
      continue;
    }
    const stored = body.subarray(...span);
    if (stored.length !== elementCount(shape) * reader.bytes) {
      throw corrupt(fileName, `${name} is ${dtype} [${shape.join(", ")}] but has ${stored.length} bytes`);
    }
    // The copy also aligns the values, which the format does not promise.
    tensors[name] = { shape, data: reader.read(new Uint8Array(stored).buffer) };
  }
  return { tensors, metadata: metadata ?? {}, skipped };
}

function splitFile(file: Buffer, fileName: string) {
  if (file.length === 0) throw new UserError(`${fileName} is empty.`, "Copy or download it again.");
  const headerBytes = file.length > LENGTH_BYTES ? Number(file.readBigUInt64LE()) : Infinity;
  if (headerBytes > MAX_HEADER_BYTES || file.toString("latin1", LENGTH_BYTES, LENGTH_BYTES + 1) !== "{") {
    throw otherFormat(file, fileName);
  }
  const start = LENGTH_BYTES + headerBytes;
  if (start > file.length) throw truncated(fileName, file.length, `at least ${start}`);
  let json: unknown;
  try {
    json = JSON.parse(file.toString("utf8", LENGTH_BYTES, start));
  } catch {
    throw corrupt(fileName, "its header is not JSON");
  }
  const parsed = headerSchema.safeParse(json);
  if (!parsed.success) throw corrupt(fileName, `its header is wrong at ${parsed.error.issues[0]!.path.join(" > ")}`);
  return { header: parsed.data, body: file.subarray(start) };
}

/** Names the files that people most often have in place of the weights. */
function otherFormat(file: Buffer, fileName: string): UserError {
  const opening = file.toString("latin1", 0, 256);
  if (/^version https:\/\/git-lfs/.test(opening)) {
    return new UserError(`${fileName} is a Git LFS pointer, not the weights.`, "Run git lfs pull in its repository.");
  }
  // torch.save writes a zip archive around a pickle, and before PyTorch 1.6 wrote a bare one.
  const isArchive = opening.startsWith("PK\x03\x04");
  if (isArchive ? opening.includes("data.pkl") : file[0] === 0x80 && [2, 3, 4, 5].includes(file[1]!)) {
    return new UserError(
      `${fileName} is a PyTorch pickle, not a safetensors file.`,
      `Convert its state dict: python -c "import sys, torch, safetensors.torch as st; ` +
        `st.save_file(torch.load(sys.argv[1], 'cpu', weights_only=True), sys.argv[2])" IN.pth OUT.safetensors`,
    );
  }
  if (isArchive || opening.startsWith("\x1f\x8b")) {
    return new UserError(`${fileName} is a compressed archive, not a safetensors file.`, "Unpack it first.");
  }
  if (/^\s*<(!doctype|html)/i.test(opening)) {
    return new UserError(
      `${fileName} is a web page, not a safetensors file.`,
      "On Hugging Face, the file itself is at the address with /resolve/ in place of /blob/.",
    );
  }
  if (file.length <= LENGTH_BYTES) return truncated(fileName, file.length, `more than ${LENGTH_BYTES}`);
  return new UserError(`${fileName} is not a safetensors file: it does not begin with that format's header.`);
}

function truncated(fileName: string, has: number, needs: string): UserError {
  return new UserError(
    `${fileName} is truncated: it has ${has} bytes and needs ${needs}.`,
    "Copy or download it again.",
  );
}

function corrupt(fileName: string, cause: string): UserError {
  return new UserError(`${fileName} is corrupt: ${cause}.`, "Copy or download it again.");
}

/** A bfloat16 is the upper half of a float32. */
function widenBrainFloats(upperHalves: Uint16Array): Float32Array {
  const bits = new Uint32Array(upperHalves);
  for (let i = 0; i < bits.length; i++) bits[i]! <<= 16;
  return new Float32Array(bits.buffer);
}
