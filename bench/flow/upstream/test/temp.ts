import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { onTestFinished } from 'vitest';

/** A path for a data file that is removed when the test ends. */
export function tempDataFile(): string {
  const folder = mkdtempSync(join(tmpdir(), 'invoicing-'));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  return join(folder, 'data.json');
}
