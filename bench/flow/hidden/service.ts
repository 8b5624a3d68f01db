// Drives the service as a client would. `startServer` is all that it takes from the repo.
import { once } from 'node:events';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { request, type IncomingMessage } from 'node:http';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { onTestFinished } from 'vitest';
import { startServer } from '/repo/src/server.ts';

export const ISSUED_ON = '2026-03-02';
/** Later than every payment, since a solution may refuse dates in the future. */
export const TODAY = '2026-04-20';

/** Taxed, and rounded per line, so that a balance from the net amount or a re-derived total is off. */
const LINES = [
  { description: 'Typesetting', quantity: 3, unitCents: 3_333, taxRateBps: 2_000 },
  { description: 'Postage', quantity: 1, unitCents: 510, taxRateBps: 500 },
];
export const TOTAL = 12_535;

export interface Answer {
  status: number;
  body: any;
}

export interface SeenInvoice {
  id: string;
  customerId: string;
  status: string;
  paidOn: string | null;
  totalCents: number;
  balanceCents?: number;
  payments?: { amountCents: number; paidOn: string }[];
}

export type Service = Awaited<ReturnType<typeof start>>;

export const accepted = ({ status }: Answer): boolean => status >= 200 && status < 300;

/** Starts the service for one test, on `existing` data if given. */
export async function start(existing?: object) {
  const folder = mkdtempSync(join(tmpdir(), 'service-'));
  const dataFile = join(folder, 'data.json');
  if (existing) writeFileSync(dataFile, JSON.stringify(existing));

  let today = TODAY;
  const options = { dataFile, port: 0, clock: { today: () => today } };
  let server = await startServer(options);
  onTestFinished(async () => {
    await server.close();
    rmSync(folder, { recursive: true, force: true });
  });

  async function send(method: string, path: string, body?: unknown): Promise<Answer> {
    const headers = { 'content-type': 'application/json' };
    const sent = request(server.url + path, { method, headers, agent: false }).end(JSON.stringify(body));
    const [response] = (await once(sent, 'response')) as [IncomingMessage];
    return { status: response.statusCode ?? 0, body: JSON.parse((await text(response)) || 'null') };
  }

  const get = (path: string) => send('GET', path);
  const post = (path: string, body?: unknown) => send('POST', path, body);

  async function draft(): Promise<string> {
    const customer = await post('/customers', { name: 'Quill Books', email: 'ap@quill.example' });
    return (await post('/invoices', { customerId: customer.body.id, lines: LINES })).body.id;
  }

  return {
    get,
    post,
    draft,
    async issued(): Promise<string> {
      const id = await draft();
      today = ISSUED_ON;
      await post(`/invoices/${id}/issue`);
      today = TODAY;
      return id;
    },
    invoice: async (id: string): Promise<SeenInvoice> => (await get(`/invoices/${id}`)).body,
    payment: (id: string, amountCents: unknown, paidOn: unknown = '2026-03-10') =>
      post(`/invoices/${id}/payments`, { amountCents, paidOn }),
    async restart(): Promise<void> {
      await server.close();
      server = await startServer(options);
    },
  };
}
