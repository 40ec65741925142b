/** Turns what was measured into rows with targets, and those into Markdown. A row that was not measured is left out. */
import { DETECTORS, median, NANOS } from "./bench.js";

/** A backward pass is two products for each of the forward pass's. */
const STEP_IN_FORWARD_PASSES = 3;
const TRAINING_TARGETS = { scout: 2, fusion: 1.6, "gc-faster-rcnn": 3 };
const WATCH_TARGETS = { "1920x1080": 5, "320x256": 4 };
const FORMATS = { pt: "PyTorch", onnx: "ONNX" };
const NAMES = { yolo11n: "YOLO11n", yolo26n: "YOLO26n" };

const figure = (value) => String(Number(value.toPrecision(3)));
const minutes = (seconds) => `${figure(seconds / 60)} min`;

/** The median, and the range where there are several. */
function spread(values) {
  const range = ` (${figure(Math.min(...values))} to ${figure(Math.max(...values))})`;
  return figure(median(values)) + (values.length > 1 ? range : "");
}

function row(measure, ours, peer, kind, target) {
  const [a, b] = [median(ours), peer && median(peer)];
  const value = { ratio: a / b, difference: a - b, alone: a }[kind];
  const met = value >= (target.least ?? -Infinity) && value <= (target.most ?? Infinity);
  return { measure, ours, peer, kind, value, target, met };
}

function* watchRows(results) {
  for (const [size, least] of Object.entries(WATCH_TARGETS)) {
    const sides = results[`watch/${size}`];
    if (!sides) continue;
    const [{ ours, int8, tiled, ap50 }, peer] = [sides, sides[sides.faster]];
    const against = (what) => `Frames a second at ${size}, ${what} ÷ YOLO11n in ${FORMATS[sides.faster]}`;
    yield row(against("`scout`'s run"), ours.rates, peer.rates, "ratio", { least });
    if (int8) {
      yield row(against("its export at 320x256, tiled"), tiled.rates, peer.rates, "ratio", { least });
      yield row(against("its INT8 export at that size"), int8.rates, peer.rates, "ratio", { least: 8 });
      yield row(
        "AP50 on val's frames, padded, that INT8 export − fp32",
        [100 * ap50.int8],
        [100 * ap50.fp32],
        "difference",
        { least: -1 },
      );
    }
    const milliseconds = ({ rates }) => rates.map((rate) => 1000 / rate);
    for (const flag of ["video", "pictures"]) {
      const measure = `Milliseconds a frame at ${size}, with \`--${flag}\` ÷ without`;
      yield row(measure, milliseconds(sides[flag]), milliseconds(ours), "ratio", { most: 1.5 });
    }
    yield row(`Seconds to the first boxes at ${size} ÷ YOLO11n`, ours.starts, peer.starts, "ratio", { most: 0.5 });
  }
}

function* trainingRows(results) {
  const raced = Object.keys(DETECTORS).filter((name) => results[`train/${name}`]);
  const each = raced.flatMap((name) => ["tfjs", "onnx"].map((engine) => [name, engine, results[`train/${name}`]]));
  for (const [name, engine, sides] of each) {
    const least = engine === "onnx" ? 1 : TRAINING_TARGETS[name];
    const [ours, peer] = [sides[engine].imagesPerSecond, sides.torch.imagesPerSecond];
    yield row(`Training images a second, \`${name}\` on \`${engine}\` ÷ PyTorch`, ours, peer, "ratio", { least });
  }
  for (const [name, engine, sides] of each) {
    const [ours, peer] = [sides[engine], sides.torch].map(({ peakBytes }) => [peakBytes / 2 ** 30]);
    yield row(`Peak GiB in training, \`${name}\` on \`${engine}\` ÷ PyTorch`, ours, peer, "ratio", { most: 1.25 });
  }
}

function* exportRows(results) {
  for (const name of Object.keys(DETECTORS)) {
    const { ours, twin } = results[`latency/${name}`] ?? {};
    if (ours) yield row(`Milliseconds a frame, \`${name}\`'s export ÷ its twin's`, ours, twin, "ratio", { most: 0.8 });
  }
  const { int8, fp32 } = results["latency/int8"] ?? {};
  if (int8) yield row("Milliseconds a frame, paper 1 in INT8 ÷ fp32", int8, fp32, "ratio", { most: 0.6 });
  const ap50 = results.int8?.ap50;
  if (ap50)
    yield row("AP50, paper 1 in INT8 − fp32", [100 * ap50.int8], [100 * ap50.fp32], "difference", { least: -1 });
}

function* nanoRows(results) {
  const [scout, times] = [results["accuracy/scout"], results["latency/nanos"]];
  for (const nano of NANOS) {
    const peer = results[`accuracy/${nano}`];
    if (scout && peer?.seconds) {
      const measure = `AP50, \`scout\` after ${minutes(scout.seconds)} − ${NAMES[nano]} after ${minutes(peer.seconds)}`;
      yield row(measure, [100 * scout.ap50], [100 * peer.ap50], "difference", { least: 5 });
    }
    if (times?.[nano]) {
      const measure = `Milliseconds a frame, \`scout\` ÷ ${peer.seconds ? "" : "untrained "}${NAMES[nano]}`;
      yield row(measure, times.scout, times[nano], "ratio", { most: 0.2 });
    }
  }
}

function* commandRows(results) {
  for (const [command, most] of Object.entries({ check: 1, build: 3 })) {
    const { specs, slowest } = results[`commands/${command}`] ?? {};
    if (!slowest) continue;
    const measure = `Seconds to \`${command}\` the slowest of ${specs} specs, \`${slowest.spec}\``;
    yield row(measure, slowest.seconds, undefined, "alone", { most });
  }
}

/** How much of the machine's matrix-multiply rate each side turns into the network's own arithmetic. */
function shares(results) {
  return Object.keys(DETECTORS).flatMap((name) => {
    const sides = results[`train/${name}`];
    if (!sides || !results.matmul) return [];
    const flops = STEP_IN_FORWARD_PASSES * results[`prepare/${name}`].forwardFlops;
    const share = (side) => (flops * median(sides[side].imagesPerSecond)) / results.matmul.flops;
    const twin = { ...sides.settings, clock: results[`tune/${name}`].clock };
    const { batch, window } = sides;
    return { name, batch, window, twin, flops, tfjs: share("tfjs"), onnx: share("onnx"), torch: share("torch") };
  });
}

export function summarise(results) {
  // The twins' settings owe nothing to the commit at which they were found.
  const sources = Object.entries(results).filter(([key]) => !key.startsWith("tune/"));
  const machines = new Map(sources.map(([, { machine }]) => [JSON.stringify(machine), machine]));
  return {
    machines: [...machines.values()],
    rows: [watchRows, trainingRows, exportRows, nanoRows, commandRows].flatMap((rows) => [...rows(results)]),
    matmul: results.matmul && { library: results.matmul.library, flops: results.matmul.flops },
    shares: shares(results),
    wide: results.wide?.cases,
  };
}

const table = (lines) => lines.map((cells) => `| ${cells.join(" | ")} |`).join("\n");

function targetTable(rows) {
  return table([
    ["Measure", "Ours", "Peer", "Result", "Target", "Met"],
    ["---", "--:", "--:", "--:", "---", "---"],
    ...rows.map(({ measure, ours, peer, kind, value, target, met }) => [
      measure,
      spread(ours),
      peer ? spread(peer) : "",
      kind === "difference" ? value.toFixed(1) : value.toFixed(2),
      "least" in target ? `at least ${target.least}` : `at most ${target.most}`,
      met ? "yes" : "**no**",
    ]),
  ]);
}

function describeTwin({ compile, channelsLast, workers, clock }) {
  const settings = [compile ? "compiled" : "eager", channelsLast ? "NHWC" : "NCHW", `\`num_workers=${workers}\``];
  return `${settings.join(", ")}; chosen by ${clock === "cpu" ? "CPU" : "wall"} time`;
}

function shareTable(shares) {
  return table([
    ["Detector", "Batch", "GFLOP an image", "`tfjs`", "`onnx`", "PyTorch", "PyTorch's settings"],
    ["---", "---", "--:", "--:", "--:", "--:", "---"],
    ...shares.map(({ name, batch, window, twin, flops, tfjs, onnx, torch }) => [
      `\`${name}\``,
      `${batch} of ${window.width}×${window.height}`,
      figure(flops / 1e9),
      ...[tfjs, onnx, torch].map((share) => `${Math.round(100 * share)}%`),
      describeTwin(twin),
    ]),
  ]);
}

function wideTable(cases) {
  return table([
    ["Call", "Small input", "Seconds", "On ten times that", "Longest silence"],
    ["---", "---", "--:", "--:", "--:"],
    ...Object.entries(cases).map(([name, { input, small, large }]) => [
      name,
      input,
      ...[small.seconds, large?.seconds, Math.max(small.silence, large?.silence ?? 0)].map((s) => s?.toFixed(1) ?? ""),
    ]),
  ]);
}

/** Sections may have been run at different times, so each field lists every value that it had. */
function describeMachines(machines) {
  const all = (field) => [...new Set(machines.map((machine) => machine[field]))].join(" and ");
  const software = Object.keys(machines[0]).filter((field) => !["processor", "cores", "gibibytes"].includes(field));
  const hardware = `${all("cores")} cores of ${all("processor")} with ${all("gibibytes")} GiB`;
  return `Measured on ${hardware}: ${software.map((field) => `${field} ${all(field)}`).join(", ")}.`;
}

export function markdown({ machines, rows, matmul, shares, wide }) {
  if (rows.length === 0 && !wide) return "Nothing has been timed or scored yet.\n";
  const parts = [targetTable(rows)];
  if (shares.length > 0) {
    const rate = `${figure(matmul.flops / 1e9)} GFLOP/s in ${matmul.library}`;
    parts.push(`Training as a share of the machine's matrix-multiply rate, ${rate}:`, shareTable(shares));
  }
  if (wide) parts.push(wideTable(wide));
  return `${[...parts, describeMachines(machines)].join("\n\n")}\n`;
}
