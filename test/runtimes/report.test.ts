import { copyFileSync, existsSync } from "node:fs";
import { pathToFileURL } from "node:url";
import { expect, onTestFinished, test } from "vitest";
import { report } from "../../src/report/report.js";
import { train } from "../../src/training/train.js";
import { MARKUP_NAME, nameLikeMarkup } from "../report/support.js";
import { SCOUT, TINY, workspace } from "../support/workspace.js";
import { openPage } from "./support.js";

const { at, data } = await workspace();

test("a browser draws a report and a comparison from their files alone, with names as text", async () => {
  nameLikeMarkup(data);
  const set = [...TINY.set, `classes=["${MARKUP_NAME}", "${"unbroken".repeat(8)}", "kite"]`];
  const keepFirstPage = () =>
    existsSync(at("first.html")) || copyFileSync(at("<b>run", "report.html"), at("first.html"));
  const trained = await train(SCOUT, { ...TINY, set, data, out: at("<b>run"), steps: 20, onProgress: keepFirstPage });
  const compared = await report([trained.run, "test/fixtures/run-format-1"], { out: at("both.html") });

  const { page, errors, close } = await openPage("about:blank");
  onTestFinished(close);
  const [requests, complaints] = [[], []];
  page.on("request", (request) => request.url().startsWith("data:") || requests.push(request.url()));
  page.on("console", (message) => complaints.push(message.text()));
  const addresses = [trained.report, compared.report, at("first.html"), at("first.html")].map(
    (path) => pathToFileURL(path).href,
  );
  const linesIn = (id) => page.locator(`#${id} g[aria-label=line] > path`).count();

  await page.goto(addresses[0]);
  expect(await Promise.all(["loss", "rate", "ap", "curve"].map(linesIn))).toEqual([3, 1, 3, 1]);
  expect(await page.locator("#sizes-0 g[aria-label=rect] rect").count()).toBeGreaterThan(1);
  expect(await page.locator("figcaption bdi").first().textContent()).toBe(MARKUP_NAME);
  expect(await page.locator("th[rowspan]").allTextContents()).toContain(MARKUP_NAME);
  await page.check("#by-time");
  expect(await page.textContent("#loss")).toContain("minutes");

  await page.goto(addresses[1]);
  expect(await linesIn("loss")).toBe(2);
  expect(await page.textContent("#loss")).toContain("<b>run");
  expect(await page.locator("img, .chart b").count()).toBe(0);

  expect(await linesIn("classes-0")).toBe(1);
  expect(await page.locator(".confusion tr").count()).toBe(5);
  for (const width of [1300, 360]) {
    await page.setViewportSize({ width, height: 800 });
    await page.reload();
    const tooWide = (elements) =>
      elements.filter((each) => each.scrollWidth > each.clientWidth + 1).map((each) => each.outerHTML.slice(0, 80));
    expect(await page.locator("html, .scroll, .chart, table").evaluateAll(tooWide), `at ${width} px`).toEqual([]);
  }
  requests.splice(-2);

  // The page from before the first step has nothing to plot, and turns into the finished one by itself.
  await page.clock.install();
  await page.goto(addresses[2]);
  expect(await page.textContent("#runs")).toContain("training");
  copyFileSync(trained.report, at("first.html"));
  await page.clock.fastForward(16_000);
  await page.waitForSelector("#curve svg");
  expect({ errors, complaints, requests }).toEqual({ errors: [], complaints: [], requests: addresses });
});
