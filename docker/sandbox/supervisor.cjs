#!/opt/flow-bench/bin/node
// A sandbox's main process. It serves HTTP/2 on its own stdio, so the host needs no path or port in common
// with it, and it ends when the host goes away.
//
//   POST /exec/ID          body: a line of JSON, then stdin. Reply: stdout, with the ending in trailers
//   POST /signal/ID/NAME   signals that command
//   POST /reap             kills every other process in the sandbox
//   POST /listen           opens a second model port, and names it in the header x-port
//   CONNECT                is answered by the next connection to the model port, and carries its bytes
'use strict';

const { spawn } = require('node:child_process');
const fs = require('node:fs');
const http2 = require('node:http2');
const net = require('node:net');
const { Duplex } = require('node:stream');

const MODEL_PORT = 47811;
const STDERR_BYTES = 16 * 1024;
/** How long a command's output may stay open after it exits: a background child can hold it for good. */
const DRAIN_MS = 250;

/** @typedef {import('node:http2').ServerHttp2Stream} Stream */
/** @typedef {{ argv: string[], cwd: string, env: Record<string, string>, path: string }} Command */

// Under any other title, an agent's `pkill node` would end the run.
process.title = 'supervisor';

/** @type {Map<string, import('node:child_process').ChildProcess>} */
const running = new Map();
/** @type {Stream[]} */
const tunnels = [];
/** @type {net.Socket[]} */
const callers = [];

/** @param {() => unknown} action Something that may fail harmlessly. */
function attempt(action) {
  try {
    return action();
  } catch {
    return undefined;
  }
}

/** @returns {string} How often the memory limit has killed a process, where a cgroup tells. */
function memoryKills() {
  const files = ['/sys/fs/cgroup/memory.events', '/sys/fs/cgroup/memory/memory.oom_control'];
  const text = files.map((file) => attempt(() => fs.readFileSync(file, 'utf8'))).join('\n');
  return /^oom_kill (\d+)/m.exec(text)?.[1] ?? '0';
}

/**
 * @param {Stream} stream
 * @param {string} id
 * @param {Buffer} body
 */
function exec(stream, id, body) {
  const newline = body.indexOf('\n');
  /** @type {Command} */
  const { argv, cwd, env, path } = JSON.parse(body.subarray(0, newline).toString());
  const child = spawn(argv[0], argv.slice(1), {
    cwd,
    env: { ...process.env, ...env, PATH: `${path}:${process.env.PATH}` },
    detached: true,
  });
  let stderr = Buffer.alloc(0);
  let finished = false;
  const finish = () => {
    if (finished) return;
    finished = true;
    running.delete(id);
    child.stdout?.unpipe(stream).resume();
    stream.end();
  };
  stream.respond({ ':status': 200 }, { waitForTrailers: true });
  stream.on('wantTrailers', () =>
    stream.sendTrailers({
      'x-code': String(child.exitCode ?? ''),
      'x-signal': child.signalCode ?? '',
      'x-stderr': stderr.toString('base64'),
      'x-memory-kills': memoryKills(),
    }),
  );
  child.on('error', (error) => {
    stderr = Buffer.from(error.message);
    finish();
  });
  if (child.pid === undefined) return;

  running.set(id, child);
  // When memory runs out, the kernel must pick a command and not this process.
  attempt(() => fs.writeFileSync(`/proc/${child.pid}/oom_score_adj`, '1000'));
  stream.on('close', () => finished || child.kill('SIGKILL'));
  child.stdin.on('error', () => {}).end(body.subarray(newline + 1));
  child.stdout.pipe(stream, { end: false });
  child.stderr.on('data', (chunk) => (stderr = Buffer.concat([stderr, chunk]).subarray(-STDERR_BYTES)));
  child.on('close', finish);
  child.on('exit', () => {
    // What is still in the pipe is read at once, whether or not the host is keeping up.
    child.stdout.unpipe(stream);
    child.stdout.on('data', (chunk) => finished || stream.write(chunk)).resume();
    setTimeout(() => setImmediate(finish), DRAIN_MS);
  });
}

function pair() {
  while (tunnels.length > 0 && callers.length > 0) {
    const tunnel = /** @type {Stream} */ (tunnels.shift());
    const caller = /** @type {net.Socket} */ (callers.shift());
    tunnel.respond({ ':status': 200 });
    caller.pipe(tunnel).pipe(caller);
    caller.on('close', () => tunnel.close());
    tunnel.on('close', () => caller.end());
    if (caller.destroyed) tunnel.close();
  }
}

/** @param {number} port */
function modelPort(port) {
  const listener = net.createServer({ noDelay: true }, (caller) => {
    callers.push(caller.on('error', () => {}));
    pair();
  });
  return listener.listen(port, '127.0.0.1');
}

/**
 * @param {Stream} stream
 * @param {string} path
 * @param {Buffer} body
 */
function route(stream, path, body) {
  const [, verb, id, signal] = path.split('/');
  if (verb === 'exec') return exec(stream, id, body);
  if (verb === 'listen') {
    const port = modelPort(0).on('listening', () => {
      const address = /** @type {net.AddressInfo} */ (port.address());
      stream.respond({ ':status': 200, 'x-port': address.port }, { endStream: true });
    });
    return;
  }
  if (verb === 'signal') running.get(id)?.kill(/** @type {NodeJS.Signals} */ (signal));
  if (verb === 'reap') attempt(() => process.kill(-1, 'SIGKILL'));
  stream.respond({ ':status': 200 }, { endStream: true });
}

const server = http2.createServer({ maxSessionMemory: 256, settings: { initialWindowSize: 8 << 20 } });
server.on('session', (session) => session.setLocalWindowSize(32 << 20));
server.on('stream', (/** @type {Stream} */ stream, headers) => {
  stream.on('error', () => {});
  if (headers[':method'] === 'CONNECT') {
    tunnels.push(stream);
    return pair();
  }
  /** @type {Buffer[]} */
  const chunks = [];
  stream.on('data', (/** @type {Buffer} */ chunk) => chunks.push(chunk));
  stream.on('end', () => {
    try {
      route(stream, headers[':path'] ?? '', Buffer.concat(chunks));
    } catch (error) {
      console.error(String(error));
      stream.close(http2.constants.NGHTTP2_INTERNAL_ERROR);
    }
  });
});

// A set-up sandbox shares the host's ports, and calls no model.
modelPort(MODEL_PORT).on('error', () => {});

process.stdin.on('end', () => process.exit(0));
process.stdout.on('error', () => process.exit(0));
server.emit('connection', Duplex.from({ readable: process.stdin, writable: process.stdout }));
