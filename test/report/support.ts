import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";

/** What a page hands to its charts. */
export function chartDataOf(page: string) {
  return JSON.parse(/<script type="application\/json" id="data">(.*?)<\/script>/s.exec(page)![1]!);
}

export const MARKUP_NAME = "</script><img src=x onerror=alert(1)><!--&amp;";

/** Gives a synthetic data set's class, and every other val image's scene, a name that looks like markup. */
export function nameLikeMarkup(data: string): void {
  for (const file of ["train.json", "val.json"].map((name) => join(data, name))) {
    const labels = JSON.parse(readFileSync(file, "utf8"));
    labels.categories[0].name = MARKUP_NAME;
    labels.images.forEach((image, index) => (image.scene = index % 2 ? "hill" : MARKUP_NAME));
    writeFileSync(file, JSON.stringify(labels));
  }
}
