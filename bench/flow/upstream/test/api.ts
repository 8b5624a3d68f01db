import { once } from 'node:events';
import { request, type IncomingMessage } from 'node:http';
import { json } from 'node:stream/consumers';
import { onTestFinished } from 'vitest';
import { startServer } from '../src/server.js';
import { tempDataFile } from './temp.js';

export interface Answer {
  status: number;
  /** Untyped on purpose: the assertions say what shape it has. */
  body: any;
}

/** 120.00 with tax. */
export const LINES = [{ description: 'Proofreading', quantity: 2, unitCents: 5_000, taxRateBps: 2_000 }];

/** A real server, on 2 March 2026, that stops when the test ends. */
export async function startApi(dataFile = tempDataFile()) {
  let today = '2026-03-02';
  const server = await startServer({ dataFile, port: 0, clock: { today: () => today } });
  onTestFinished(() => server.close());

  async function send(method: string, path: string, payload?: string): Promise<Answer> {
    const sent = request(server.url + path, { method }).end(payload);
    const [response] = (await once(sent, 'response')) as [IncomingMessage];
    return { status: response.statusCode ?? 0, body: await json(response) };
  }

  const get = (path: string) => send('GET', path);
  const post = (path: string, body?: unknown) => send('POST', path, JSON.stringify(body));
  const put = (path: string, body: unknown) => send('PUT', path, JSON.stringify(body));

  async function customer(termsDays?: number): Promise<string> {
    return (await post('/customers', { name: 'Harbour Press', email: 'accounts@harbour.example', termsDays })).body.id;
  }

  async function draft(customerId?: string): Promise<string> {
    return (await post('/invoices', { customerId: customerId ?? (await customer()), lines: LINES })).body.id;
  }

  async function issued(customerId?: string): Promise<string> {
    return (await post(`/invoices/${await draft(customerId)}/issue`)).body.id;
  }

  function setToday(date: string): void {
    today = date;
  }

  return { send, get, post, put, customer, draft, issued, setToday };
}
