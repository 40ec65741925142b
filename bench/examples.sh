#!/usr/bin/env bash
# Trains each spec in specs/examples/ briefly, exports it, and scores that file on the val split.
# The two-class one learns synthetic drones and birds; the others learn DATA.
# Usage: bench/examples.sh DATA FOLDER [NAME...]
set -euo pipefail
data=$1 out=$2
shift 2
root=$(dirname "$0")/..
[ $# -gt 0 ] || set -- retinanet fcos mobile

for name in "$@"; do
  case $name in
    mobile)
      frames=$out/birds steps=600
      node "$root/dist/cli/main.js" synth "$frames" --birds
      ;;
    *) frames=$data steps=300 ;;
  esac
  "$root/bench/accuracy.sh" "$root/specs/examples/$name.suav" "$frames" "$out/$name" --steps "$steps"
done
