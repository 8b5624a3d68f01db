import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";

import { defineConfig } from "@playwright/test";

const NAMES = ["chromium", "chromium-browser", "google-chrome"];
const MAC_APPS = ["Chromium", "Google Chrome"].map((name) => `/Applications/${name}.app/Contents/MacOS/${name}`);

/** @returns {string} The browser that `CHROMIUM` names, or else the first one that is installed. */
function findChromium() {
  const folders = (process.env.PATH ?? "").split(delimiter);
  const candidates = NAMES.flatMap((name) => folders.map((folder) => join(folder, name)));
  const found = process.env.CHROMIUM ?? [...candidates, ...MAC_APPS].find(existsSync);
  if (!found) {
    throw new Error("No Chromium is on PATH. Install one, or set CHROMIUM to its path.");
  }
  return found;
}

export default defineConfig({
  globalSetup: "./batches.js",
  forbidOnly: true,
  reporter: "list",
  timeout: 240_000,
  fullyParallel: true,
  workers: 2,
  use: {
    viewport: { width: 1920, height: 1080 },
    // Chromium refuses to start its sandbox as root.
    launchOptions: { executablePath: findChromium(), chromiumSandbox: process.getuid?.() !== 0 },
  },
});
