#!/usr/bin/env bash
# Three training steps of a shipped spec exactly as it stands, on synthetic frames, with the engine's peak memory. Linux only.
# Usage: bench/full-size-step.sh SPEC tfjs|onnx
set -euo pipefail
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
suavc=(node "$(dirname "$0")/../dist/cli/main.js")
"${suavc[@]}" synth "$scratch/data" --train 20 --val 1
"${suavc[@]}" train "$1" --data "$scratch/data" --engine "$2" --device cpu --steps 3 --out "$scratch/run" &
trainer=$!
peak=0
while kill -0 "$trainer" 2> /dev/null; do
  for engine in $(pgrep -P "$trainer"); do
    peak=$(awk -v peak="$peak" '/VmHWM/ && $2 > peak { peak = $2 } END { print peak }' "/proc/$engine/status" 2> /dev/null || echo "$peak")
  done
  sleep 0.2
done
wait "$trainer"
echo "the engine's peak: $((peak / 1024)) MiB"
