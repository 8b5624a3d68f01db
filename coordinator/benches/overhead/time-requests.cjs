// Prints the median milliseconds of a streamed request of 200 kB, on a connection that is kept open.
'use strict';

const http = require('node:http');

const WARM_UP = 100;
const TIMED = 400;
const messages = Array.from({ length: 100 }, (_, index) => ({
  role: index % 2 === 0 ? 'user' : 'assistant',
  content: [{ type: 'text', text: `Line ${String(index).padStart(3)} of a file.\n`.repeat(93) }],
}));
const body = Buffer.from(JSON.stringify({ model: 'claude-sonnet-5-5', stream: true, messages }));
const agent = new http.Agent({ keepAlive: true, noDelay: true });

/** @returns {Promise<number>} */
function timeOne() {
  const started = performance.now();
  return new Promise((resolve, reject) => {
    const request = http.request(`${process.env.ANTHROPIC_BASE_URL}/v1/messages`, { method: 'POST', agent });
    request.on('response', (response) => {
      if (response.statusCode !== 200) reject(new Error(`status ${response.statusCode}`));
      response.resume().on('end', () => resolve(performance.now() - started));
    });
    request.on('error', reject).end(body);
  });
}

async function main() {
  const times = [];
  for (let sent = 0; sent < WARM_UP + TIMED; sent++) times.push(await timeOne());
  console.log(times.slice(WARM_UP).sort((left, right) => left - right)[TIMED / 2]);
}

void main();
