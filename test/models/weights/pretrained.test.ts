import { join } from "node:path";
import { expect, test } from "vitest";
import { loadPretrained } from "../../../src/models/weights/pretrained.js";
import { encodeSafetensors } from "../../../src/models/weights/safetensors.js";
import { scratchFolder, write } from "../../engines/setup/sandbox.js";

const tensor = (...values) => ({ shape: [values.length], data: Float32Array.from(values) });
const variable = (name, shape, role = "weight") => ({ name, shape, role, initial: { kind: "constant", value: 0 } });
const variables = [
  variable("backbone.layer4.0.weight", [2]),
  variable("backbone.layer4.0.running_mean", [1], "statistic"),
  variable("backbone.layer4.0.weight.momentum", [2], "optimizer"),
  variable("backbone2.weight", [3]),
];
const fitting = { "layer4.0.weight": tensor(1, 2), "layer4.0.running_mean": tensor(3) };
const loaded = { "backbone.layer4.0.weight": tensor(1, 2), "backbone.layer4.0.running_mean": tensor(3) };

const loadPath = (path, layer = "backbone") =>
  loadPretrained({ layer, source: { kind: "file", path } }, variables, () => {});

function load(tensors) {
  const path = join(scratchFolder(), "w.safetensors");
  write(path, encodeSafetensors(tensors));
  return loadPath(path);
}

test("a layer takes its weights and statistics, and what is left is folded to prefixes", async () => {
  const spare = ["fc.weight", "fc.bias", "layer4.10.a.b", "layer4.2.a.b", "layer4.2.c", "layer4.0.num_batches_tracked"];
  const result = await load({ ...fitting, ...Object.fromEntries(spare.map((name) => [name, tensor(0)])) });
  expect(result).toEqual({ tensors: loaded, unused: ["fc", "layer4.2", "layer4.10"] });
});

test.each(["module.", "_orig_mod.module.", "backbone.", "model.backbone."])(
  "names may begin with %s",
  async (prefix) => {
    const renamed = Object.entries(fitting).map(([name, values]) => [prefix + name, values]);
    expect(await load(Object.fromEntries(renamed))).toEqual({ tensors: loaded, unused: [] });
  },
);

test("every missing and misshapen weight is listed", async () => {
  await expect(load({ "layer4.0.weight": tensor(1, 2, 3), "head.bias": tensor(0) })).rejects.toMatchObject({
    message: expect.stringContaining(
      "does not fit backbone, in 2 of 2 weights:\n" +
        "  layer4.0.weight is [3] in the file and [2] in the spec\n" +
        "  layer4.0.running_mean is missing",
    ),
    hint: expect.stringContaining("The file also holds head."),
  });
});

test.each([
  ["holds NaN", tensor(1, NaN)],
  ["is I32", { shape: [2], data: Int32Array.of(1, 2) }],
])("a weight that %s is refused", async (problem, weight) => {
  await expect(load({ ...fitting, "layer4.0.weight": weight })).rejects.toThrow(`layer4.0.weight ${problem}`);
});

test("a wrong path or layer is named", async () => {
  const folder = scratchFolder();
  await expect(loadPath(join(folder, "none.safetensors"))).rejects.toThrow("none.safetensors does not exist");
  await expect(loadPath(folder)).rejects.toThrow("is a folder");
  await expect(loadPath(folder, "neck")).rejects.toThrow("neck has no weights in use");
});
