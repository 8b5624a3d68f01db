// Without a lockfile, npm may have fetched a later release of the repo itself, for a package that depends on it.
// That would hold the solution, so each such copy becomes a link to the repo's own, and leaves npm's cache.
'use strict';

const { execFileSync } = require('node:child_process');
const fs = require('node:fs');
const path = require('node:path');

const LOCKFILES = ['package-lock.json', 'npm-shrinkwrap.json', 'pnpm-lock.yaml', 'yarn.lock'];

/**
 * @param {string} folder
 * @returns {string | undefined}
 */
function packageName(folder) {
  try {
    return JSON.parse(fs.readFileSync(path.join(folder, 'package.json'), 'utf8')).name;
  } catch {
    return undefined;
  }
}

/**
 * @param {string} folder
 * @returns {string[]} Without links.
 */
function subfolders(folder) {
  const entries = fs.existsSync(folder) ? fs.readdirSync(folder, { withFileTypes: true }) : [];
  return entries.filter((entry) => entry.isDirectory()).map((entry) => path.join(folder, entry.name));
}

/**
 * @param {string} folder
 * @param {Map<string | undefined, string>} own
 * @returns {string[]} The names of the packages that were replaced.
 */
function replaceCopies(folder, own) {
  const installed = subfolders(path.join(folder, 'node_modules')).flatMap((entry) =>
    path.basename(entry).startsWith('@') ? subfolders(entry) : [entry],
  );
  return installed.flatMap((copy) => {
    const name = packageName(copy);
    const original = own.get(name);
    if (name === undefined || original === undefined) return replaceCopies(copy, own);
    fs.rmSync(copy, { recursive: true });
    fs.symlinkSync(path.relative(path.dirname(copy), original), copy);
    return [name];
  });
}

const given = fs.readFileSync('/harness/manifests', 'utf8').split('\0');
if (!given.some((file) => LOCKFILES.includes(path.basename(file)))) {
  const manifests = given.filter((file) => path.basename(file) === 'package.json');
  const folders = manifests.map((file) => path.resolve(path.dirname(file)));
  const own = new Map(folders.map((folder) => [packageName(folder), folder]));
  // A copy under another name, or from a URL, has no key in the cache that tells what it is.
  if (folders.flatMap((folder) => replaceCopies(folder, own)).length > 0) {
    execFileSync('npm', ['cache', 'clean', '--force'], { stdio: 'ignore' });
  }
}
