#!/usr/bin/env bash
# Trains each spec in specs/examples/ briefly, which scores it on the val split, and exports it.
# The two-class one learns synthetic drones and birds; the others learn DATA.
# Usage: bench/examples.sh DATA FOLDER [NAME...]
set -euo pipefail
data=$1 out=$2
shift 2
root=$(dirname "$0")/..
suavc=(node "$root/dist/cli/main.js")
[ $# -gt 0 ] || set -- retinanet fcos mobile

for name in "$@"; do
  case $name in
    mobile)
      frames=$out/birds steps=600
      "${suavc[@]}" synth "$frames" --birds
      ;;
    *) frames=$data steps=300 ;;
  esac
  "${suavc[@]}" train "$root/specs/examples/$name.suav" --data "$frames" --out "$out/$name" --steps "$steps"
  "${suavc[@]}" export "$out/$name" -o "$out/$name.onnx"
done
