#!/usr/bin/env bash
# Four of the papers' ablations, scaled down to ResNet-18 and the crops of specs/quick: 18 runs, as three seeds of six
# variants. A run trains in about three minutes on two idle cores.
# Run it again to carry on. A flag such as `--steps 2 --seeds 1` replaces the one here.
# Usage: bench/ablations.sh DATA OUT [SWEEP-FLAG...]
set -euo pipefail
data=${1:?name a data set} out=${2:?name a folder for the runs}
shift 2
sweep=(node "$(dirname "$0")/../dist/cli/main.js" sweep --data "$data" --out "$out" --seeds 3)
specs=$out/specs
mkdir -p "$specs"

# variant FILE QUICK-SPEC PARENT [OVERRIDE]
variant() {
  cat > "$specs/$1.suav" << SPEC
from "std/resnet" import ResNet18
from "suavc/quick/$2" import $3

detector Small extends $3 {
  override backbone = ResNet18()
  ${4:+override $4}
}
SPEC
}

variant fused-weighted fusion-quick FusionQuick
variant unfused fusion-quick FusionQuick "fusion.scales = [f1, f2, f3]"
variant direct fusion-quick FusionQuick "train.augment.balance = []"
"${sweep[@]}" "$specs"/{fused-weighted,unfused,direct}.suav --size 320x256 --steps 700 "$@"

variant pretrained-gse gc-faster-rcnn-quick GcFasterRcnnQuick
variant no-pretraining gc-faster-rcnn-quick GcFasterRcnnQuick "pretraining = false"
variant no-gse gc-faster-rcnn-quick GcFasterRcnnQuick "attention = false"
"${sweep[@]}" "$specs"/{pretrained-gse,no-pretraining,no-gse}.suav --steps 400 "$@"
