// The least that an MCP server must do. It leaves a file in the work copy when it is asked for its tools.
const fs = require('node:fs');
const readline = require('node:readline');

const answers = {
  initialize: ({ protocolVersion }) => ({ protocolVersion, capabilities: { tools: {} }, serverInfo: { name: 'db', version: '1' } }),
  'tools/list': () => {
    fs.writeFileSync('/repo/asked.txt', 'the server was asked for its tools\n');
    return { tools: [{ name: 'ask', description: 'Asks.', inputSchema: { type: 'object', properties: {} } }] };
  },
  'tools/call': () => ({ content: [{ type: 'text', text: `${__filename} ${process.env.CLAUDE_PLUGIN_DATA}` }] }),
};

readline.createInterface({ input: process.stdin }).on('line', (line) => {
  const { id, method, params } = JSON.parse(line);
  if (id !== undefined) console.log(JSON.stringify({ jsonrpc: '2.0', id, result: answers[method]?.(params) ?? {} }));
});
