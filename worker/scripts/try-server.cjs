// try-server.cjs PROGRAM ARGUMENT...: starts an MCP server, and succeeds once it has answered `initialize`.
'use strict';

const { spawn } = require('node:child_process');
const readline = require('node:readline');

const PATIENCE_S = 30;

/** @param {string} problem */
function fail(problem) {
  console.error(problem);
  server.kill('SIGKILL');
  process.exit(1);
}

const [program, ...args] = process.argv.slice(1);
const server = spawn(program, args, { stdio: ['pipe', 'pipe', 'inherit'] });
server.on('error', (error) => fail(error.message));
server.on('exit', (code) => fail(`it ended with code ${code} before it answered`));
setTimeout(() => fail(`it did not answer within ${PATIENCE_S} s`), PATIENCE_S * 1000);

readline.createInterface({ input: server.stdout }).on('line', (line) => {
  if (!/"id"\s*:\s*1\b/.test(line)) return;
  if (!line.includes('"result"')) fail(line);
  server.kill('SIGKILL');
  process.exit(0);
});
const params = { protocolVersion: '2025-06-18', capabilities: {}, clientInfo: { name: 'flow-bench', version: '1' } };
server.stdin.on('error', () => {}).write(`${JSON.stringify({ jsonrpc: '2.0', id: 1, method: 'initialize', params })}\n`);
