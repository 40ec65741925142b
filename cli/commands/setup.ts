import { Command } from "commander";
import type { Device } from "../../src/engines/protocol.js";
import { deviceOption } from "../options.js";
import { log, printResult, type JsonFlag } from "../output.js";

export const setup = new Command("setup")
  .description("install the tfjs engine, and prove it with a training step")
  .addOption(deviceOption())
  .action(async (flags: JsonFlag & { device?: Device }) => {
    const { defaultDevice } = await import("../../src/engines/choose.js");
    const { installTfjs } = await import("../../src/engines/setup/install.js");
    const { probeEngine } = await import("../../src/training/probe.js");
    const choice = { engine: "tfjs", device: flags.device ?? defaultDevice() } as const;
    // Whatever already takes a step on this device, a stock install included, is left as it is.
    const description = await probeEngine(choice).catch(async () => {
      await installTfjs({ log, cuda: choice.device === "gpu" });
      return probeEngine(choice);
    });
    printResult(flags, { ...choice, description }, `the tfjs engine took a training step: ${description}`);
  });
