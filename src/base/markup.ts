/** Keeps text as text: in HTML and SVG, from templates in which every value is text unless it is markup, and in specs. */

export class Markup {
  /** `text` is trusted as it is. */
  constructor(readonly text: string) {}
}

type Content = Markup | string | number | false | undefined | readonly Content[];

function render(content: Content): string {
  if (content instanceof Markup) return content.text;
  if (content === false || content === undefined) return "";
  if (typeof content === "object") return content.map(render).join("");
  // XML cannot hold a control character in any spelling.
  return `${content}`.replace(/[^\P{Cc}\n\t]/gu, "\uFFFD").replace(/[&<>"']/g, (mark) => `&#${mark.charCodeAt(0)};`);
}

export function markup(parts: TemplateStringsArray, ...values: readonly Content[]): Markup {
  return new Markup(parts.map((part, index) => part + render(values[index])).join(""));
}

/** As a spec spells it. */
export const quote = (text: string) => `"${text.replaceAll('"', '""')}"`;
