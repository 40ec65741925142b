#!/usr/bin/env bash
# Trains a spec for a time, exports its last checkpoint, and scores that file on the val split.
# Usage: bench/accuracy.sh SPEC DATA RUN TRAIN-FLAG...
set -euo pipefail
spec=$1 data=$2 run=$3
shift 3
suavc=(node "$(dirname "$0")/../dist/cli/main.js")
"${suavc[@]}" train "$spec" --data "$data" --out "$run" "$@"
"${suavc[@]}" export "$run" -o "$run/model.onnx"
"${suavc[@]}" eval "$run/model.onnx" --data "$data"
