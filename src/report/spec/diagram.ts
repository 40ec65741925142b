/** Draws a detector as an SVG figure. The same spec gives the same bytes on every machine. Lengths are in pixels. */
import { markup, type Markup } from "../../base/markup.js";
import { formatTable } from "../../base/table.js";
import type { Deployment } from "../../language/elaborate/detector.js";
import type { Size } from "../../vision/size.js";
import { routeArrows } from "./arrows.js";
import { blocksOf, type Block } from "./blocks.js";
import { layOut, type Placed } from "./layout.js";
import { grouped, type Summary } from "./summary.js";

/** More would take long to lay out, and could not be read. */
const MOST_BLOCKS = 300;
/** No font is measured, so text is monospaced: 0.6 em a character, at 12 px. */
const CHARACTER = 7.3;
const LINE = 15;
const MARGIN = 20;
const SYMBOL_SIDE = 28;
const INK = "#334155";
const FILLS = ["#cfe3fb", "#fde3c0", "#cdeed6", "#f9d3dc", "#e0d7f7", "#fbf1b8", "#c6edf0", "#e9dccd"];

const linesOf = ({ title, details, shapes }: Block) => [title, ...details, ...shapes];
const widthOf = (lines: readonly string[]) => Math.ceil(CHARACTER * Math.max(...lines.map(({ length }) => length)));
const isSymbol = ({ role, title }: Block) => role === "join" && title.length === 1;

function sizeOf(block: Block): Size {
  if (isSymbol(block)) return { width: SYMBOL_SIDE, height: SYMBOL_SIDE };
  const lines = linesOf(block);
  return { width: widthOf(lines) + 18, height: LINE * lines.length + (lines.length > 1 ? 12 : 6) };
}

function drawBlock(block: Block, { x, y, width, height }: Placed, fill: string): Markup {
  const isRound = block.role === "join" || block.role === "resample";
  const lines = linesOf(block);
  const texts = lines.map((line, index) => {
    const style = index > block.details.length ? "shape" : index > 0 || block.role === "resample" ? "detail" : "title";
    return markup`<text class="${style}" y="${LINE * (index - (lines.length - 1) / 2) + 4}">${line}</text>`;
  });
  return markup`<g transform="translate(${Math.round(x)} ${Math.round(y)})"><rect x="${-width / 2}" y="${-height / 2}" width="${width}" height="${height}" rx="${isRound ? Math.min(SYMBOL_SIDE, height) / 2 : 4}" fill="${fill}"/>${texts}</g>\n`;
}

function drawFlow(blocks: readonly Block[], fillOf: (layer?: string) => string): Size & { content: Markup } {
  if (blocks.length > MOST_BLOCKS) {
    const note = `${blocks.length} blocks are too many to draw; the limit is ${MOST_BLOCKS}`;
    const width = widthOf([note]);
    return { width, height: LINE, content: markup`<text x="${width / 2}" y="${LINE}">${note}</text>` };
  }
  const { width, height, placed, links } = layOut(
    blocks.map((block) => ({ ...sizeOf(block), sources: block.sources })),
  );
  const arrows = routeArrows(placed, links).map((path) => markup`<path d="${path}" marker-end="url(#head)"/>\n`);
  const boxes = blocks.map((block, index) => drawBlock(block, placed[index]!, fillOf(block.layer)));
  return { width, height, content: markup`<g fill="none" stroke="${INK}">\n${arrows}</g>\n${boxes}` };
}

export function drawDiagram(summary: Summary, deployment: Deployment): string {
  const { detector, layers, parameters, flops, anchors } = summary;
  const fillOf = (layer?: string) => FILLS[layers.findIndex(({ name }) => name === layer) % FILLS.length] ?? "#fff";
  const flow = drawFlow(blocksOf(deployment), fillOf);

  const totals = `${grouped(parameters.total)} parameters, ${grouped(Math.round(flops / 1e6))} MFLOPs, ${grouped(anchors)} anchors`;
  const rows = layers.map(({ name, kind, parameters }) => [name, kind, `${grouped(parameters)} parameters`]);
  const notes = [
    "Maps are width×height×channels; /2 is a stride.",
    "Norms, activations and factors are not drawn.",
    "Layers of one name share their weights.",
  ];
  const captions = [...formatTable(rows, [0, 1]).map((line) => `   ${line}`), "", ...notes];
  const [flowTop, legendTop] = [MARGIN + 3 * LINE, MARGIN + 5 * LINE + flow.height];
  const width = Math.max(flow.width, widthOf([detector, totals, ...captions])) + 2 * MARGIN;
  const height = legendTop + captions.length * LINE + MARGIN / 2;

  const caption = captions.map((line, row) => {
    const [layer, y] = [layers[row], legendTop + row * LINE];
    const swatch =
      layer && markup`<rect x="${MARGIN}" y="${y - 10}" width="14" height="11" fill="${fillOf(layer.name)}"/>`;
    return line && markup`${swatch}<text x="${MARGIN}" y="${y}" xml:space="preserve">${line}</text>\n`;
  });
  return markup`<svg xmlns="http://www.w3.org/2000/svg" width="${width}" height="${height}" viewBox="0 0 ${width} ${height}" font-family="DejaVu Sans Mono, Menlo, Consolas, monospace" font-size="12" fill="${INK}">
<title>${detector}</title>
<style>rect { stroke: ${INK} } .title { font-weight: bold; fill: #0f172a } .shape { fill: #1d4ed8 }</style>
<marker id="head" markerWidth="7" markerHeight="7" refX="7" refY="3.5" orient="auto"><path d="M0 0L7 3.5L0 7z"/></marker>
<path d="M0 0H${width}V${height}H0z" fill="#fff"/>
<text class="title" x="${MARGIN}" y="${MARGIN + 6}" font-size="16">${detector}</text>
<text x="${MARGIN}" y="${MARGIN + 9 + LINE}">${totals}</text>
<g transform="translate(${Math.round((width - flow.width) / 2) + 0.5} ${flowTop + 0.5})" text-anchor="middle">
${flow.content}</g>
${caption}</svg>
`.text;
}
