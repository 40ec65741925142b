// Searches a folder of images as an application would: with the library, or with a generated module.
// Usage: node bench/speed/embed.js MODEL FOLDER [MODULE]
import { readFile } from "node:fs/promises";
import { pathToFileURL } from "node:url";
import { decodeImage, listImages } from "../../dist/src/media/images.js";

const [model, folder, module] = process.argv.slice(2);

async function open() {
  if (!module) return (await import("../../dist/src/index.js")).loadDetector(model);
  const { loadDetector } = await import(pathToFileURL(module));
  return loadDetector(await import("onnxruntime-node"), await readFile(model));
}

const detector = await open();
for (const path of await listImages(folder)) await detector.detect(await decodeImage(path));
await detector.close();
