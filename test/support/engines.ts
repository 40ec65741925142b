import type { TestContext } from "vitest";
import type { EngineName } from "../../src/engines/choose.js";
import { locateTfjs } from "../../src/setup/locate.js";

export const ENGINES: EngineName[] = ["onnx", "tfjs"];

export const isInstalled = (engine: EngineName) => engine === "onnx" || locateTfjs() !== undefined;

export function needEngine(context: TestContext, engine: EngineName) {
  if (!isInstalled(engine)) context.skip("the tfjs engine is not installed: run `npx suavc setup`");
}
