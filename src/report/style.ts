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
th, td { padding: 3px 8px; text-align: right; white-space: nowrap }
th:first-child, tbody th, .wide th:nth-child(2) { text-align: left; vertical-align: top; font-weight: normal }
table thead tr > th { position: sticky; top: 0; background: #fff; font-weight: 600 }
tbody { border-top: 1px solid #e2e8f0 }
.bar { width: 30%; min-width: 60px }
.bar i { display: block; height: 10px }
.swatch { display: inline-block; width: 10px; height: 10px; margin-right: 6px }
.crops { display: grid; gap: 12px; margin-top: 8px; grid-template-columns: repeat(auto-fill, minmax(170px, 1fr)) }
.crops figure { margin: 0; overflow-wrap: anywhere }
.crops svg { display: block; width: 100%; aspect-ratio: 1; background: #0f172a }
.crops image { image-rendering: pixelated }
.crops rect { fill: none; stroke-width: 1.5; vector-effect: non-scaling-stroke }
.crops svg:hover rect { display: none }
.target { stroke: #39ff14 }
.detection { stroke: #ff3df2; stroke-dasharray: 5 3 }
figcaption b { color: #1e293b }
`;
