/**
 * The generated module's interface. `suavc build` copies this file and all that it uses into the module, so an
 * application runs the code of `suavc detect`. What it reaches may use no package, and only ES2020.
 */
import type { HostTensor } from "../../base/host-tensor.js";
import { detectIn, type NamedDetection } from "../../vision/detector.js";
import type { Model } from "../../vision/model.js";
import type { Pixels } from "../../vision/pixels.js";
import { readSettings, type FileSettings } from "./metadata.js";
import { CHANNELS, CLASSES, HEIGHT, NMS_IOU, SCALING, WIDTH, type ClassName } from "./settings.js";

type FoundTarget = NamedDetection<ClassName>;
export type { FoundTarget as Detection, Pixels as Frame };

export interface Detector {
  /**
   * The detections that pass the file's threshold, best first, in a frame of any size.
   * Leave the frame's data unchanged until they have come.
   */
  detect(frame: Pixels): Promise<FoundTarget[]>;
}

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

function inputOf(shape: readonly (number | string)[]): Pick<Model, "batch" | "channels" | "size"> {
  const [batch, channels, height, width] = shape;
  if (shape.length !== 4 || channels !== CHANNELS || typeof height !== "number" || typeof width !== "number") {
    throw new Error(
      `The model takes [${shape.join(", ")}], but this module was built for ${CHANNELS}-channel images. ` +
        "Build it from the model's spec.",
    );
  }
  return { batch: typeof batch === "number" && batch > 0 ? batch : 1, channels, size: { width, height } };
}

function detectorOf<Tensor>(ort: Runtime<Tensor>, session: Session<Tensor>, settings: FileSettings): Detector {
  if (session.outputNames) checkOutputs(session.outputNames);
  const input = inputOf(session.inputMetadata?.[0]?.shape ?? [1, CHANNELS, HEIGHT, WIDTH]);

  const model: { -readonly [Fact in keyof Model]: Model[Fact] } = {
    ...settings,
    ...input,
    // The file's threshold shows in `count`: a score passes if it is as high as any that was ever counted.
    threshold: Infinity,
    async run({ shape, data }) {
      const outputs = await session.run({ image: new ort.Tensor("float32", data as Float32Array, [...shape]) });
      checkOutputs(Object.keys(outputs));
      const valuesOf = (name: string) => outputs[name]!.data as HostTensor["data"];
      const scores = valuesOf("scores");
      const keep = scores.length / input.batch;
      valuesOf("count").forEach((count, slot) => {
        const last = count > 0 ? scores[slot * keep + count - 1]! : Infinity;
        if (last < model.threshold) model.threshold = last;
      });
      return {
        boxes: { shape: [input.batch, keep, 4], data: valuesOf("boxes") },
        scores: { shape: [input.batch, keep], data: scores },
        labels: { shape: [input.batch, keep], data: valuesOf("labels") },
      };
    },
  };

  return { detect: (frame) => detectIn(model, frame) as Promise<FoundTarget[]> };
}

/**
 * For a session of the application's own. A session does not show its file's metadata, so the classes, SCALING and
 * NMS_IOU are this module's. `loadDetector` reads them from the file.
 */
export function createDetector<Tensor>(ort: Runtime<Tensor>, session: Session<Tensor>): Detector {
  return detectorOf(ort, session, { classes: CLASSES, scaling: SCALING, nmsIou: NMS_IOU });
}

/**
 * Opens an exported file, and follows all that it was exported with. `options` go to ONNX Runtime.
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
  file: Uint8Array | ArrayBuffer,
  options?: Options,
): Promise<Detector & { close(): Promise<void> }> {
  if (typeof file === "string") throw new Error("loadDetector takes the file's bytes, not its name.");
  const bytes = ArrayBuffer.isView(file) ? file : new Uint8Array(file);
  const settings = readSettings(bytes);
  const [theirs, ours] = [JSON.stringify(settings.classes), JSON.stringify(CLASSES)];
  if (theirs !== ours) throw new Error(`The model's classes are ${theirs}, but this module was built for ${ours}.`);
  const session = await ort.InferenceSession.create(bytes, options);
  try {
    return { ...detectorOf(ort, session, settings), close: () => session.release() };
  } catch (error) {
    await session.release();
    throw error;
  }
}
