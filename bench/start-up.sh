#!/usr/bin/env bash
# CPU seconds of `check` and `build` as whole processes, for each shipped spec. Fails past 1 s and 3 s.
# Usage: bench/start-up.sh [SPEC...]
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
export SUAVC_CACHE="$scratch/cache" LC_ALL=C
[ $# -gt 0 ] || set -- "$root"/specs/*.suav "$root"/specs/{quick,examples,ablations}/*.suav

TIMEFORMAT='%U %S'
cpu_seconds() {
  { time node "$root/cli/suavc.js" "$@" > "$scratch/log" 2>&1; } 2> "$scratch/time" || { cat "$scratch/log" >&2; return 1; }
  awk '{ printf "%.2f", $1 + $2 }' "$scratch/time"
}

status=0
for spec in "$@"; do
  check=$(cpu_seconds check "$spec")
  build=$(cpu_seconds build "$spec" -o "$scratch/out")
  echo "check $check s  build $build s  ${spec#"$root"/}"
  awk "BEGIN { exit !($check < 1 && $build < 3) }" || status=1
done
exit $status
