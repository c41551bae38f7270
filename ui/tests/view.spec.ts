import { expect, type Page } from "@playwright/test";
import type { Overview, Table } from "../src/data";
import { markup, rowsOf, setting, settled, test, timelinePoint } from "./fixtures";

const selected = '[aria-selected="true"]';

async function drag(page: Page, from: number, to: number) {
  await page.mouse.move(...(await timelinePoint(page, from)));
  await page.mouse.down();
  await page.mouse.move(...(await timelinePoint(page, to)), { steps: 4 });
  await page.mouse.up();
}

/** Each function's self and total time, to the nanosecond. */
function shownTimes(page: Page) {
  return rowsOf(page, "Functions").evaluateAll((rows) =>
    rows.map((row) => {
      const [self, total] = [...row.querySelectorAll("td.number:not(.muted) span")].map((cell) =>
        Number.parseFloat(cell.getAttribute("title") ?? ""),
      );
      return [row.querySelector(".name")?.getAttribute("title"), self, total];
    }),
  );
}

async function expectTerminalTimes(page: Page, report: Record<string, unknown>[]) {
  const expected = report.map((row) => [row.function, row.self_s, row.total_s]).slice(0, 12);
  expect(expected.length).toBeGreaterThan(1);
  await expect.poll(async () => (await shownTimes(page)).slice(0, 12)).toEqual(expected);
}

test("the summary leads to the hot line and its instructions", async ({ page, recordings }) => {
  await recordings.open(page, ["locks"]);
  await page.getByRole("region", { name: "Hottest functions" }).getByRole("link", { name: "first_phase" }).click();
  await expect(page.getByRole("table", { name: "Source" }).locator(selected)).toContainText("The hot line.");
  await expect(page.getByRole("table", { name: "Assembly" }).locator(selected)).toHaveClass(/linked/);

  await rowsOf(page, "Assembly").filter({ hasText: /ret/ }).first().click();
  await expect(page.getByRole("table", { name: "Source" }).locator(selected)).not.toContainText("The hot line.");
  await page.goBack();
  await expect(page.getByRole("main", { name: "Summary" })).toBeVisible();
});

test("a caller's line has the time of its callees, and a filter follows the stacks through it", async ({
  page,
  recordings,
}) => {
  const total = recordings.terminal("locks", "report").find((row) => row.function === "first_phase")?.total_s;
  await recordings.open(page, ["locks"], "view=functions");
  await rowsOf(page, "Functions").getByTitle("first_phase", { exact: true }).click();
  const panel = page.getByRole("complementary", { name: "Function" });
  await expect(panel).toContainText("Selected function");
  await panel.getByRole("link", { name: "Filter by it" }).click();
  await panel.getByRole("region", { name: "Callers" }).getByRole("link", { name: "main" }).click();
  await expect(panel.getByRole("region", { name: "Callees" }).getByRole("link")).toHaveText([/first_phase/]);

  await panel.getByRole("link", { name: "Source" }).click();
  const line = page.getByRole("table", { name: "Source" }).locator(selected);
  await expect(line).toContainText("first_phase();");
  await expect(line.getByTitle(`${Number(total).toFixed(9)} s`)).toBeVisible();
});

test("a dragged range gives the figures of report --time", async ({ page, recordings }) => {
  await recordings.open(page, ["locks"], "view=functions");
  await expectTerminalTimes(page, recordings.terminal("locks", "report"));

  await drag(page, 0.2, 0.6);
  const chip = page.getByTitle("In the terminal: --time");
  await expect.poll(async () => (await chip.getAttribute("title"))?.endsWith(` ${setting(page, "time")}`)).toBe(true);
  await expectTerminalTimes(page, recordings.terminal("locks", "report", "--time", setting(page, "time")));

  await page.goBack();
  await expect(chip).toHaveCount(0);
  await expectTerminalTimes(page, recordings.terminal("locks", "report"));
});

test("a picked thread gives the figures of report --thread, also after a reload", async ({ page, recordings }) => {
  await recordings.open(page, ["locks"], "view=functions&weight=wall");
  await page.getByRole("button", { name: /^writer/ }).click();
  const report = recordings.terminal("locks", "report", "--thread", "writer", "--weight", "wall");
  await expectTerminalTimes(page, report);
  await page.reload();
  await expectTerminalTimes(page, report);
});

test("a wait on the timeline leads to the lock's holder", async ({ page, recordings }) => {
  const reader = recordings.terminal("locks", "threads").find((row) => row.thread === "reader");
  await recordings.open(page, ["locks"], "view=locks&by=wait");
  await expect(rowsOf(page, "Locks").and(page.locator(selected))).toContainText("table_lock");
  await rowsOf(page, "Longest waits").first().getByText("quick_read").click();
  const panel = page.getByRole("complementary", { name: "Moment" });
  await expect(panel).toContainText(`reader ${reader?.tid}`);

  // Now that its time is known, find the same wait with the pointer.
  await panel.getByRole("link", { name: "Zoom to it" }).click();
  // A wait that is a third of the run or more leaves the whole run in view.
  const whole = `0:${recordings.terminal("locks", "processes")[0]?.elapsed_s}`;
  const [from = 0, to = 0] = (setting(page, "zoom") || whole).split(":").map(Number);

  const middle = Number(setting(page, "moment").split("@")[1]) / 1e9;
  await page.keyboard.press("Escape");
  await expect(panel).toHaveCount(0);
  await page.mouse.move(...(await timelinePoint(page, (middle - from) / (to - from), "reader")));
  await expect(page.getByRole("tooltip")).toContainText("table_lock");
  await page.mouse.down();
  await page.mouse.up();

  await expect(panel).toContainText(/Waiting for\s*table_lock/);
  await panel
    .getByRole("link", { name: /^writer/ })
    .first()
    .click();
  await expect(panel).toContainText(/Thread\s*writer.*Holding\s*table_lock\s*Taken in\s*slow_update/);
});

test("the tree and the flame graph follow the selection and the keys", async ({ page, recordings }) => {
  await recordings.open(page, ["locks"]);
  await page.keyboard.press("/");
  await page.keyboard.type("second_ph");
  await expect(rowsOf(page, "Functions")).toHaveText([/second_phase/]);
  await page.keyboard.press("Enter");
  await page.keyboard.press("ArrowDown");
  const panel = page.getByRole("complementary", { name: "Function" });
  await expect(panel.getByRole("heading", { level: 2 })).toHaveText("second_phase");
  await expect(panel.getByRole("region", { name: "Callers" })).toContainText("main");

  await page.keyboard.press("Escape");
  await page.keyboard.press("3");
  await expect(page.getByRole("table", { name: "Call tree" }).locator(selected)).toContainText("second_phase");
  await page.keyboard.press("4");
  await expect(page.getByLabel("Flame graph", { exact: true }).locator("canvas")).toBeVisible();
  await page.keyboard.press("ArrowUp");
  await expect(panel.getByRole("heading", { level: 2 })).toHaveText("main");
  await page.keyboard.press("Enter");
  await expect(page.getByText("Zoomed to")).toContainText("main");

  await page.keyboard.press("?");
  await expect(page.getByRole("dialog", { name: "Keys" })).toBeVisible();
});

test("a comparison finds the function that got faster", async ({ page, recordings }) => {
  await recordings.open(page, ["locks", "quicker"]);
  await expect(rowsOf(page, "Changes").first()).toContainText(/second_phase.*Faster/);
  await page.getByRole("button", { name: "Flame graph" }).click();
  await page.locator(".flame canvas").hover({ position: { x: 20, y: 10 } });
  await expect(page.getByRole("tooltip")).toContainText(/Change\s*−/);
  await page.getByRole("button", { name: /^Before/ }).click();
  await page.locator(".flame canvas").hover({ position: { x: 20, y: 10 } });
  await expect(page.getByRole("tooltip")).toContainText(/Change\s*−/);
});

test("names that look like markup stay text in every view", async ({ page, recordings }) => {
  await recordings.open(page, ["stripped"], "view=functions");
  await expect(page.getByRole("heading", { level: 1 })).toContainText(markup);
  await rowsOf(page, "Functions").getByTitle(markup, { exact: true }).click();
  await expect(page.getByRole("complementary").getByRole("heading", { level: 2 })).toHaveText(markup);
  for (const key of "123456789") {
    await page.keyboard.press(key);
    await settled(page);
    await expect(page.locator('img[src="x"]')).toHaveCount(0);
  }
});

test("an empty view names the option that fills it", async ({ page, recordings }) => {
  await recordings.open(page, ["stripped"], "view=topdown");
  await expect(page.getByRole("main")).toContainText("--uarch");
  await page.keyboard.press("8");
  await expect(page.getByRole("main")).toContainText("--locks");
  await page.keyboard.press("2");
  await page.getByRole("button", { name: "Calls" }).click();
  await expect(page.getByRole("main")).toContainText("--calls");
});

test("top-down draws each function's slots (on mock counters)", async ({ page, recordings }) => {
  const patch = <Data>(endpoint: string, change: (data: Data) => void) =>
    page.route(`**/api/${endpoint}?*`, async (route) => {
      const json = await (await route.fetch()).json();
      change(json);
      await route.fulfill({ json });
    });
  const slots = { retiring: 0.1, frontend_bound: 0.2, backend_bound: 0.6, bad_speculation: 0.1 };
  await patch<Overview>("overview", (overview) => Object.assign(overview.has, { uarch: true }));
  await patch<Table>("uarch", ({ rows }) => rows.map((row) => Object.assign(row.cells, slots, { cpi: 2.5 })));
  await recordings.open(page, ["locks"], "view=topdown");
  const row = rowsOf(page, "Top-down").filter({ hasText: "first_phase" });
  await expect(row).toContainText("2.50");
  const widths = await row.locator(".bar span").evaluateAll((parts) => parts.map((part) => part.style.width));
  expect(widths).toEqual(["10%", "20%", "60%", "10%"]);
});

test("the theme follows the system until it is chosen", async ({ page, recordings }) => {
  await page.emulateMedia({ colorScheme: "dark" });
  await recordings.open(page, ["stripped"]);
  await expect(page.locator("html")).toHaveAttribute("data-theme", "dark");
  await page.keyboard.press("t");
  await page.reload();
  await expect(page.locator("html")).toHaveAttribute("data-theme", "light");
});
