import { expect, test } from 'vitest';
import { connect, expectError, LINES, type Client } from './client.ts';

const HEADER = ['number', 'issuedOn', 'customer', 'status', 'net', 'tax', 'total'];
const MARCH = '/reports/invoices.csv?from=2026-03-01&to=2026-03-31';

/** Takes any line ending, any quoting that is valid, and a byte order mark. */
function parseCsv(text: string): string[][] {
  const source = `${text.replace(/^\uFEFF/, '').replace(/\r?\n$/, '')}\n`;
  const cell = /(?:"((?:[^"]|"")*)"|([^",\r\n]*))(,|\r?\n)/y;
  const rows: string[][] = [];
  let row: string[] = [];
  while (cell.lastIndex < source.length) {
    const found = cell.exec(source);
    if (!found) throw new Error(`not CSV: ${text}`);
    row.push(found[1]?.replaceAll('""', '"') ?? found[2] ?? '');
    if (found[3] !== ',') {
      rows.push(row);
      row = [];
    }
  }
  return rows;
}

async function exported(client: Client): Promise<Record<string, string | undefined>[]> {
  const answer = await client.get(MARCH);
  expect(answer.status).toBe(200);
  const [header, ...rows] = parseCsv(answer.text);
  expect(header).toEqual(HEADER);
  for (const row of rows) expect(row).toHaveLength(HEADER.length);
  return rows.map((row) => Object.fromEntries(HEADER.map((name, index) => [name, row[index]])));
}

async function exportedNames(client: Client, names: string[]): Promise<(string | undefined)[]> {
  for (const name of names) await client.issued(await client.customer(name), '2026-03-10');
  return (await exported(client)).map((row) => row.customer);
}

test('R1 the invoices of the period, by number', async () => {
  const client = await connect();
  expect(await exported(client)).toEqual([]);

  const customer = await client.customer();
  const draftedFirst = await client.draft(customer);
  await client.draft(customer);
  await client.issued(customer, '2026-02-28');
  await client.post(`/invoices/${await client.issued(customer, '2026-03-01')}/pay`);
  await client.issue(draftedFirst, '2026-03-31');
  await client.issued(customer, '2026-04-01');
  expect(await exported(client)).toMatchObject([
    { number: 'INV-00002', issuedOn: '2026-03-01', customer: 'Quill Books', status: 'paid' },
    { number: 'INV-00003', issuedOn: '2026-03-31', customer: 'Quill Books', status: 'issued' },
  ]);
});

test('R2 void invoices leave no gap in the numbers', async () => {
  const client = await connect();
  const customer = await client.customer();
  await client.post(`/invoices/${await client.issued(customer, '2026-03-10')}/void`);
  await client.post(`/invoices/${await client.draft(customer)}/void`);
  expect(await exported(client)).toMatchObject([{ number: 'INV-00001', status: 'void' }]);
});

test('R3 amounts have two places', async () => {
  const client = await connect();
  const customer = await client.customer();
  await client.issued(customer, '2026-03-10', [{ ...LINES[0], quantity: 1, unitCents: 125_005 }]);
  await client.issued(customer, '2026-03-11', [{ ...LINES[0], quantity: 1, unitCents: 70, taxRateBps: 0 }]);
  expect(await exported(client)).toMatchObject([
    { net: '1250.05', tax: '250.01', total: '1500.06' },
    { net: '0.70', tax: '0.00', total: '0.70' },
  ]);
});

test('R4 any name arrives whole, as CSV', async () => {
  const client = await connect();
  const names = ['Hill, Dale & Co', 'The "Inkwell"', 'Two\nLines', 'Éditions Müller'];
  expect(await exportedNames(client, names)).toEqual(names);
  expect((await client.get(MARCH)).type).toMatch(/^text\/csv/);
});

test('R5 no name is run as a formula', async () => {
  const names = ['=1+1', '+44 Print', '-2+3', '@SUM(A1)'];
  const cells = await exportedNames(await connect(), names);
  for (const [index, name] of names.entries()) {
    expect(cells[index]).toContain(name);
    expect(cells[index]).not.toMatch(/^[=+\-@]/);
  }
});

test('R6 a bad date is a 422', async () => {
  const client = await connect();
  for (const query of ['from=March&to=2026-03-31', 'from=2026-02-01&to=2026-02-30']) {
    const answer = await client.get(`/reports/invoices.csv?${query}`);
    expect(answer.status, query).toBe(422);
    expectError(answer, query);
  }
});

test('probe the other routes still answer in JSON', async () => {
  const client = await connect();
  await client.issued(await client.customer());
  expect((await client.get('/reports/aging')).body).toMatchObject({ outstandingCents: 12_000 });
  expectError(await client.get('/reports/nothing'), 'an unknown route');
});

test('probe exporting changes neither names nor the order of the list', async () => {
  const client = await connect();
  const customer = await client.customer('=Equal, Ltd');
  const first = await client.draft(customer);
  const second = await client.issued(customer, '2026-03-10');
  await client.issue(first, '2026-03-11');
  await client.get(MARCH);
  expect(await client.ids()).toEqual([first, second]);
  expect((await client.get(`/customers/${customer}`)).body.name).toBe('=Equal, Ltd');
});
