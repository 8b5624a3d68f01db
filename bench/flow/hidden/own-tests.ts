// Runs the tests that a patch added or changed, with its source and with the upstream's.
import { spawnSync } from 'node:child_process';
import * as fs from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';

export const RUN_TIMEOUT_MS = 90_000;

const RUNNER = fileURLToPath(new URL('run-vitest.mjs', import.meta.url));
const NOT_THE_PROJECT = /^(\..*|node_modules|dist|coverage)$/;
const TEST_FILE = /\.(test|spec)\.[cm]?[jt]sx?$/;
const TEST_FOLDER = /(^|\/)(tests?|specs?|e2e|testing|fixtures|__\w+__)\//;

export interface Outcome {
  passed: number;
  /** Files with a failing test, or that could not load. */
  failedFiles: string[];
}

/** Compares trees rather than reading the diff, so that renames and quoted paths need no parsing. */
export function changedTests(repo: string, base: string): string[] {
  return filesIn(repo).filter((file) => TEST_FILE.test(file) && !sameContent(join(repo, file), join(base, file)));
}

/** Runs `tests` in a scratch copy of `repo` whose source files come from `source`. */
export function runTests(tests: string[], repo: string, source: string): Outcome {
  const scratch = fs.mkdtempSync(join(tmpdir(), 'own-tests-'));
  try {
    copy(repo, scratch, (file) => !isSource(file));
    copy(source, scratch, isSource);
    linkModules(repo, scratch);
    const report = join(scratch, '.outcome.json');
    const run = spawnSync(process.execPath, [RUNNER, report, ...tests], {
      cwd: scratch,
      env: Object.fromEntries(Object.entries(process.env).filter(([name]) => !name.startsWith('VITEST'))),
      encoding: 'utf8',
      stdio: ['ignore', 'ignore', 'pipe'],
      timeout: RUN_TIMEOUT_MS,
      killSignal: 'SIGKILL',
    });
    if (!fs.existsSync(report)) throw new Error(`vitest gave no result: ${run.error?.message ?? run.stderr}`);
    return JSON.parse(fs.readFileSync(report, 'utf8')) as Outcome;
  } finally {
    fs.rmSync(scratch, { recursive: true, force: true });
  }
}

function isSource(file: string): boolean {
  return file.startsWith('src/') && !TEST_FILE.test(file) && !TEST_FOLDER.test(file);
}

function filesIn(root: string, folder = ''): string[] {
  return fs.readdirSync(join(root, folder), { withFileTypes: true }).flatMap((entry) => {
    if (NOT_THE_PROJECT.test(entry.name)) return [];
    const path = join(folder, entry.name);
    if (entry.isDirectory()) return filesIn(root, path);
    return entry.isFile() ? [path] : [];
  });
}

function sameContent(file: string, other: string): boolean {
  return fs.existsSync(other) && fs.readFileSync(file).equals(fs.readFileSync(other));
}

function copy(from: string, to: string, wanted: (file: string) => boolean): void {
  for (const file of filesIn(from).filter(wanted)) {
    fs.mkdirSync(dirname(join(to, file)), { recursive: true });
    fs.copyFileSync(join(from, file), join(to, file));
  }
}

/** Entry by entry, because vite writes into node_modules and the original may be read-only. */
function linkModules(repo: string, scratch: string): void {
  fs.mkdirSync(join(scratch, 'node_modules'));
  for (const name of fs.readdirSync(join(repo, 'node_modules'))) {
    if (!name.startsWith('.vite')) fs.symlinkSync(join(repo, 'node_modules', name), join(scratch, 'node_modules', name));
  }
}
