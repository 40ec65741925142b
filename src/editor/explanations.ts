/** What each diagnostic means. An example is the lines that matter; test/editor/explain.test.ts compiles each in a spec. */
import type { Code } from "../language/syntax/problems.js";

export interface Explanation {
  readonly meaning: string;
  readonly wrong: string;
  readonly right: string;
}

/** An example is written once, with `«wrong|right»` wherever the two differ. A line that comes out empty is dropped. */
function explained(meaning: string, ...lines: string[]): Explanation {
  const choose = (side: "$1" | "$2") =>
    lines
      .map((line) => line.replace(/«(.*?)\|(.*?)»/g, side))
      .filter(Boolean)
      .join("\n");
  return { meaning, wrong: choose("$1"), right: choose("$2") };
}

const child = (member: string) => `detector Mine extends Small { ${member} }`;

export const explanations: Record<Code, Explanation> = {
  "unreadable-file": explained(
    "A spec or an import cannot be read. `std/` is the library and `suavc/` the shipped specs; any other import is relative to the importing file.",
    'from "std/«resnt|resnet»" import imagenet',
    "features = image -> to_rgb -> imagenet",
  ),
  "unexpected-character": explained(
    "The language has no use for this character. Text goes in plain double quotes, nothing parts statements, and files are UTF-8.",
    `classes = [«'drone'|"drone"»]`,
  ),
  syntax: explained(
    "The words are not in an order that the grammar allows. Line breaks mean nothing, so the cause may be an open bracket on an earlier line.",
    "score = Conv(1, kernel« =|:» 1)",
  ),
  "ambiguous-pipe": explained(
    "A pipe after `else` could take the last branch or the whole choice. Parentheses say which.",
    "features = «|(»if image.channels == 1 then to_rgb(image) else image«|)» -> relu",
  ),
  "too-large": explained(
    "The spec passes one of the compiler's limits, which lie far beyond any real detector. Look for a number with too many digits.",
    "score = [Conv(«64_000|64», kernel: 1), Conv(«64_000|64», kernel: 1), Conv(1, kernel: 1)]",
  ),
  "import-cycle": explained(
    "A file imports itself, directly or through others. Move what they share to a file that imports neither.",
    "# in small.suav",
    'from "./«small|parts»" import twice',
    "features = twice(image)",
  ),
  "unknown-import": explained(
    "The file declares no such name. Case matters, and a file does not pass on what it has itself imported.",
    'from "std/resnet" import «ImageNet|imagenet»',
    "features = image -> to_rgb -> «ImageNet|imagenet»",
  ),
  "no-detector": explained(
    "The file holds only defs and blocks, so there is nothing to compile. Check or build a spec that imports it.",
    "# the whole file",
    '«def twice(x: map) = 2 * x|from "suavc/scout" import Scout»',
    "«|detector Mine extends Scout {}»",
  ),
  "unknown-name": explained(
    "No binding, parameter, declaration, import or built-in has this name. A name inside a section is read from outside as `section.name`.",
    "features = «rleu|relu»(image)",
  ),
  "unknown-type": explained(
    "A parameter's type is none of the language's. No type takes a layer or a function.",
    "def halve(x: «tensor|map») = x / 2",
  ),
  "unknown-field": explained(
    "The value has no such field. A map has `size`, `channels` and `stride`; a record or section has what it was given.",
    "features = image / image.«width|size.width»",
  ),
  "duplicate-name": explained(
    "Each name is defined once, and each argument given once. To change what a parent defines, override it.",
    child('«|override »classes = ["bird"]'),
  ),
  "unused-name": explained(
    "Nothing mentions this binding, parameter or import. That is an error because a misspelt setting would otherwise be ignored in silence.",
    "train { «shedule|schedule» = cosine() }",
  ),
  "missing-binding": explained(
    "A detector needs `classes`, `image` and `output`. A `train` section needs `loss`, `batch`, `length` and `optimizer`.",
    "detector Mine {",
    '«|  classes = ["drone"]»',
    "  image = input(64x64, channels: 1)",
    "  score = Conv(1, kernel: 1)",
    "  anchors = anchor_grid([[1x1]], over: [image])",
    "  output = detect(anchors, scores: sigmoid(per_anchor([score(image)], anchors)))",
    "}",
  ),
  recursion: explained(
    "A declaration is defined in terms of itself. None may be, so that compiling always ends. Repeat with a list.",
    "def Stack(n: int) = «if n == 0 then [] else [Conv(8, kernel: 3), Stack(n - 1)]|[Conv(8, kernel: 3) for i in range(n)]»",
  ),
  "misused-name": explained(
    "The name exists, but not for this use; the message says what it is. A block makes a layer, so its name starts with a capital.",
    "block «halve|Halve»() on (x: map) { return x / 2 }",
  ),
  "unknown-argument": explained(
    "What is called has no parameter of this name.",
    "score = Conv(1, «kernel_size|kernel»: 1)",
  ),
  "missing-argument": explained("A parameter with no default was left out.", "score = Conv(1«|, kernel: 1»)"),
  "extra-argument": explained(
    "There are more arguments than parameters, or one by position follows one by name. A pipe supplies the first argument itself.",
    "features = image -> max_pool(«image, |»3, 1)",
  ),
  "unknown-override": explained(
    "An override names a binding, an optional training setting, or an argument of a binding that is a call. Nothing reaches into a block's body.",
    child("override train.optimizer.«lr|rate» = 0.01"),
  ),
  "override-kind": explained(
    "An override must keep the kind of value. A layer, a function and a list of them count as one kind.",
    "bright = true",
    "features = if bright then 2 * image else image",
    child("override bright = «0|false»"),
  ),
  "override-no-effect": explained(
    "The detector compiles to the same with this override as without: the value is the old one, or nothing in use reads it. An ablation would then measure nothing.",
    "score = Conv(1, kernel: 1)",
    child("override score.kernel = «1|3»"),
  ),
  "wrong-type": explained(
    "The value is of another kind than is needed here. A duration has a unit, and a layer must be applied before it is a map.",
    "train { schedule = cosine(warmup: 100«| steps») }",
  ),
  "out-of-range": explained(
    "The value is of the right kind, but not among those allowed. An even kernel, for one, needs an even stride, so that padding is the same on every side.",
    "score = Conv(1, kernel: «4|3»)",
  ),
  "bad-operands": explained("The operator is not defined for these kinds of value.", 'features = image * «"2"|2»'),
  "not-finite": explained(
    "A number worked out at compile time is infinite, undefined, or too large for float32.",
    "features = image / log(«0|10»)",
  ),
  "not-callable": explained(
    "Only a layer, a function or a list of them can be called or piped into.",
    "features = image «->|*» 2",
  ),
  "circular-value": explained(
    "A binding is an equation, not an assignment, so it cannot read its own earlier value. Give each step its own name.",
    "«|doubled = 2 * image»",
    "features = relu(«features|doubled»)",
  ),
  "requirement-failed": explained(
    "A `require` in the spec or in the library does not hold. The message is its author's.",
    "width = «20|24»",
    'require floor(width / 8) * 8 == width, "the width is a multiple of 8"',
  ),
  "unnamed-layer": explained(
    "A layer's weights are named by where it is bound, so a layer cannot be made in the middle of an expression.",
    "«|stem = Conv(8, kernel: 3)»",
    "features = image -> «Conv(8, kernel: 3)|stem»",
  ),
  "map-size-mismatch": explained(
    "Maps that meet element by element need the same size and stride. Bring the coarser up to the finer.",
    "coarse = max_pool(image, kernel: 3, stride: 2)",
    "features = image + «coarse|upsample(coarse, to: image.size)»",
  ),
  "channel-mismatch": explained(
    "Channels, or columns, do not agree. Scores have a column for each class, and box deltas four for each anchor.",
    'classes = ["drone", "bird"]',
    "score = Conv(«1|len(classes)», kernel: 1)",
  ),
  "map-too-small": explained(
    "The map has too few cells for this step. Take fewer strides, or enlarge the input or the training crop.",
    "features = image -> max_pool(kernel: 1, stride: 16) -> max_pool(kernel: 2, stride: 2)",
    "train { crop = «16x16|32x32» }",
  ),
  "box-set-mismatch": explained(
    "Rows belong to one set of boxes, and those of two sets cannot meet. Indexing by samples gives the rows that belong to them.",
    "train { loss = mean(binary_cross_entropy(logits«|[picked]», picked.one_hot)) }",
  ),
  "anchor-mismatch": explained(
    "`per_anchor` needs a map for each level of `anchor_grid`, in its order, and of that level's size and stride.",
    "features = max_pool(image, kernel: 3, stride: 2)",
    "anchors = anchor_grid([[1x1]], over: [«image|features»])",
    "logits = per_anchor([score(features)], anchors)",
  ),
  "anchor-exceeds-field": explained(
    "A cell is asked about a box larger than the part of the image that it sees. Move the anchor to a coarser level, or widen the field.",
    "stem = [Conv(8, kernel: 3, stride: 2) for i in range(«2|3»)]",
    "features = stem(image)",
    "anchors = anchor_grid([[14x9]], over: [features])",
  ),
  "raw-scores": explained(
    "`detect` compares scores with a threshold from 0 to 1, so it cannot take logits.",
    "output = detect(anchors, scores: «logits|sigmoid(logits)»)",
  ),
  "shared-layer-mismatch": explained(
    "Applying a layer twice shares its weights, so both inputs need the same channels. Make two layers if no sharing was meant.",
    "stem = «Conv(8, kernel: 3)|[Conv(8, kernel: 3), Conv(8, kernel: 3)]»",
    "features = image -> stem« -> stem|»",
  ),
  "training-only": explained(
    "`output` is what gets deployed, where there are no labels and no batch. It cannot depend on `truth`, `train`, `sum` or `mean`.",
    "features = image «- mean|* global_avg»(image)",
  ),
  "size-dependent-weights": explained(
    "One set of weights serves the training crop and every deployed size, so no weight's shape may follow the size. Pool in place of flattening.",
    "gate = Linear(1)",
    "features = image * gate(«flatten|global_avg»(image))",
  ),
  "constant-loss": explained(
    "No gradient leads from this loss term to a weight, so it would teach nothing. To switch a term off, make it the plain number 0.",
    "train { loss = mean(binary_cross_entropy(«stop_gradient(logits[picked])|logits[picked]», picked.one_hot)) }",
  ),
  "untrained-weights": explained(
    "`output` reads a layer that no loss depends on. It would be deployed with its random initial weights.",
    "locate = Conv(4, kernel: 1)",
    "found = per_anchor([locate(features)], anchors) -> decode(anchors)",
    "output = detect(found, scores: sigmoid(logits))",
    "train { loss = mean(binary_cross_entropy(logits[picked], picked.one_hot))«| - mean(giou(found[picked], picked.truth))» }",
  ),
  "no-weights": explained(
    "`pretrained` or `freeze` names a layer that no loss reads, so it has no weights.",
    "stem = Conv(8, kernel: 3)",
    "features = «image|stem(image)»",
    'train { init = [pretrained(stem, source: "stem.safetensors")] }',
  ),
  "pooled-crop": explained(
    "A mean or maximum over a whole map depends on how much the map shows. A target fills more of a training crop than of a frame, so the deployed network meets values that it never trained on.",
    "features = image * global_avg(image)",
    "train { crop = «32x32|64x32» }",
  ),
  "shared-norm": explained(
    "In training, batch norm takes each map's own statistics. It stores one set, a blend of them all, so deployed it fits none of the maps.",
    "norm = «BatchNorm()|[BatchNorm(), BatchNorm()]»",
    "features = norm«|[0]»(image) + norm«|[1]»(relu(image))",
  ),
  "frozen-unloaded": explained(
    "A frozen batch norm keeps the statistics that it was given. With none it normalises nothing, and a deep network then learns badly or diverges. `train --init` gives it those of another run.",
    "norm = BatchNorm(«frozen: true|»)",
    "features = norm(image)",
  ),
};
