/** Paths for a laid-out figure's arrows. They bend only between rows, so that none passes behind a block. */
import { groupBy } from "../../base/lists.js";
import type { Link, Placed } from "./layout.js";

/** Arrows that share a side of a block are at most this far apart, in pixels. */
const PORT_GAP = 18;
/** Left straight for the arrow's head. */
const HEAD = 8;

/** Where each link meets its block at one end, in the order of where they lead. */
function ports(links: readonly Link[], end: "from" | "to", leadsTo: (link: Link) => number): Map<Link, number> {
  const placed = [...groupBy(links, (link) => link[end])].flatMap(([{ x, width }, own]) => {
    const gap = Math.min(PORT_GAP, (width - 4) / own.length);
    const inOrder = own.toSorted((a, b) => leadsTo(a) - leadsTo(b));
    return inOrder.map((link, index) => [link, x + gap * (index - (own.length - 1) / 2)] as const);
  });
  return new Map(placed);
}

/** An SVG path for each link. */
export function routeArrows(blocks: readonly Placed[], links: readonly Link[]): string[] {
  const rows = [...groupBy(blocks, ({ y }) => y)];
  const halfHeights = new Map(rows.map(([y, own]) => [y, Math.max(...own.map(({ height }) => height)) / 2]));
  const crossings = ({ points }: Link) => points.slice(1, -1).filter(({ y }) => halfHeights.has(y));
  const starts = ports(links, "from", (link) => (crossings(link)[0] ?? link.to).x);
  const ends = ports(links, "to", (link) => (crossings(link).at(-1) ?? link.from).x);
  const whole = Math.round;

  return links.map((link) => {
    const { from, to } = link;
    const stops = [{ x: starts.get(link)!, y: from.y }, ...crossings(link), { x: ends.get(link)!, y: to.y }];
    const legs = stops.slice(1).map((next, index) => {
      const last = stops[index]!;
      const top = last.y + halfHeights.get(last.y)!;
      const bottom = Math.min(next.y - halfHeights.get(next.y)!, to.y - to.height / 2 - HEAD);
      const middle = whole((top + bottom) / 2);
      if (whole(last.x) === whole(next.x)) return "";
      return `V${whole(top)}C${whole(last.x)} ${middle} ${whole(next.x)} ${middle} ${whole(next.x)} ${whole(bottom)}`;
    });
    return `M${whole(stops[0]!.x)} ${whole(from.y)}${legs.join("")}V${whole(to.y - to.height / 2)}`;
  });
}
