/**
 * The generated module's interface. `suavc build` copies this file and all that it uses into the module, so an
 * application runs the code of `suavc detect`. What it reaches may use no package, and only ES2020.
 */
import type { HostTensor } from "../../base/host-tensor.js";
import { frameDetector, type FrameDetector, type NamedDetection } from "../../vision/detector.js";
import { planesOf, type Model } from "../../vision/model.js";
import type { Pixels } from "../../vision/pixels.js";
import { readSettings, type FileSettings } from "./metadata.js";
import { CHANNELS, CLASSES, HEIGHT, WIDTH, type ClassName } from "./settings.js";

type FoundTarget = NamedDetection<ClassName>;
export type { FoundTarget as Detection, Pixels as Frame };

export type Detector = FrameDetector<ClassName>;

/** What is needed of onnxruntime-node or onnxruntime-web. */
export interface Runtime<Tensor> {
  readonly Tensor: new (type: "float32", data: Float32Array, dims: number[]) => Tensor;
}

/** What is needed of an InferenceSession. */
export interface Session<Tensor> {
  /** Older runtimes lack this. The file must then take WIDTH by HEIGHT, one frame at a time. */
  readonly inputMetadata?: readonly { readonly name: string; readonly shape?: readonly (number | string)[] }[];
  readonly outputNames?: readonly string[];
  run(feeds: { image: Tensor }): Promise<Readonly<Record<string, { readonly data: unknown }>>>;
}

function checkOutputs(names: readonly string[]): void {
  const missing = ["boxes", "scores", "labels", "count"].find((name) => !names.includes(name));
  if (missing) throw new Error(`The model has no output "${missing}". Use suavc export, without --raw.`);
}

function inputOf(shape: readonly (number | string)[], planes: number): Pick<Model, "batch" | "size"> {
  const [batch, channels, height, width] = shape;
  if (shape.length !== 4 || channels !== planes || typeof height !== "number" || typeof width !== "number") {
    throw new Error(
      `The model takes [${shape.join(", ")}], but this module was built for ${CHANNELS}-channel images. ` +
        "Build it from the model's spec.",
    );
  }
  return { batch: typeof batch === "number" && batch > 0 ? batch : 1, size: { width, height } };
}

type ModelFile = Uint8Array | ArrayBuffer;

const bytesOf = (file: ModelFile) => (ArrayBuffer.isView(file) ? file : new Uint8Array(file));

function settingsOf(file: ModelFile): FileSettings {
  if (typeof file !== "object")
    throw new Error("Give the exported file's bytes, not its name: they hold its settings.");
  const settings = readSettings(bytesOf(file));
  const [theirs, ours] = [JSON.stringify(settings.classes), JSON.stringify(CLASSES)];
  if (theirs !== ours) throw new Error(`The model's classes are ${theirs}, but this module was built for ${ours}.`);
  return settings;
}

/**
 * For a session of the application's own, which it opened from `file`. A session does not show its file's settings.
 * With `anyDepth`, it takes 16-bit frames though the model trained on 8-bit ones, or the reverse.
 */
export function createDetector<Tensor>(
  ort: Runtime<Tensor>,
  session: Session<Tensor>,
  file: ModelFile,
  { anyDepth = false } = {},
): Detector {
  const settings = { ...settingsOf(file), channels: CHANNELS, classes: CLASSES } as const;
  if (session.outputNames) checkOutputs(session.outputNames);
  const planes = planesOf(settings);
  const { batch, size } = inputOf(session.inputMetadata?.[0]?.shape ?? [1, planes, HEIGHT, WIDTH], planes);
  return frameDetector({
    ...settings,
    batch,
    size,
    depth: anyDepth ? undefined : settings.depth,
    async run({ shape, data }) {
      const outputs = await session.run({ image: new ort.Tensor("float32", data as Float32Array, [...shape]) });
      checkOutputs(Object.keys(outputs));
      const valuesOf = (name: string) => outputs[name]!.data as HostTensor["data"];
      const keep = valuesOf("scores").length / batch;
      return {
        boxes: { shape: [batch, keep, 4], data: valuesOf("boxes") },
        scores: { shape: [batch, keep], data: valuesOf("scores") },
        labels: { shape: [batch, keep], data: valuesOf("labels") },
      };
    },
  });
}

/**
 * Opens an exported file, and follows all that it was exported with. `options` go to ONNX Runtime, but for `anyDepth`.
 *
 * @example
 * const detector = await loadDetector(ort, await readFile("model.onnx"));
 * const detections = await detector.detect({ width, height, data });
 */
export async function loadDetector<Tensor, Options>(
  ort: Runtime<Tensor> & {
    readonly InferenceSession: {
      create(file: Uint8Array, options?: Options): Promise<Session<Tensor> & { release(): Promise<void> }>;
    };
  },
  file: ModelFile,
  options?: Options & { readonly anyDepth?: boolean },
): Promise<Detector & { close(): Promise<void> }> {
  settingsOf(file);
  const session = await ort.InferenceSession.create(bytesOf(file), options);
  try {
    return { ...createDetector(ort, session, file, options), close: () => session.release() };
  } catch (error) {
    await session.release();
    throw error;
  }
}
