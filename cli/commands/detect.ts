import { once } from "node:events";
import { Command, InvalidArgumentError } from "commander";
import { UsageError } from "../../src/base/errors.js";
import type { Detector, DetectorOptions } from "../../src/models/open.js";
import { refuseAddress } from "../../src/system/address.js";
import { checkCluster, type ClusterOptions } from "../../src/system/slurm.js";
import type { DetectOptions } from "../../src/watch/files.js";
import type { WatchEvent } from "../../src/watch/outputs/output.js";
import { catchInterruption } from "../interruption.js";
import {
  anyDepthOption,
  checkpointOption,
  deviceOption,
  falseAlarmsOption,
  gather,
  keepOption,
  nmsIouOption,
  runningOnCluster,
  sizeOption,
  thresholdOption,
} from "../options.js";
import { log, logProvenance, printJson, reportFailure, stdout } from "../output.js";
import { countFrame } from "../waiting.js";

type Flags = DetectorOptions & ClusterOptions & Omit<DetectOptions, "ids"> & { ids?: string };

const TRUNCATED = 'may have more targets than the model keeps, in frames marked "truncated"; raise --keep';

function rate(text: string): number {
  if (!/^\d{0,6}\.?\d{1,9}$/.test(text) || Number(text) === 0)
    throw new InvalidArgumentError("Give a number above 0, such as 30 or 8.7.");
  return Number(text);
}

async function openIds({ ids, coco }: Flags, model: string, { classes, record }: Detector) {
  if (ids === undefined) return undefined;
  if (coco === undefined) throw new UsageError("--ids goes with --coco");
  const { openForScoring } = await import("../../src/data/use/for-scoring.js");
  const { recordAt } = await import("../../src/models/runs/record.js");
  refuseAddress(ids);
  // Every image needs its id, so only what the labels mean is taken from the record.
  const { map, camera } = record ?? (await recordAt(model)) ?? {};
  return openForScoring(ids, undefined, classes, { map, camera, unlabelled: "empty", log });
}

/** Nothing, for a search on this machine. */
async function searcherFor(path: string, flags: Flags) {
  if (!flags.on) return undefined;
  const { threshold, falseAlarms, nmsIou, keep, checkpoint, anyDepth, size, device } = flags;
  const loading = { threshold, falseAlarms, nmsIou, keep, checkpoint, anyDepth, size, device };
  return (await import("../../src/watch/on-slurm.js")).slurmSearcher(
    { path, loading },
    flags,
    flags.labels !== undefined,
  );
}

function describe(event: WatchEvent): string {
  if ("track" in event) return `${event.class} #${event.track} ${event.event}, with ${event.score.toFixed(2)}`;
  return event.cause === undefined ? event.event : `${event.event}: ${event.cause}`;
}

export const detect = runningOnCluster(new Command("detect"))
  .description("find targets in images, videos, a camera or a stream, and print one JSON line a frame")
  .argument("<model>", "a run's folder, an exported .onnx file, suavc/thermal or suavc/daylight")
  .argument(
    "<inputs...>",
    "images, videos and folders of them; or camera:0, a URL, or env:NAME or @FILE that holds one",
  )
  .option("--track", "link detections over time, and say when a target is confirmed and when it is lost")
  .option("--notify <url>", "track, and send each event to this webhook or MQTT broker; may be repeated", gather)
  .option("--fps <rate>", "the frame rate of a folder's images, or of a bare stream that records none", rate)
  .option("--pictures <folder>", "also draw the detections, on copies in this folder")
  .option("--labels <folder>", "also write clean frames and their boxes to correct; of video, those most worth it")
  .option("--video <file>", "also draw them in this .mp4 or .mkv file")
  .option("--csv <file>", "also write a row a detection")
  .option("--coco <file>", "also write COCO results")
  .option("--ids <labels>", "give the COCO results the ids of this label file")
  .addOption(thresholdOption())
  .addOption(falseAlarmsOption())
  .addOption(nmsIouOption())
  .addOption(keepOption())
  .addOption(checkpointOption())
  .addOption(anyDepthOption())
  .addOption(deviceOption("cpu by default"))
  .addOption(sizeOption("a run's input size, in place of the spec's"))
  .action(async (path: string, inputs: string[], flags: Flags) => {
    const { detectFiles } = await import("../../src/watch/files.js");
    const { loadDetector } = await import("../../src/models/open.js");
    checkCluster(flags);
    // The machine that submits a job need not have the GPU.
    const detector = await loadDetector(path, { ...flags, ...(flags.on && { device: "cpu" }), log });
    logProvenance(path, detector);
    const ids = await openIds(flags, path, detector);
    const { signal } = catchInterruption();
    stdout.outlives = [flags.notify, flags.pictures, flags.labels, flags.video, flags.csv, flags.coco].some(Boolean);
    let [isLive, wasTruncated] = [false, false];
    for await (const result of detectFiles(
      detector,
      inputs,
      { ...flags, ids, signal, log },
      await searcherFor(path, flags),
    )) {
      if (result instanceof Error) {
        process.exitCode = reportFailure(result, false);
        continue;
      }
      isLive = result.clock !== undefined;
      printJson(result);
      if (result.frame !== undefined) countFrame();
      for (const event of result.events ?? [])
        log(`${result.source} at ${event.time.toFixed(2)} s: ${describe(event)}`);
      if ("truncated" in result && !wasTruncated) log(`warning: ${result.source} ${TRUNCATED}`);
      wasTruncated ||= "truncated" in result;
      // A slow reader must hold the search back, or its lines would pile up in memory.
      if (process.stdout.writableNeedDrain && !stdout.isLost) await once(process.stdout, "drain").catch(() => {});
    }
    // A live source has no other end, but files were left unread.
    if (signal.aborted && !isLive) process.exitCode = signal.reason as number;
  });
