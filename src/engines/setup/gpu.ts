import { spawnSync } from "node:child_process";

/** A driver that has lost its card can leave nvidia-smi waiting for ever. */
const TIMEOUT_MS = 20_000;

type Card = Record<"index" | "uuid" | "name", string>;

/** The names of the NVIDIA cards that CUDA would let this process use. */
export function nvidiaGpus(): string[] {
  const visible = process.env.CUDA_VISIBLE_DEVICES?.trim();
  if (visible === "") return [];
  const { status, stdout } = spawnSync("nvidia-smi", ["--query-gpu=index,uuid,name", "--format=csv,noheader"], {
    encoding: "utf8",
    timeout: TIMEOUT_MS,
    killSignal: "SIGKILL",
  });
  if (status !== 0) return [];
  const cards = [...stdout.matchAll(/^(?<index>\d+), (?<uuid>\S+), (?<name>.*\S)/gm)].map(
    ({ groups }) => groups as Card,
  );
  if (visible === undefined) return cards.map((card) => card.name);

  const names: string[] = [];
  for (const id of visible.split(",").map((entry) => entry.trim())) {
    // A MIG slice has an id of its own, which this query does not list.
    const card = id.startsWith("MIG-")
      ? cards[0]
      : cards.find(({ index, uuid }) => index === id || (id.startsWith("GPU-") && uuid.startsWith(id)));
    // CUDA stops at the first entry that names no card, which is why -1 hides them all.
    if (!card) break;
    names.push(card.name);
  }
  return names;
}
