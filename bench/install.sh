#!/usr/bin/env bash
# Installs the committed checkout elsewhere, from `npm pack` and from a git URL, and runs the main job on each.
# Usage: bench/install.sh   (with the npm to try first on PATH)
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
unset ONNXRUNTIME_NODE_INSTALL
echo "npm $(npm --version)"
# As on a fresh machine, with no engine from `suavc setup`.
export SUAVC_CACHE="$scratch/cache"

git clone --quiet "$root" "$scratch/clone"
(cd "$scratch/clone" && npm ci --loglevel error && npm pack --loglevel error --pack-destination "$scratch")

for source in "$scratch"/suavc-*.tgz "git+file://$scratch/clone"; do
  echo "== from $source"
  project=$(mktemp -d -p "$scratch")
  cd "$project"
  echo '{ "type": "module" }' > package.json
  if [[ $source == *.tgz ]]; then
    npm install --loglevel error --ignore-scripts "$source"
  else
    # Before version 12, npm runs ONNX Runtime's download too, which needs more than the registry.
    [ "$(npm --version | cut -d . -f 1)" -ge 12 ] || export ONNXRUNTIME_NODE_INSTALL=skip
    npm install --loglevel error --allow-git=root "$source"
  fi
  "$root/bench/main-job.sh" "$project/node_modules/.bin/suavc" onnx

  if grep -rl --include=package.json '"version": "6\.' node_modules | grep '/protobufjs/package.json'; then
    echo "protobufjs 6 was installed" >&2
    exit 1
  fi
  cat > library.ts <<'TS'
import { compile, loadDetector, train } from "suavc";
const classes: readonly string[] = compile("node_modules/suavc/specs/scout.suav").classes;
const { run } = await train("node_modules/suavc/specs/scout.suav", { steps: 2, device: "cpu" });
const detector = await loadDetector(run);
console.log(classes, await detector.detect({ width: 32, height: 32, channels: 1, data: new Uint8Array(32 * 32) }));
await detector.close();
for (const name of ["suavc/thermal", "suavc/daylight"]) await (await loadDetector(name)).close();
TS
  "$root/node_modules/.bin/tsc" --strict --module nodenext --target es2022 library.ts
  node library.js
done
