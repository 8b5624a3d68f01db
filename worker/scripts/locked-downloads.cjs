// Reads a repo's manifests on its input, and lists the files of an earlier install's caches that hold a package
// whose hash they name. Nothing else is listed, so no later release of the repo can reach a task this way.
'use strict';

const fs = require('node:fs');
const path = require('node:path');

const NPM = 'home/.npm/_cacache/content-v2/sha512';
const PNPM = 'pnpm/store';

/** @param {string} integrity */
const hexOf = (integrity) => Buffer.from(integrity.slice('sha512-'.length), 'base64').toString('hex');

/**
 * @param {string} folder
 * @returns {string[]}
 */
const entries = (folder) => (fs.existsSync(folder) ? fs.readdirSync(folder).map((name) => path.join(folder, name)) : []);

/**
 * pnpm keeps a package as loose files, and an index of them that is named after the start of the package's hash.
 * @param {string} store
 * @param {Set<string>} starts
 * @returns {string[]}
 */
function inPnpmStore(store, starts) {
  const kept = ['index', 'files'].flatMap((part) => entries(path.join(store, part))).flatMap(entries);
  const isWanted = (/** @type {string} */ file) =>
    file.endsWith('.json') && starts.has(path.basename(path.dirname(file)) + path.basename(file).slice(0, 62));
  return kept.filter(isWanted).flatMap((index) => {
    /** @type {{ integrity: string, mode: number }[]} */
    const files = Object.values(JSON.parse(fs.readFileSync(index, 'utf8')).files);
    const place = files.map(({ integrity, mode }) => hexOf(integrity) + (mode & 0o111 ? '-exec' : ''));
    return [index, ...place.map((name) => path.join(store, 'files', name.slice(0, 2), name.slice(2)))];
  });
}

const hashes = (fs.readFileSync(0, 'latin1').match(/sha512-[A-Za-z0-9+/]{86}==/g) ?? []).map(hexOf);
const starts = new Set(hashes.map((hash) => hash.slice(0, 64)));
const files = [
  ...hashes.map((hash) => path.join(NPM, hash.slice(0, 2), hash.slice(2, 4), hash.slice(4))),
  ...entries(PNPM).flatMap((store) => inPnpmStore(store, starts)),
];
const found = [...new Set(files)].flatMap((file) => {
  const stats = fs.lstatSync(file, { throwIfNoEntry: false });
  return stats?.isFile() ? [`${stats.size} ${file}\n`] : [];
});
process.stdout.write(found.join(''));
