#!/usr/bin/env bash
# Builds, trains, scores, exports and detects, briefly, in a scratch folder, with whichever Node is on PATH.
# Usage: bench/main-job.sh SUAVC ENGINE...   (SUAVC is the command's absolute path)
set -euo pipefail
suavc=$1
shift
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

echo "Node $(node --version)"
"$suavc" synth data --train 64 --val 32
"$suavc" build specs/fusion.suav | tail -n 1
"$suavc" build specs/scout.suav | tail -n 1
for engine in "$@"; do
  "$suavc" train --data data --steps 600 --set train.batch=4 --engine "$engine" --device cpu --out "runs/$engine"
  "$suavc" export "runs/$engine" -o "$engine.onnx" --engine "$engine"
  "$suavc" eval "$engine.onnx" --data data --json > "$engine.json"
  node -e 'const { ap50 } = require(process.argv[1]); console.log("AP50", ap50); process.exit(ap50 > 0.3 ? 0 : 1)' "./$engine.json"
  test "$("$suavc" detect "$engine.onnx" data/val --pictures "pictures/$engine" | wc -l)" -eq 32
done
