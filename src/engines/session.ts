/** Programs that share named state, lowered for one engine and loaded on it. */
import { availableParallelism } from "node:os";
import { messageOf, UserError } from "../base/errors.js";
import type { HostTensors } from "../base/host-tensor.js";
import { lowerToOnnx } from "../graph/backends/onnx/model.js";
import { lowerToSavedModel } from "../graph/backends/tensorflow/saved-model.js";
import { mapValues, rootsOf, variable, variablesOf, type Program } from "../graph/ir/index.js";
import { verify } from "../graph/ir/verify.js";
import { oneAtATime } from "../system/calls.js";
import { optimize } from "../graph/passes/optimize.js";
import { cannotStart, enginesFor, type EngineChoice } from "./choose.js";
import { startEngine, type EngineProcess } from "./engine-process.js";
import { piecesOf, type Lowered, type OnnxProgram } from "./protocol.js";
import { locateTfjs } from "./setup/locate.js";

export interface Session<Name extends string = string> {
  readonly choice: EngineChoice;
  /** Such as "TensorFlow 2.19.1 on the CPU". */
  readonly description: string;
  /** Calls may overlap; they run in order. Feeds that the program does not take are ignored. */
  run(program: Name, feeds: HostTensors): Promise<HostTensors>;
  readState(): Promise<HostTensors>;
  /** Takes a value for every variable. It must come before any program that reads one. */
  writeState(state: HostTensors): Promise<void>;
  close(): Promise<void>;
}

function tuned(program: Program, { engine, device }: EngineChoice): Program {
  if (device === "gpu") return engine === "onnx" ? optimize(program, "onnx on a GPU") : program;
  const trains = Object.keys(program.updates ?? {}).length > 0;
  return trains ? optimize(program, `${engine} training on a CPU`) : program;
}

function onnxProgram(program: Program): OnnxProgram {
  return { model: lowerToOnnx(program), updates: Object.keys(program.updates ?? {}) };
}

export function lower(
  given: Record<string, Program>,
  choice: EngineChoice,
): { lowered: Lowered; env: Record<string, string> } {
  const programs = mapValues(given, (program) => tuned(program, choice));
  if (choice.engine === "onnx") {
    const state = choice.device === "gpu" ? variablesOf(Object.values(programs).flatMap(rootsOf)) : [];
    const updates = Object.fromEntries(state.map((each) => [each.name, variable(each)]));
    const copying = state.length > 0 ? onnxProgram({ outputs: {}, updates }) : undefined;
    return { lowered: { engine: "onnx", programs: mapValues(programs, onnxProgram), copying }, env: {} };
  }
  const install = locateTfjs();
  if (!install) throw cannotStart(choice, "it is not installed");
  const env = {
    ...install.env,
    TF_CPP_MIN_LOG_LEVEL: "1",
    TF_ENABLE_ONEDNN_OPTS: process.env.TF_ENABLE_ONEDNN_OPTS ?? "1",
    TF_NUM_INTRAOP_THREADS: process.env.TF_NUM_INTRAOP_THREADS ?? String(availableParallelism()),
    ...(choice.device === "cpu" ? { CUDA_VISIBLE_DEVICES: "-1" } : { TF_FORCE_GPU_ALLOW_GROWTH: "true" }),
  };
  const savedModel = lowerToSavedModel(programs, { nativeGroups: choice.device === "gpu" });
  return {
    lowered: { engine: "tfjs", packageDir: install.packageDir, savedModel, programs: Object.keys(programs) },
    env,
  };
}

async function readState(engine: EngineProcess): Promise<HostTensors> {
  const state: HostTensors = {};
  for (let first = true; ; first = false) {
    const { piece, last } = await engine.calls.read(first);
    Object.assign(state, piece);
    if (last) return state;
  }
}

async function writeState(engine: EngineProcess, state: HostTensors): Promise<void> {
  const pieces = piecesOf(state);
  for (const piece of pieces) {
    const lengths = piece === pieces[0] ? mapValues(state, ({ data }) => data.length) : undefined;
    await engine.calls.write(piece, piece === pieces.at(-1), lengths);
  }
}

async function openOn<Name extends string>(
  programs: Record<Name, Program>,
  choice: EngineChoice,
): Promise<Session<Name>> {
  const { lowered, env } = lower(programs, choice);
  const engine = startEngine(env);
  // Moving state takes many calls, and later ones wait for the last.
  const inTurn = oneAtATime();
  const explained = <Result>(call: Promise<Result>) => call.catch(engine.explain);
  try {
    return {
      choice,
      description: await explained(engine.calls.open(lowered, choice.device)),
      run: (program, feeds) => explained(inTurn(() => {}).then(() => engine.calls.run(program, feeds))),
      readState: () => explained(inTurn(() => readState(engine))),
      writeState: (state) => explained(inTurn(() => writeState(engine, state))),
      close: engine.close,
    };
  } catch (error) {
    await engine.close();
    throw cannotStart(choice, messageOf(error));
  }
}

/** An engine that was not named, and cannot start, gives way to the other. The device is never changed. */
export async function openSession<Name extends string>(
  programs: Record<Name, Program>,
  wish: Partial<EngineChoice>,
  log?: (line: string) => void,
): Promise<Session<Name>> {
  Object.values<Program>(programs).forEach(verify);
  const [first, second] = enginesFor(wish);
  return openOn(programs, first!).catch(async (error: unknown) => {
    if (!second || !(error instanceof UserError)) throw error;
    const session = await openOn(programs, second).catch((again: unknown) => {
      throw new UserError(`${error.message}\n${messageOf(again)}`, error.hint);
    });
    log?.(`note: ${error.message.split("\n")[0]}; the ${second.engine} engine takes its place`);
    if (error.hint) log?.(`  hint: ${error.hint}`);
    return session;
  });
}
