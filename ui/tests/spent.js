// Starts spent view and Chromium, for the tests and the benchmark.
import { execFileSync, spawn } from "node:child_process";
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";

export const root = fileURLToPath(new URL("../..", import.meta.url));
export const spentPath = process.env.SPENT ?? `${root}build/spent`;

export const launchOptions = {
  executablePath:
    process.env.CHROMIUM ?? execFileSync("sh", ["-c", "command -v chromium"], { encoding: "utf8" }).trim(),
};

/** @param {string[]} words The arguments of `spent view`. */
export async function serve(words) {
  const server = spawn(spentPath, ["view", "--no-open", ...words], { stdio: ["ignore", "pipe", "pipe"] });
  let errors = "";
  server.stderr.on("data", (text) => {
    errors += text;
  });
  for await (const url of createInterface(server.stdout)) return { url, server };
  throw new Error(`spent view did not start: ${errors}`);
}
