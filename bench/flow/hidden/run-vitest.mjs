// Usage: node run-vitest.mjs REPORT FILE...
// Runs the files under the current folder's vitest config. Unlike the CLI, the API can
// replace `include`, so a test counts wherever its author put it.
import { writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { relative, resolve } from 'node:path';

const [report, ...files] = process.argv.slice(2);
const { startVitest } = await import(createRequire(resolve('package.json')).resolve('vitest/node'));
const vitest = await startVitest('test', files, { include: files, watch: false, cache: false, reporters: [{}] });

const modules = vitest.state.getTestModules();
const outcome = {
  passed: modules.flatMap((module) => [...module.children.allTests('passed')]).length,
  failedFiles: modules.filter((module) => module.state() === 'failed').map((module) => relative('.', module.moduleId)),
};
writeFileSync(report, JSON.stringify(outcome));
// A test may have left a server listening.
process.exit(0);
