// The browser's part of bench/view.py: `node measure.js FILE` prints its figures, in seconds and bytes, as JSON.
import { readFileSync } from "node:fs";
import { chromium } from "@playwright/test";
import { launchOptions, serve } from "./spent.js";

const [file = ""] = process.argv.slice(2);

/** @typedef {import("@playwright/test").Page} Page */

/** @param {number[]} values @param {number} share */
function quantile(values, share) {
  return [...values].sort((a, b) => a - b)[Math.floor((values.length - 1) * share)] ?? Number.NaN;
}

/** From starting spent view to a page that shows the summary. @param {Page} page */
async function firstView(page) {
  const start = performance.now();
  const { url, server } = await serve([file]);
  const loaded = (performance.now() - start) / 1000;
  await page.goto(url, { waitUntil: "commit" });
  await page.waitForFunction(() => document.querySelector(".summary"));
  return { server, loaded, shown: (performance.now() - start) / 1000 };
}

/**
 * From a change of the selected range until every part of the view has its new figures. No range is asked twice.
 * @param {Page} page @param {string} view @param {number} duration
 */
function selectRanges(page, view, duration) {
  return page.evaluate(
    async ({ view, duration }) => {
      /** @param {string} fragment */
      const show = async (fragment) => {
        const start = performance.now();
        history.pushState(null, "", fragment);
        dispatchEvent(new PopStateEvent("popstate"));
        await new Promise((done) => {
          const observer = new MutationObserver(
            () => document.querySelector('[aria-busy="true"]') || done(observer.disconnect()),
          );
          observer.observe(document.body, { subtree: true, attributeFilter: ["aria-busy"] });
        });
        return (performance.now() - start) / 1000;
      };
      await show(`#view=${view}&time=0:1`);
      const times = [];
      for (let tenths = 1; tenths < 10; tenths++) {
        await new Promise((done) => setTimeout(done, 100));
        times.push(
          await show(`#view=${view}&time=${(duration * (10 - tenths)) / 20}:${(duration * (10 + tenths)) / 20}`),
        );
      }
      return times;
    },
    { view, duration },
  );
}

/** The time between frames while every frame brings a turn of the wheel: in, sideways, and out. @param {Page} page */
function panAndZoom(page) {
  return page.evaluate(async () => {
    const canvas = /** @type {Element} */ (document.querySelector(".track canvas"));
    const { left, top, width } = canvas.getBoundingClientRect();
    const frames = [];
    for (let frame = 0, last = await new Promise(requestAnimationFrame); frame < 180; frame++) {
      const turn = [{ deltaY: -8 }, { deltaX: 20 }, { deltaY: 8 }][Math.floor(frame / 60)];
      canvas.dispatchEvent(new WheelEvent("wheel", { ...turn, clientX: left + width / 2, clientY: top + 30 }));
      const now = await new Promise(requestAnimationFrame);
      frames.push((now - last) / 1000);
      last = now;
    }
    return frames;
  });
}

const browser = await chromium.launch(launchOptions);
const page = await browser.newPage({ viewport: { width: 1920, height: 1080 } });
const starts = [];
for (let run = 0; run < 5; run++) {
  const previous = starts.at(-1)?.server;
  if (previous?.kill()) await new Promise((done) => previous.on("exit", done));
  starts.push(await firstView(page));
}
const { server } = /** @type {(typeof starts)[number]} */ (starts.at(-1));
try {
  const duration = await page.evaluate(
    async () => (await (await fetch(`/api/overview${location.search}`)).json()).duration / 1e9,
  );
  /** @type {Record<string, number[]>} */
  const ranges = {};
  for (const view of ["summary", "flame", "functions"]) {
    const times = await selectRanges(page, view, duration);
    ranges[view] = [quantile(times, 0.5), quantile(times, 1)];
  }
  const frames = await panAndZoom(page);
  console.log(
    JSON.stringify({
      loaded: quantile(
        starts.map(({ loaded }) => loaded),
        0.5,
      ),
      shown: quantile(
        starts.map(({ shown }) => shown),
        0.5,
      ),
      ranges,
      frames: [quantile(frames, 0.5), quantile(frames, 0.95)],
      memory: 1024 * Number(/VmHWM:\s*(\d+)/.exec(readFileSync(`/proc/${server.pid}/status`, "utf8"))?.[1]),
    }),
  );
} finally {
  server.kill();
  await browser.close();
}
