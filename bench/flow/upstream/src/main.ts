import { systemClock } from './domain/dates.js';
import { startServer } from './server.js';

const server = await startServer({
  dataFile: process.env.DATA_FILE ?? 'data/invoicing.json',
  port: Number(process.env.PORT ?? 3000),
  clock: systemClock,
});
console.log(`listening on ${server.url}`);

for (const signal of ['SIGINT', 'SIGTERM']) {
  process.once(signal, () => void server.close());
}
