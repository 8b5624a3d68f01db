import { notFound } from '../domain/errors.js';

export interface Call {
  /** The path's `:id` segment; empty if the route has none. */
  id: string;
  query: URLSearchParams;
  body: unknown;
}

export interface Reply {
  status: number;
  body: unknown;
}

export interface Route {
  method: 'GET' | 'POST' | 'PUT';
  path: string;
  handle(call: Call): Reply | Promise<Reply>;
}

export const ok = (body: unknown): Reply => ({ status: 200, body });
export const created = (body: unknown): Reply => ({ status: 201, body });

export function match(routes: readonly Route[], method: string, path: string): { route: Route; id: string } {
  const segments = path.split('/');
  for (const route of routes) {
    const pattern = route.path.split('/');
    if (route.method !== method || pattern.length !== segments.length) continue;
    if (pattern.every((part, index) => part === ':id' || part === segments[index])) {
      return { route, id: segments[pattern.indexOf(':id')] ?? '' };
    }
  }
  throw notFound(`route ${method} ${path}`);
}
