// Records tests/programs/viewed.c once, serves the recordings, and fails any test whose page logs an error.
import { execFileSync } from "node:child_process";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { test as base, expect, type Locator, type Page } from "@playwright/test";
import { root, serve, spentPath } from "./spent.js";

export const markup = "<img src=x onerror=alert(1)>";

type Name = "locks" | "stripped" | "quicker";
type TerminalRow = Record<string, string | number>;

interface Recordings {
  /** Opens the page on one recording, or on a comparison of two. */
  open: (page: Page, names: Name[], fragment?: string) => Promise<void>;
  terminal: (name: Name, ...words: string[]) => TerminalRow[];
}

function run(program: string, ...words: string[]): string {
  return execFileSync(program, words, { encoding: "utf8", stdio: "pipe" });
}

function record(folder: string) {
  const [program, stripped] = [`${folder}/viewed`, `${folder}/stripped`];
  run("cc", "-O2", "-g", "-pthread", "-o", program, `${root}tests/programs/viewed.c`);
  run("objcopy", "--strip-debug", `--redefine-sym=named_by_tests=${markup}`, program, stripped);
  run(spentPath, "record", "-o", `${folder}/locks.spent`, "--locks", program, "200");
  run(spentPath, "record", "-o", `${folder}/quicker.spent`, "--locks", program, "20");
  run(spentPath, "record", "-o", `${folder}/stripped.spent`, stripped, "0", markup);
}

export const test = base.extend<object, { recordings: Recordings }>({
  recordings: [
    // biome-ignore lint/correctness/noEmptyPattern: Playwright reads a fixture's needs from this pattern.
    async ({}, use) => {
      const folder = mkdtempSync(`${tmpdir()}/spent-page-`);
      const path = (name: Name) => `${folder}/${name}.spent`;
      const servers = new Map<string, Awaited<ReturnType<typeof serve>>>();
      record(folder);
      await use({
        async open(page, names, fragment = "") {
          const view = servers.get(`${names}`) ?? (await serve([...(names[1] ? ["--diff"] : []), ...names.map(path)]));
          servers.set(`${names}`, view);
          await page.goto(`${view.url}#${fragment}`);
          await settled(page);
        },
        terminal: (name, ...words) => JSON.parse(run(spentPath, ...words, "--format", "json", path(name))),
      });
      for (const { server } of servers.values()) server.kill();
      rmSync(folder, { recursive: true });
    },
    { scope: "worker" },
  ],

  page: async ({ page }, use) => {
    const faults: string[] = [];
    page.on("console", (message) => ["error", "warning"].includes(message.type()) && faults.push(message.text()));
    page.on("pageerror", (error) => faults.push(String(error.stack)));
    page.on("dialog", (dialog) => faults.push(`a script ran: ${dialog.message()}`));
    page.on(
      "request",
      (request) => /^(data:|http:\/\/127\.0\.0\.1:)/.test(request.url()) || faults.push(request.url()),
    );
    await use(page);
    expect(faults).toEqual([]);
  },
});

export async function settled(page: Page) {
  await expect(page.getByRole("main")).toBeVisible();
  await expect(page.locator('[aria-busy="true"]')).toHaveCount(0);
}

/** A setting in the page's URL. */
export function setting(page: Page, name: string): string {
  return new URLSearchParams(new URL(page.url()).hash.slice(1)).get(name) ?? "";
}

export function rowsOf(page: Page, table: string): Locator {
  return page.getByRole("table", { name: table, exact: true }).locator("tbody tr");
}

/** A point of the timeline, `share` of the way across: on a thread's row, or else on the chart of CPUs. */
export async function timelinePoint(page: Page, share: number, thread?: string): Promise<[number, number]> {
  const timeline = page.getByRole("region", { name: "Timeline" });
  const track = await timeline.locator("canvas").boundingBox();
  const row = await timeline.getByText(thread ?? "CPUs in use").boundingBox();
  if (!track || !row) throw new Error("the timeline is not in view");
  return [track.x + track.width * share, row.y + row.height / 2];
}
