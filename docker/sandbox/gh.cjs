#!/opt/flow-bench/bin/node
// Stands in for GitHub's CLI: there is no forge, so a pull request's text is kept as an artefact of the run.
'use strict';

const fs = require('node:fs');
const { parseArgs } = require('node:util');

const RECORD = '/harness/pr.md';
const URL = 'https://forge.invalid/origin/pull/1';

const { values, positionals } = parseArgs({
  strict: false,
  options: {
    title: { type: 'string', short: 't' },
    body: { type: 'string', short: 'b' },
    'body-file': { type: 'string', short: 'F' },
  },
});
const command = positionals.slice(0, 2).join(' ');
const recorded = fs.existsSync(RECORD) ? fs.readFileSync(RECORD, 'utf8') : undefined;

if (command === 'pr create' || command === 'pr edit') {
  const [oldHeading, ...oldBody] = (recorded ?? '# Untitled').split('\n\n');
  const file = values['body-file'];
  const fromFile = typeof file === 'string' ? fs.readFileSync(file === '-' ? 0 : file, 'utf8') : undefined;
  const heading = values.title === undefined ? oldHeading : `# ${values.title}`;
  fs.writeFileSync(RECORD, `${heading}\n\n${String(fromFile ?? values.body ?? oldBody.join('\n\n')).trimEnd()}\n`);
  console.log(URL);
} else if (command === 'pr view' && recorded !== undefined) {
  console.log(`${recorded}\n${URL}`);
} else if (command === 'auth status') {
  console.log('Logged in to forge.invalid');
} else {
  console.error('gh: this repository has no forge; only `gh pr create`, `edit` and `view` work here');
  process.exit(1);
}
