import { join } from "node:path";
import { beforeEach, expect, test, vi } from "vitest";
import { UserError } from "../../../src/base/errors.js";
import { diagnose } from "../../../src/engines/setup/doctor.js";
import { bareMachine, NEEDS_LINUX, onLinuxX64, pretendSetup, write } from "./sandbox.js";

// Whether npm built the stock binding depends on the machine that runs the tests.
vi.mock("../../../src/engines/setup/locate.js", async (original) => {
  const actual = await original();
  return { ...actual, locateTfjs: () => (actual.currentBuild() ? actual.locateTfjs() : undefined) };
});

beforeEach((context) => context.skip(!onLinuxX64, NEEDS_LINUX));

const working = async (engine, device) => `${engine} on the ${device}`;
const faults = async (probe) =>
  (await diagnose(probe)).filter(({ ok }) => !ok).map(({ name, remedy }) => [name, remedy]);

function equippedMachine({ cuda }) {
  const machine = bareMachine();
  for (const name of ["conda", "g++", "npm"]) machine.program(name);
  machine.program("ffmpeg", "echo ffmpeg version 7.1 Copyright");
  machine.program("nvidia-smi", "echo 0, GPU-aa, Tesla T4");
  pretendSetup(join(machine.folder, "cache"), cuda);
  return machine;
}

test("on a bare machine each missing thing has its command, and tfjs is not started", async () => {
  bareMachine().program("apt-get");
  const probe = vi.fn(working);
  expect(await faults(probe)).toEqual([
    ["setup", expect.stringContaining("micro.mamba.pm")],
    ["setup", "sudo apt-get install g++"],
    ["setup", "sudo apt-get install npm"],
    ["tfjs engine", "suavc setup"],
    ["tfjs GPU", undefined],
    ["ffmpeg", "sudo apt-get install ffmpeg"],
  ]);
  expect(probe.mock.calls.join(" ")).toBe("onnx,cpu onnx,gpu");
});

test("on an equipped machine everything is described", async () => {
  const { folder } = equippedMachine({ cuda: true });
  const findings = await diagnose(working);
  expect(findings.filter(({ ok }) => !ok)).toEqual([]);
  expect(Object.fromEntries(findings.map(({ name, detail }) => [name, detail]))).toEqual({
    Node: `${process.versions.node} on linux-x64`,
    suavc: expect.stringMatching(/^\d+\.\d+\.\d+ in /),
    sharp: expect.stringMatching(/^[\d.]+ with libvips [\d.]+$/),
    "tfjs engine": "tfjs on the cpu (built by setup)",
    "tfjs GPU": "tfjs on the gpu (Tesla T4)",
    "onnx engine": "onnx on the cpu",
    "onnx GPU": "onnx on the gpu",
    ffmpeg: `7.1 at ${folder}/bin/ffmpeg`,
    cache: `${folder}/cache`,
  });
});

test("a card beside a CPU build calls for setup", async () => {
  equippedMachine({ cuda: false });
  expect(await faults(working)).toEqual([["tfjs GPU", "suavc setup"]]);
});

test("a failed step is reported with its own message and hint", async () => {
  equippedMachine({ cuda: true });
  const probe = async (engine, device) => {
    if (engine === "onnx" && device === "gpu") throw new UserError("no adapter", "install a Vulkan driver");
    return "fine";
  };
  expect((await diagnose(probe)).filter(({ ok }) => !ok)).toEqual([
    { name: "onnx GPU", ok: false, detail: "no adapter", remedy: "install a Vulkan driver" },
  ]);
});

test("a cache that cannot be written is a finding", async () => {
  write(join(bareMachine().folder, "cache"), "a file in the folder's place");
  expect(await faults(working)).toContainEqual(["cache", expect.stringContaining("SUAVC_CACHE=")]);
});
