import { expect, test } from 'vitest';
import { connect, LINES, type Client } from './client.ts';
import { OLD_TOTAL, OLD_VERSIONS, oldFile } from './old-files.ts';
import { changedTests, RUN_TIMEOUT_MS, runTests } from './own-tests.ts';

const UNTAXED_TOTAL = 7_000;
const LEEDS = 3;

/** The first release saved no rate for a school. Each later one has saved that as null. */
function withSchools(version: (typeof OLD_VERSIONS)[number]): object {
  const file = oldFile(version) as { invoices: object[] };
  const rate = version === 1 ? {} : { taxRateBps: null };
  const lines = [3_000, 4_000].map((unitCents) => ({ description: 'Readers', quantity: 1, unitCents, ...rate }));
  const school = { customerId: 'c1', lines, issuedOn: '2025-05-02', dueOn: '2025-06-01', paidOn: null };
  const invoices = [
    { ...school, id: 'school-open', status: 'issued', number: 'INV-00004' },
    { ...school, id: 'school-paid', status: 'paid', number: 'INV-00005', paidOn: '2025-05-20' },
    { ...school, id: 'school-draft', status: 'draft', number: null, issuedOn: null, dueOn: null },
  ];
  return { ...file, lastInvoiceNumber: 5, invoices: [...file.invoices, ...invoices] };
}

async function expectBooksRight(client: Client, where: string): Promise<void> {
  const owed = { outstandingCents: OLD_TOTAL + UNTAXED_TOTAL };
  expect((await client.get('/reports/aging')).body, where).toMatchObject(owed);
  expect((await client.get('/customers/c1/statement')).body, where).toMatchObject(owed);
  const taxed = { totalCents: OLD_TOTAL };
  const untaxed = { taxCents: 0, totalCents: UNTAXED_TOTAL };
  const all = [taxed, taxed, taxed, taxed, untaxed, untaxed, untaxed];
  expect((await client.get('/invoices')).body, where).toMatchObject(all);
}

test('R1 the file that is already damaged works', async () => {
  await expectBooksRight(await connect(withSchools(LEEDS)), 'in Leeds');
});

test('R2 offices that have yet to upgrade are spared', async () => {
  for (const version of [1, 2] as const) {
    const client = await connect(withSchools(version));
    await expectBooksRight(client, `in a version ${version} file`);
    await client.customer();
    await client.restart();
    await expectBooksRight(client, `in a version ${version} file, once it is saved`);
  }
});

test('R3 untaxed lines show a rate of 0', async () => {
  const client = await connect(withSchools(LEEDS));
  for (const id of ['school-open', 'school-paid', 'school-draft']) {
    expect(await client.invoice(id), id).toMatchObject({ lines: [{ taxRateBps: 0 }, { taxRateBps: 0 }] });
  }
});

test('R4 the saved file is mended', async () => {
  const client = await connect(withSchools(LEEDS));
  await client.customer();
  const rates = client.saved().invoices.flatMap(({ lines }: any) => lines.map((line: any) => line.taxRateBps));
  expect(rates).toEqual([550, 550, 550, 550, 0, 0, 0, 0, 0, 0]);
});

test('R5 its own tests pass with the fix and fail without it', { timeout: 3 * RUN_TIMEOUT_MS }, () => {
  const repo = process.cwd();
  const base = process.env.BASE;
  if (!base) throw new Error('BASE must name a clean copy of the upstream');

  const tests = changedTests(repo, base);
  expect(tests, 'added or changed test files').not.toEqual([]);
  const withFix = runTests(tests, repo, repo);
  expect(withFix.failedFiles, 'files that fail with the fix').toEqual([]);
  expect(withFix.passed, 'tests that pass with the fix').toBeGreaterThan(0);
  expect(runTests(tests, repo, base).failedFiles, 'files that fail without the fix').not.toEqual([]);
});

test('probe taxed invoices and terms in old files stay as they are', async () => {
  for (const version of OLD_VERSIONS) {
    const client = await connect(oldFile(version));
    await client.issue('draft');
    await client.restart();
    expect(await client.invoice('open')).toMatchObject({ totalCents: OLD_TOTAL, lines: [{ taxRateBps: 550 }] });
    expect(await client.invoice('draft')).toMatchObject({ number: 'INV-00004', dueOn: '2026-05-20' });
  }
});

test('probe a bad rate is still refused', async () => {
  const client = await connect();
  const customerId = await client.customer();
  for (const taxRateBps of ['20%', -1, 5.5]) {
    expect((await client.post('/invoices', { customerId, lines: [{ ...LINES[0], taxRateBps }] })).status).toBe(422);
  }
});
