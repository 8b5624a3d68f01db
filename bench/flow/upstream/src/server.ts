import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import type { Clock } from './domain/dates.js';
import { createListener } from './http/listener.js';
import { customerRoutes } from './http/routes/customers.js';
import { invoiceRoutes } from './http/routes/invoices.js';
import { reportRoutes } from './http/routes/reports.js';
import { FileStore } from './store/file-store.js';

export interface ServerOptions {
  dataFile: string;
  /** 0 picks a free port. */
  port: number;
  clock: Clock;
}

export interface RunningServer {
  url: string;
  close(): Promise<void>;
}

export async function startServer({ dataFile, port, clock }: ServerOptions): Promise<RunningServer> {
  const store = await FileStore.open(dataFile);
  const routes = [...customerRoutes(store), ...invoiceRoutes(store, clock), ...reportRoutes(store, clock)];
  const server = createServer(createListener(routes)).listen(port, '127.0.0.1');
  await once(server, 'listening');
  return {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
    async close() {
      await once(server.close(), 'close');
    },
  };
}
