#!/usr/bin/env bash
# The papers' claims, and the readings of paper 1, on networks so small that a run takes about a minute on one core.
# GROUP is `readings`, `scales`, `training` or `paper-2`. Run it again to carry on.
# Usage: bench/ablations.sh GROUP DATA OUT [SWEEP-FLAG...]
set -euo pipefail
group=${1:?name a group} data=${2:?name a data set} out=${3:?name a folder for the runs}
shift 3
bench=$(dirname "$0")
mkdir -p "$out/specs"
cp "$bench/thin.suav" "$out/specs"
specs=()

# variant NAME PARENT-SPEC [OVERRIDE...]. It also takes those of `small` that it does not replace.
variant() {
  local file=$out/specs/$1.suav parent=$2 name overrides
  shift 2
  name=$(sed -n 's/^detector \(\w*\).*/\1/p' "$bench/../specs/$parent.suav")
  overrides=$(printf '  override %s\n' "$@" "${small[@]}" | awk '!seen[$2]++')
  {
    echo "from \"suavc/$parent\" import $name"
    for import in ./thin:Thin suavc/fusion:{DenseHead,up} std/boxes:box_loss; do
      if [[ $overrides == *[\ \[]"${import#*:}("* ]]; then echo "from \"${import%:*}\" import ${import#*:}"; fi
    done
    printf 'detector Small extends %s {\n%s\n}\n' "$name" "$overrides"
  } > "$file"
  specs+=("$file")
}
ablations() { for each in "$@"; do variant "$each" "ablations/$each"; done; }

small=(
  "image.size = 320x256" "train.focus = 0.85" "train.batch = 8"
  "train.length = 1000 steps" "train.schedule = cosine(warmup: 100 steps)"
)
if [[ $group == paper-2 ]]; then
  steps=200
  small+=(
    "backbone.layers = [1, 1, 1, 1]" "backbone.frozen = false" "fpn.width = 64" "roi.head.width = 256"
    "rpn.proposals.per_level = 100" "rpn.proposals.keep = 30" "train.regions.count = 16" "train.regions.max_positive = 8"
    "train.crop = 64x64" "train.accumulate = 1" "train.optimizer = adamw(rate: 0.001, weight_decay: 0.05)"
  )
else
  steps=700
  small+=(
    "backbone = Thin(first_stride: 2)" "train.init = []" "train.crop = 128x128"
    "lateral = [[Conv(48, kernel: 1, bias: false), BatchNorm()] for i in range(3)]"
    "heads = [DenseHead(per_cell: len(boxes), width: 32) for m in maps]"
    "train.optimizer = adamw(rate: 0.004, weight_decay: 0.05)"
  )
fi

case $group in
  readings)
    tie="train.picked = anchors -> match(truth, positive: 0.7, negative: 0.2) -> sample(128, max_positive: 64)"
    positives="train.loss.loc = box_loss(dense.deltas[picked], picked)"
    averaged="fusion.bypassed = (scale3 + up(scale1, f3.size) + up(scale2, f3.size)) / 3"
    plain="lateral = [Conv(48, kernel: 1) for i in range(3)]"
    stage=("backbone = Thin()" "f1 = lateral[0](features.c6)" "f2 = lateral[1](features.c5)" "f3 = lateral[2](features.c4)")
    variant tie fusion "$tie"
    variant boxes-of-positives fusion "$positives"
    variant averaged-bypass fusion "$averaged"
    variant plain-laterals fusion "$plain"
    variant extra-stage fusion "${stage[@]}"
    variant boxes-times-4 fusion "train.loss.loc = 4 * box_loss(dense.deltas[near], near)"
    variant other-reading fusion "$tie" "$positives" "$averaged" "$plain" "${stage[@]}"
    variant other-reading-unfused ablations/unfused "$tie" "$positives" "$plain" "${stage[@]}"
    ;;
  scales)
    variant fusion fusion
    ablations no-bypass scales-1 scales-2 scales-3 unfused unfused-2 unfused-3
    variant learned fusion "fusion."{alpha,beta,gamma}" = Learned(1)"
    ;;
  training) ablations direct-augmentation no-augmentation anchors-by-count anchors-by-size ;;
  paper-2)
    variant gc-faster-rcnn gc-faster-rcnn
    ablations resnext-no-gse gse-at-head resnet-gse resnet-no-gse resnet-no-pretraining
    ;;
  *) echo "no such group: $group" >&2 && exit 2 ;;
esac
node "$bench/../dist/cli/main.js" sweep "${specs[@]}" --data "$data" --out "$out" --steps "$steps" "$@"
