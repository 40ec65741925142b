#!/usr/bin/env bash
# Packs Node and suavc into one file, for an x64 Linux machine that has a GPU but no network and no Node. There,
# `sh suavc-gpu.run` checks the three detectors against the CPU and times them beside that machine's PyTorch.
# Usage: bench/gpu.sh [FILE]   (after npm run build; needs xz)
set -euo pipefail
out=$(realpath -m "${1:-runs/suavc-gpu.run}")
most_bytes=60000000
cd "$(dirname "$0")/.."
stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT

# What only builds, draws or reports is left out, as are other platforms' binaries.
unneeded='@tensorflow|ts-morph|@fontsource|@expo-google-fonts|@observablehq|/d3|@types/|musl|wasm32'
node -p 'Object.entries(require("./package-lock.json").packages)
  .flatMap(([path, { dev }]) => (!dev && fs.existsSync(path) ? path : [])).join("\n")' | grep -Ev "$unneeded" > "$stage/list"
printf '%s\n' package.json dist specs bench/gpu bench/speed/bench.js bench/speed/peers >> "$stage/list"
mkdir -p "$stage/suavc/lib"
tar -c --exclude={'*.map','*.d.ts','*.d.?ts','*.md',__pycache__,darwin,win32,arm64} --files-from "$stage/list" |
  tar -x -C "$stage/suavc"
cp "$(node -p process.execPath)" "$stage/suavc/node"
# A machine may have the driver, and lack Vulkan's loader.
cp -L "$(PATH=$PATH:/sbin ldconfig -p | awk '/libvulkan\.so\.1 .*x86-64/ { print $NF; exit }')" "$stage/suavc/lib/"

mkdir -p "$(dirname "$out")"
{
  cat <<'START'
#!/bin/sh
set -eu
home=$(mktemp -d)
trap 'rm -rf "$home"' EXIT
sed '1,/^exit$/d' "$0" | tar -xJ -C "$home"
# Containers mount NVIDIA's driver where the loader does not look.
mounted=/usr/local/nvidia/share/vulkan/icd.d/nvidia_icd.json
if [ -z "${VK_DRIVER_FILES:-}" ] && [ -f $mounted ]; then export VK_DRIVER_FILES=$mounted; fi
export LD_LIBRARY_PATH="${LD_LIBRARY_PATH:+$LD_LIBRARY_PATH:}$home/suavc/lib"
"$home/suavc/node" "$home/suavc/bench/gpu/main.js" "$home/data" "$@"
exit
START
  tar -c -C "$stage" suavc | xz -T0 --x86 --lzma2=preset=6
} > "$out"

bytes=$(stat -c %s "$out")
echo "$out: $((bytes / 1000000)) MB"
[ "$bytes" -le $most_bytes ]
