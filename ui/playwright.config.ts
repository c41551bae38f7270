import { defineConfig } from "@playwright/test";
import { launchOptions } from "./tests/spent.js";

export default defineConfig({
  testDir: "tests",
  workers: 1,
  timeout: 120_000,
  expect: { timeout: 20_000 },
  reporter: "list",
  use: { viewport: { width: 1280, height: 800 }, launchOptions },
});
