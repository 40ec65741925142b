import type { TestContext } from "vitest";
import type { EngineName } from "../../src/engines/choose.js";
import { openSession } from "../../src/engines/session.js";
import { locateTfjs } from "../../src/engines/setup/locate.js";

export const ENGINES: EngineName[] = ["onnx", "tfjs"];

export const isInstalled = (engine: EngineName) => engine === "onnx" || locateTfjs() !== undefined;

export function needEngine(context: TestContext, engine: EngineName) {
  if (!isInstalled(engine)) context.skip("the tfjs engine is not installed: run `npx suavc setup`");
}

/** Runs one program once. */
export async function runOnce(engine: EngineName, outputs, feeds, state = {}) {
  const session = await openSession({ program: { outputs } }, { engine, device: "cpu" });
  try {
    await session.writeState(state);
    return await session.run("program", feeds);
  } finally {
    await session.close();
  }
}
