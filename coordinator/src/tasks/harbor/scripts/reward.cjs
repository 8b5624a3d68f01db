// reward.cjs FOLDER JUNIT: reports the reward in that folder as one test, which passes at 1. A reward that is
// missing or unreadable is no zero: then there is no report, and the test has not run.
'use strict';

const fs = require('node:fs');

const [folder, junit] = process.argv.slice(2);

/** @returns {unknown[]} Its `reward`, or else all that it names. */
function fromJson() {
  const named = JSON.parse(fs.readFileSync(`${folder}/reward.json`, 'utf8'));
  if (typeof named !== 'object' || named === null || Array.isArray(named)) {
    throw new Error('reward.json is not an object');
  }
  return 'reward' in named ? [named.reward] : Object.values(named);
}

function fromText() {
  const text = fs.readFileSync(`${folder}/reward.txt`, 'utf8').trim();
  return [/^[-+]?[\d.]+(e[-+]?\d+)?$/i.test(text) ? Number(text) : text];
}

function read() {
  if (fs.existsSync(`${folder}/reward.json`)) return fromJson();
  if (fs.existsSync(`${folder}/reward.txt`)) return fromText();
  throw new Error('test.sh wrote neither reward.txt nor reward.json to /logs/verifier');
}

try {
  const rewards = read();
  const shown = JSON.stringify(rewards).slice(1, -1).slice(0, 200);
  // On another scale, nothing says what a full reward is.
  if (rewards.length === 0 || !rewards.every((reward) => typeof reward === 'number' && reward >= 0 && reward <= 1)) {
    throw new Error(`it must be a number from 0 to 1, and is ${shown || 'missing'}`);
  }
  console.log(`The reward is ${shown}.`);
  const failure = rewards.every((reward) => reward === 1) ? '' : `<failure message="the reward is ${shown}"/>`;
  fs.writeFileSync(junit, `<testsuite><testcase name="reward">${failure}</testcase></testsuite>\n`);
} catch (error) {
  console.log(`The reward cannot be read: ${error instanceof Error ? error.message : error}`);
  process.exitCode = 1;
}
