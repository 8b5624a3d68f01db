// Prints the prompt on standard input as Copilot's own terminal would send it. Without a terminal, Copilot passes
// `/name` on as it is. The arguments are the command with which Copilot lists its skills.
const { execFileSync } = require('node:child_process');
const fs = require('node:fs');
const path = require('node:path');

const MOST_FILES = 100;

const prompt = fs.readFileSync(0, 'utf8');
const [, command, typed = ''] = /^\/(\S+)\s*([^]*)$/.exec(prompt) ?? [];
const [program, ...args] = process.argv.slice(1);
const skills = JSON.parse(execFileSync(program, args, { encoding: 'utf8', maxBuffer: Infinity }));
const skill = skills.find((it) => it.name === command);
process.stdout.write(skill ? invocation(skill) : prompt);

function invocation({ name, path: place }) {
  const candidates = [place, path.join(place, 'SKILL.md'), path.join(place, `${name}.md`)];
  const file = candidates.find((it) => fs.statSync(it, { throwIfNoEntry: false })?.isFile());
  const folder = path.dirname(file);
  const related = filesIn(folder).filter((it) => it !== path.join(folder, 'SKILL.md')).slice(0, MOST_FILES);
  const body = fs.readFileSync(file, 'utf8').replace(/^\uFEFF?---\r?\n[^]*?\n---[^\n]*\n\s*/, '');
  return [
    `The user explicitly invoked the "/${command}" skill. Follow its instructions now.`,
    `<skill-context name="${name}">\nBase directory for this skill: ${folder}`,
    ...(related.length ? [['Related files (use view tool to read):', ...related].join('\n  - ')] : []),
    `${withArguments(body)}\n</skill-context>`,
  ].join('\n\n');
}

function filesIn(folder) {
  const entries = fs.readdirSync(folder, { withFileTypes: true }).filter((entry) => !entry.name.startsWith('.'));
  const list = (entry, place = path.join(folder, entry.name)) => (entry.isDirectory() ? filesIn(place) : [place]);
  return entries.flatMap((entry) => list(entry)).sort();
}

function withArguments(body) {
  const words = typed.split(/\s+/);
  const filled = body.replace(/\$ARGUMENTS\[(\d+)\]|\$(\d+)\b|\$ARGUMENTS/g, (_, index, short) =>
    (index ?? short) === undefined ? typed : (words[index ?? short] ?? ''),
  );
  return typed && !/\$ARGUMENTS(?!\[)/.test(body) ? `${filled}\n\nARGUMENTS: ${typed}` : filled;
}
