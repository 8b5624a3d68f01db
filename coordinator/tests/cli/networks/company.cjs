// An npm registry that needs a token, and a proxy to it that needs a login. Prints their ports.
const fs = require('node:fs');
const http = require('node:http');
const https = require('node:https');
const net = require('node:net');

const tls = { key: fs.readFileSync('server.key'), cert: fs.readFileSync('server.pem') };
const registry = https.createServer(tls, (request, response) => {
  if (request.url === '/open') return response.end('fetched through the proxy');
  if (request.headers.authorization !== 'Bearer SECRET-of-npm') return response.writeHead(401).end();
  if (request.url.endsWith('.tgz')) return response.end(fs.readFileSync('company-tool-1.0.0.tgz'));
  const tarball = `https://localhost:${registry.address().port}/files/tool.tgz`;
  const release = { ...JSON.parse(fs.readFileSync('tool/package.json')), dist: { tarball } };
  response.setHeader('content-type', 'application/json');
  response.end(JSON.stringify({ name: release.name, 'dist-tags': { latest: '1.0.0' }, versions: { '1.0.0': release } }));
});

const proxy = http.createServer().on('connect', (request, caller) => {
  caller.on('error', () => {});
  if (request.headers['proxy-authorization'] !== `Basic ${btoa('me:SECRET-of-the-proxy')}`) {
    return caller.end('HTTP/1.1 407 Login needed\r\n\r\n');
  }
  const server = net.connect(registry.address().port, '127.0.0.1', () => caller.write('HTTP/1.1 200 OK\r\n\r\n'));
  server.on('error', () => {}).pipe(caller).pipe(server);
});

registry.listen(0, '127.0.0.1', () => proxy.listen(0, '127.0.0.1', () => console.log(registry.address().port, proxy.address().port)));
