// The made-up batches that the tests open.

import { execFileSync } from "node:child_process";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { pathToFileURL } from "node:url";

/**
 * @param {string} batch
 * @param {string} [file]
 * @returns {string}
 */
export function urlOf(batch, file = "report.html") {
  return pathToFileURL(join(process.env.MADE_UP_BATCHES ?? "", batch, file)).href;
}

/** @returns {() => void} What removes them again. */
export default function writeBatches() {
  const folder = mkdtempSync(join(tmpdir(), "flow-bench-browser-"));
  // Naming its package would change the features of its dependencies, and compile them all again.
  const example = ["--example", "made_up_batches"];
  execFileSync("cargo", ["run", "--quiet", "--locked", ...example, "--", folder], { stdio: "inherit" });
  process.env.MADE_UP_BATCHES = folder;
  return () => rmSync(folder, { recursive: true });
}
