/** The text of the generated module below its constants. It fits frames as src/data and src/detect do. */
import type { Scaling } from "../../plan.js";
import { rangeText } from "./range.js";

const TYPES = `
/** Pixels of 8 or 16 bits, row by row, channels interleaved. A canvas's ImageData is a Frame. */
export interface Frame {
  readonly width: number;
  readonly height: number;
  /** Grey, RGB or RGBA. When left out, it follows from the length of \`data\`. */
  readonly channels?: number;
  readonly data: Uint8Array | Uint8ClampedArray | Uint16Array;
}

export interface Detection {
  /** x1, y1, x2, y2 in the frame's pixels. */
  readonly box: readonly [number, number, number, number];
  readonly score: number;
  readonly class: ClassName;
}

export interface Detector {
  /** The detections that pass the model's threshold, best first. */
  detect(frame: Frame): Promise<Detection[]>;
}

/** What is needed of onnxruntime-node or onnxruntime-web. */
export interface Runtime<Tensor> {
  readonly Tensor: new (type: "float32", data: Float32Array, dims: number[]) => Tensor;
}

/** What is needed of an InferenceSession. */
export interface Session<Tensor> {
  /** Older runtimes lack this, and refuse an input of the wrong size themselves. */
  readonly inputMetadata?: readonly { readonly name: string; readonly shape?: readonly (number | string)[] }[];
  run(feeds: { image: Tensor }): Promise<Readonly<Record<string, { readonly data: unknown }>>>;
}
`;

/** For a model of 1 or 3 channels: the function that reads one of them from a frame's pixel. */
const LEVEL = {
  1: `
/** The grey level of the pixel that starts at \`at\`: BT.601 luma, as in training. */
function level(data: Frame["data"], step: number, at: number): number {
  return step === 1 ? data[at]! : (19595 * data[at]! + 38470 * data[at + 1]! + 7471 * data[at + 2]! + 32768) >>> 16;
}
`,
  3: `
/** One channel of the pixel that starts at \`at\`. Grey serves for all three. */
function level(data: Frame["data"], step: number, at: number, channel: number): number {
  return data[step === 1 ? at : at + channel]!;
}
`,
};

const fitting = (channels: 1 | 3, scaling: Scaling) => `
/** Checks the frame, and gives its values per pixel. */
function pixelStep({ width, height, channels, data }: Frame): number {
  const size = \`\${width}x\${height}\`;
  if (![width, height].every((side) => Number.isInteger(side) && side > 0)) {
    throw new Error(\`A frame's size must be whole numbers above 0, not \${size}.\`);
  }
  if (width > WIDTH || height > HEIGHT) {
    throw new Error(
      \`The frame is \${size}, larger than the model's \${WIDTH}x\${HEIGHT}. \` +
        \`Run suavc export and suavc build with --size \${size}.\`,
    );
  }
  if (!/Uint(8|8Clamped|16)Array/.test(Object.prototype.toString.call(data))) {
    throw new Error("A frame's data must be a Uint8Array, a Uint8ClampedArray or a Uint16Array.");
  }
  const step = channels ?? data.length / (width * height);
  if (![1, 3, 4].includes(step) || data.length !== width * height * step) {
    throw new Error(\`A \${size} frame needs 1, 3 or 4 values a pixel (grey, RGB or RGBA), not \${data.length} in all.\`);
  }
  return step;
}
${LEVEL[channels]}${rangeText(channels, scaling)}
/** Planes of levels from 0 to 1, with the frame at the top left and its mean level in the rest. */
function toInput(frame: Frame): Float32Array {
  const step = pixelStep(frame);
  const { width, height, data } = frame;
  const [low, span] = data.BYTES_PER_ELEMENT === 1 ? [0, 255] : ${scaling.kind === "levels" ? "RANGE" : "rangeOf(frame, step)"};
  const input = new Float32Array(CHANNELS * HEIGHT * WIDTH);
  for (let channel = 0; channel < CHANNELS; channel++) {
    const plane = input.subarray(channel * HEIGHT * WIDTH, (channel + 1) * HEIGHT * WIDTH);
    let sum = 0;
    for (let y = 0, at = 0; y < height; y++) {
      for (let x = 0; x < width; x++, at += step) {
        const value = level(data, step, at${channels === 3 ? ", channel" : ""});
        plane[y * WIDTH + x] = Math.min(1, Math.max(0, (value - low) / span));
        sum += plane[y * WIDTH + x]!;
      }
    }
    const mean = sum / (width * height);
    for (let y = 0; y < HEIGHT; y++) plane.fill(mean, y * WIDTH + (y < height ? width : 0), (y + 1) * WIDTH);
  }
  return input;
}
`;

const DETECTOR = `
function checkInput(shape: readonly (number | string)[]): void {
  const expected = [1, CHANNELS, HEIGHT, WIDTH];
  const fits = (length: number | string, axis: number) => typeof length === "string" || length === expected[axis];
  if (shape.length === expected.length && shape.every(fits)) return;
  throw new Error(
    \`The model takes [\${shape.join(", ")}], but this module was built for [\${expected.join(", ")}]. \` +
      "Give suavc export and suavc build the same spec and the same --size.",
  );
}

/**
 * @example
 * const detector = createDetector(ort, await ort.InferenceSession.create("model.onnx"));
 * const detections = await detector.detect({ width, height, data });
 */
export function createDetector<Tensor>(ort: Runtime<Tensor>, session: Session<Tensor>): Detector {
  const shape = session.inputMetadata?.[0]?.shape;
  if (shape) checkInput(shape);
  return {
    async detect(frame) {
      const { width, height } = frame;
      const image = new ort.Tensor("float32", toInput(frame), [1, CHANNELS, HEIGHT, WIDTH]);
      const outputs = await session.run({ image });
      const output = (name: string) => {
        const tensor = outputs[name];
        if (!tensor) throw new Error(\`The model has no output "\${name}". Use suavc export, without --raw.\`);
        return tensor.data as ArrayLike<number>;
      };
      const [boxes, scores, labels, count] = [output("boxes"), output("scores"), output("labels"), output("count")];

      const detections: Detection[] = [];
      for (let row = 0; row < count[0]!; row++) {
        const [x1, y1, x2, y2] = [boxes[4 * row]!, boxes[4 * row + 1]!, boxes[4 * row + 2]!, boxes[4 * row + 3]!];
        // A box centred in the padding shows nothing of the frame.
        if ((x1 + x2) / 2 > width || (y1 + y2) / 2 > height) continue;
        const name = CLASSES[labels[row]!];
        if (name === undefined) throw new Error("The model has more classes than this module. Build it from the same spec.");
        detections.push({ box: [x1, y1, Math.min(x2, width), Math.min(y2, height)], score: scores[row]!, class: name });
      }
      return detections;
    },
  };
}
`;

export function runtimeText(channels: 1 | 3, scaling: Scaling): string {
  return TYPES + fitting(channels, scaling) + DETECTOR;
}
