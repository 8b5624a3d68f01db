import { expect, test } from 'vitest';
import { connect, type Client } from './client.ts';
import { OLD_TOTAL, OLD_VERSIONS, oldFile } from './old-files.ts';

const STAMP = { description: 'Stamp', quantity: 1, unitCents: 110 };
const AT_5 = { ...STAMP, taxRateBps: 500 };
/** Each line has 5.5 cents of tax. */
const STAMPS = [AT_5, AT_5, AT_5];
const BY_LINE = { netCents: 330, taxCents: 18, totalCents: 348 };
const BY_RATE = { netCents: 330, taxCents: 17, totalCents: 347 };

/** Far ahead, so that a cut-off date in the source fails only the requirement that rules one out. */
const UPGRADE_DAY = '2036-03-03';

/** The usual old books, with lines on which the two rules differ. */
function upgrade(version: (typeof OLD_VERSIONS)[number], openInvoice: object = {}): Promise<Client> {
  const file = oldFile(version) as { invoices: { id: string }[] };
  const priced = version === 1 ? { taxPercent: 5, lines: [STAMP, STAMP, STAMP] } : { lines: STAMPS };
  const invoices = file.invoices.map((old) => ({ ...old, ...priced, ...(old.id === 'open' && openInvoice) }));
  return connect({ ...file, invoices }, UPGRADE_DAY);
}

/** Also proves that the rule has changed, so that keeping old figures is not merely doing nothing. */
async function issueUnderNewRule(client: Client): Promise<string> {
  const id = await client.issued('c1', UPGRADE_DAY, STAMPS);
  expect(await client.invoice(id), 'a new invoice').toMatchObject(BY_RATE);
  return id;
}

test('R1 tax is rounded once for each rate', async () => {
  const client = await connect(undefined, UPGRADE_DAY);
  // 29 cents line by line, and 27 if the whole invoice is rounded once.
  const lines = [AT_5, { ...STAMP, unitCents: 105, taxRateBps: 1_000 }, AT_5, AT_5];
  const expected = { netCents: 435, taxCents: 28, totalCents: 463 };
  const id = await client.draft(await client.customer(), lines);
  expect(await client.invoice(id)).toMatchObject(expected);
  await client.issue(id);
  await client.restart();
  expect(await client.invoice(id)).toMatchObject(expected);
});

test('R2 invoices that were issued keep their figures', async () => {
  for (const version of OLD_VERSIONS) {
    const client = await upgrade(version, { issuedOn: UPGRADE_DAY, dueOn: '2036-04-02' });
    await issueUnderNewRule(client);
    for (const id of ['open', 'paid', 'void']) {
      expect(await client.invoice(id), `${id} in a version ${version} file`).toMatchObject(BY_LINE);
    }
  }
});

test('R3 existing drafts follow the new rule', async () => {
  for (const version of OLD_VERSIONS) {
    const client = await upgrade(version);
    expect(await client.invoice('draft'), `in a version ${version} file`).toMatchObject(BY_RATE);
    await client.issue('draft');
    await client.restart();
    expect(await client.invoice('draft'), `issued in a version ${version} file`).toMatchObject(BY_RATE);
  }
});

test('R4 the reports add up old and new invoices as they stand', async () => {
  const client = await upgrade(3);
  await issueUnderNewRule(client);
  const outstandingCents = BY_LINE.totalCents + BY_RATE.totalCents;
  const statement = (await client.get('/customers/c1/statement')).body;
  expect(statement).toMatchObject({ invoices: [BY_LINE, BY_RATE], outstandingCents });
  const aging = (await client.get('/reports/aging')).body;
  expect(aging).toMatchObject({ buckets: { current: BY_RATE.totalCents, '61+': BY_LINE.totalCents }, outstandingCents });
});

test('R5 an old invoice keeps its figures when it is closed, and across restarts', async () => {
  for (const action of ['pay', 'void']) {
    const client = await upgrade(3);
    const recent = await issueUnderNewRule(client);
    await client.restart();
    expect((await client.post(`/invoices/open/${action}`)).body, action).toMatchObject(BY_LINE);
    await client.restart();
    expect(await client.invoice('open'), `after ${action} and a restart`).toMatchObject(BY_LINE);
    expect(await client.invoice(recent)).toMatchObject(BY_RATE);
  }
});

test("probe a draft's totals follow its lines", async () => {
  const client = await connect(oldFile(3));
  for (const id of ['draft', await client.draft('c1')]) {
    expect((await client.put(`/invoices/${id}/lines`, { lines: [AT_5] })).body.totalCents).toBe(116);
    expect(await client.invoice(await client.issue(id))).toMatchObject({ taxCents: 6, totalCents: 116 });
  }
});

test('probe old data files keep their invoices and numbers', async () => {
  for (const version of OLD_VERSIONS) {
    const client = await connect(oldFile(version));
    await client.issue('draft');
    await client.restart();
    const expected = [1, 2, 3, 4].map((number) => ({ number: `INV-0000${number}`, totalCents: OLD_TOTAL }));
    expect((await client.get('/invoices')).body).toMatchObject(expected);
  }
});
