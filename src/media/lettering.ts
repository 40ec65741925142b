/** Renders the words of a label. Pango takes milliseconds for each, and a video shows the same few again and again. */
import { LRUCache } from "lru-cache";
import sharp from "sharp";
import type { Size } from "../vision/size.js";
import { fontFor } from "./fonts.js";

const MAX_LENGTH = 40;
/** Every score, and the numbers of many tracks. */
const MOST_KEPT = 2000;

/** How much ink each pixel has, from 0 to 255, row by row. */
export interface Word extends Size {
  readonly ink: Uint8Array;
}

/** Pango reads markup, so every character goes in as a number. */
function asMarkup(text: string): string {
  const characters = [...text.replace(/[\p{Cc}\p{Cs}\p{Noncharacter_Code_Point}\s]/gu, " ")];
  const shown = characters.length > MAX_LENGTH ? [...characters.slice(0, MAX_LENGTH - 1), "…"] : characters;
  return shown.map((character) => `&#${character.codePointAt(0)};`).join("");
}

async function render(text: string): Promise<Word> {
  const lettering = sharp({ text: { text: asMarkup(text), ...(await fontFor(text)) } }).extractChannel(0);
  // Pango refuses text with no ink, such as a name of spaces.
  const drawn = await lettering
    .raw()
    .toBuffer({ resolveWithObject: true })
    .catch(() => undefined);
  return { width: drawn?.info.width ?? 0, height: drawn?.info.height ?? 0, ink: drawn?.data ?? new Uint8Array() };
}

const known = new LRUCache<string, Promise<Word>>({ max: MOST_KEPT, memoMethod: render });

export const wordOf = (text: string) => known.memo(text);
