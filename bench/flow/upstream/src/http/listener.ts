import type { IncomingMessage, RequestListener } from 'node:http';
import { DomainError, type ErrorCode } from '../domain/errors.js';
import { match, type Reply, type Route } from './router.js';

const MAX_BODY_BYTES = 256 * 1024;
const STATUS_BY_CODE: Record<ErrorCode, number> = { not_found: 404, conflict: 409, invalid: 422 };

class UnreadableBody extends Error {}

export function createListener(routes: readonly Route[]): RequestListener {
  return async (request, response) => {
    const reply = await dispatch(routes, request).catch(errorReply);
    response.writeHead(reply.status, { 'content-type': 'application/json' });
    response.end(JSON.stringify(reply.body));
  };
}

async function dispatch(routes: readonly Route[], request: IncomingMessage): Promise<Reply> {
  const url = new URL(request.url ?? '/', 'http://localhost');
  const { route, id } = match(routes, request.method ?? 'GET', url.pathname);
  return route.handle({ id, query: url.searchParams, body: await readJson(request) });
}

async function readJson(request: IncomingMessage): Promise<unknown> {
  const chunks: Buffer[] = [];
  let size = 0;
  // Reads to the end even past the limit: stopping would close the socket before the reply.
  for await (const chunk of request as AsyncIterable<Buffer>) {
    size += chunk.length;
    if (size <= MAX_BODY_BYTES) chunks.push(chunk);
  }
  if (size > MAX_BODY_BYTES) throw new UnreadableBody('body is too large');
  if (size === 0) return {};
  try {
    return JSON.parse(Buffer.concat(chunks).toString('utf8'));
  } catch {
    throw new UnreadableBody('body is not JSON');
  }
}

function errorReply(error: unknown): Reply {
  if (error instanceof DomainError) return failure(STATUS_BY_CODE[error.code], error.code, error.message);
  if (error instanceof UnreadableBody) return failure(400, 'bad_request', error.message);
  console.error(error);
  return failure(500, 'internal', 'internal error');
}

function failure(status: number, code: string, message: string): Reply {
  return { status, body: { error: { code, message } } };
}
