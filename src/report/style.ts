export const STYLE = `
body { font: 14px/1.45 system-ui, sans-serif; color: #1e293b; background: #fff; max-width: 1180px; margin: 24px auto; padding: 0 20px }
h1 { font-size: 24px; margin: 0; overflow-wrap: anywhere }
h2 { font-size: 18px; margin: 32px 0 8px; padding-bottom: 4px; border-bottom: 1px solid #cbd5e1 }
h3 { font-size: 14px; margin: 14px 0 4px }
p { margin: 4px 0; overflow-wrap: anywhere }
.aside, figcaption { color: #556377; font-size: 12.5px }
.warning { background: #fef3c7; border-left: 4px solid #d97706; padding: 8px 12px; margin: 10px 0; white-space: pre-line }
.columns { display: grid; gap: 0 32px; grid-template-columns: repeat(auto-fill, minmax(min(100%, 480px), 1fr)) }
.columns.narrow { grid-template-columns: repeat(auto-fill, minmax(min(100%, 340px), 1fr)) }
.columns.wide { grid-template-columns: 100% }
.chart { min-height: 240px }
.chart figure { margin: 0 }
.scroll { overflow: auto; max-height: 560px }
table { border-collapse: collapse; width: 100%; font-variant-numeric: tabular-nums }
#runs { margin: 12px 0 6px }
th, td { padding: 3px 8px; text-align: right; }
td, thead th { overflow-wrap: normal }
tbody th, #runs td:first-of-type, .chart span { overflow-wrap: anywhere }
.columns > * { min-width: 0 }
th:first-child, tbody th, .wide th:nth-child(2) { text-align: left; vertical-align: top; font-weight: normal }
table thead tr > th { position: sticky; top: 0; background: #fff; font-weight: 600 }
tbody { border-top: 1px solid #e2e8f0 }
.bar { width: 25%; min-width: 50px }
.scroll tbody th[rowspan] { width: 30% }
.bar i { display: block; height: 10px }
.swatch { display: inline-block; width: 10px; height: 10px; margin-right: 6px }
.crops { display: grid; gap: 12px; margin-top: 8px; grid-template-columns: repeat(auto-fill, minmax(170px, 1fr)) }
.crops figure { margin: 0; overflow-wrap: anywhere }
.crops svg { display: block; width: 100%; aspect-ratio: 1; background: #0f172a }
.crops image { image-rendering: pixelated }
.crops rect { fill: none; stroke-width: 1.5; vector-effect: non-scaling-stroke }
.crops svg:hover rect { display: none }
.crops .marked { stroke: #ffe600; stroke-width: 5 }
.confusion { table-layout: fixed; margin-bottom: 6px }
.confusion tr > * { padding: 6px 1px; text-align: center; vertical-align: middle }
.confusion tr > :first-child { width: 22%; text-align: left }
.confusion tr:first-child th { vertical-align: bottom }
.confusion tr:first-child bdi { writing-mode: vertical-rl; rotate: 180deg; max-height: 9em; overflow: hidden; white-space: nowrap; text-overflow: ellipsis; display: inline-block }
.target { stroke: #39ff14 }
.detection { stroke: #ff3df2; stroke-dasharray: 5 3 }
figcaption b { color: #1e293b }
@media (max-width: 760px) {
  body { padding: 0 10px }
  table { font-size: 12px }
  th, td { padding: 3px 4px }
  .confusion { font-size: 10px }
  .bar, #runs thead { display: none }
  #runs tr { display: flex; flex-wrap: wrap; gap: 0 10px; margin-bottom: 8px }
  #runs th { width: 100% }
  #runs td { text-align: left }
  #runs td::before { content: attr(title); display: block; color: #556377 }
  .crops { grid-template-columns: repeat(auto-fill, minmax(140px, 1fr)) }
}
`;
