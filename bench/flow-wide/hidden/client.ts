// Drives the invoicing service as a client would, with control of headers, the date and the data file.
import { once } from 'node:events';
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { request, type IncomingMessage } from 'node:http';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { expect, onTestFinished } from 'vitest';
import { startServer } from '/repo/src/server.ts';

const TODAY = '2026-04-20';
/** 120.00 with tax. */
export const LINES = [{ description: 'Editing', quantity: 2, unitCents: 5_000, taxRateBps: 2_000 }];

export interface Answer {
  status: number;
  type: string;
  text: string;
  /** Undefined unless the answer is JSON. */
  body: any;
}

export type Client = Awaited<ReturnType<typeof connect>>;

export function expectError(answer: Answer, what: string): void {
  expect(answer.body, what).toMatchObject({ error: { code: expect.any(String), message: expect.any(String) } });
}

function parsed(content: string): unknown {
  try {
    return JSON.parse(content);
  } catch {
    return undefined;
  }
}

/** Starts the service for one test, on `existing` data if given. Its clock stands at `day`. */
export async function connect(existing?: object, day = TODAY) {
  const folder = mkdtempSync(join(tmpdir(), 'service-'));
  const dataFile = join(folder, 'data.json');
  if (existing) writeFileSync(dataFile, JSON.stringify(existing));

  let today = day;
  const options = { dataFile, port: 0, clock: { today: () => today } };
  let server = await startServer(options);
  onTestFinished(async () => {
    await server.close();
    rmSync(folder, { recursive: true, force: true });
  });

  async function send(method: string, path: string, body?: unknown, extra: object = {}): Promise<Answer> {
    const headers = { 'content-type': 'application/json', ...extra };
    const sent = request(server.url + path, { method, headers, agent: false }).end(JSON.stringify(body));
    const [response] = (await once(sent, 'response')) as [IncomingMessage];
    const type = response.headers['content-type'] ?? '';
    const content = await text(response);
    return { status: response.statusCode ?? 0, type, text: content, body: parsed(content) };
  }

  const get = (path: string) => send('GET', path);
  const post = (path: string, body?: unknown, headers?: object) => send('POST', path, body, headers);

  async function customer(name = 'Quill Books'): Promise<string> {
    return (await post('/customers', { name, email: 'ap@quill.example' })).body.id;
  }

  async function draft(customerId: string, lines: object[] = LINES): Promise<string> {
    return (await post('/invoices', { customerId, lines })).body.id;
  }

  async function issue(id: string, on = day): Promise<string> {
    today = on;
    const { status } = await post(`/invoices/${id}/issue`);
    today = day;
    expect(status, 'issuing a draft').toBe(200);
    return id;
  }

  return {
    get,
    post,
    put: (path: string, body: unknown) => send('PUT', path, body),
    customer,
    draft,
    issue,
    issued: async (customerId: string, on = day, lines: object[] = LINES) => issue(await draft(customerId, lines), on),
    invoice: async (id: string) => (await get(`/invoices/${id}`)).body,
    ids: async (query = ''): Promise<string[]> => (await get(`/invoices${query}`)).body.map(({ id }: any) => id),
    saved: () => JSON.parse(readFileSync(dataFile, 'utf8')),
    async restart(): Promise<void> {
      await server.close();
      server = await startServer(options);
    },
  };
}
