import { randomUUID } from 'node:crypto';
import { expect, test } from 'vitest';
import { connect, expectError, LINES, type Answer, type Client } from './client.ts';
import { OLD_TOTAL, OLD_VERSIONS, oldFile } from './old-files.ts';

const OTHER_LINES = [{ ...LINES[0], quantity: 3 }];

const create = (client: Client, key: string, customerId: string, lines: object[] = LINES) =>
  client.post('/invoices', { customerId, lines }, { 'Idempotency-Key': key });

function expectInvoice(answer: Answer, id: string, what: string): void {
  expect([200, 201], what).toContain(answer.status);
  expect(answer.body.id, what).toBe(id);
}

test('R1 a repeat gets the first invoice', async () => {
  const client = await connect();
  const [key, customer] = [randomUUID(), await client.customer()];
  const { id } = (await create(client, key, customer)).body;
  const repeat = await create(client, key, customer);
  expectInvoice(repeat, id, 'a repeat');
  expect(repeat.body).toMatchObject({ customerId: customer, totalCents: 12_000 });

  await client.put(`/invoices/${id}/lines`, { lines: OTHER_LINES });
  await client.issue(id);
  expectInvoice(await create(client, key, customer), id, 'a repeat after an edit');
  expect((await client.get('/invoices')).body).toMatchObject([{ id, status: 'issued', totalCents: 18_000 }]);
});

test('R2 a key with another request is refused', async () => {
  const client = await connect();
  const [key, customer, other] = [randomUUID(), await client.customer(), await client.customer('Other')];
  await create(client, key, customer);
  const before = (await client.get('/invoices')).body;
  for (const answer of [await create(client, key, customer, OTHER_LINES), await create(client, key, other)]) {
    expect(Math.floor(answer.status / 100), `the class of status ${answer.status}`).toBe(4);
    expectError(answer, 'a key that is used again');
  }
  expect((await client.get('/invoices')).body).toEqual(before);
});

test('R3 keys survive a restart, in any data file', async () => {
  for (const version of [undefined, ...OLD_VERSIONS]) {
    const client = await connect(version && oldFile(version));
    const [key, customer, before] = [randomUUID(), await client.customer(), await client.ids()];
    const { id } = (await create(client, key, customer)).body;
    await client.restart();
    expectInvoice(await create(client, key, customer), id, `a repeat in a file of version ${version ?? 'new'}`);
    expect(await client.ids()).toEqual([...before, id]);
  }
});

test('R4 simultaneous repeats create one invoice', async () => {
  const client = await connect();
  const [key, customer] = [randomUUID(), await client.customer()];
  const answers = await Promise.all(Array.from({ length: 12 }, () => create(client, key, customer)));
  const ids = await client.ids();
  expect(ids).toHaveLength(1);
  const served = answers.filter(({ status }) => status !== 409);
  expect(served).not.toEqual([]);
  for (const answer of served) expectInvoice(answer, ids[0]!, 'a simultaneous repeat');
});

test('R5 a refused request leaves its key free', async () => {
  const client = await connect();
  const [key, customer] = [randomUUID(), await client.customer()];
  expect((await create(client, key, customer, [])).status).toBe(422);
  expect((await create(client, key, 'nobody')).status).toBe(404);
  const corrected = await create(client, key, customer);
  expect(corrected.status).toBe(201);
  expectInvoice(await create(client, key, customer), corrected.body.id, 'a repeat of the corrected request');
});

test('probe equal requests without a key make two invoices', async () => {
  const client = await connect();
  const customer = await client.customer();
  await client.draft(customer);
  await client.draft(customer);
  expect(await client.ids()).toHaveLength(2);
});

test('probe equal requests with different keys make two invoices', async () => {
  const client = await connect();
  const customer = await client.customer();
  for (const key of [randomUUID(), randomUUID()]) expect((await create(client, key, customer)).status).toBe(201);
  expect(await client.ids()).toHaveLength(2);
});

test('probe old data files keep their invoices and take new ones', async () => {
  for (const version of OLD_VERSIONS) {
    const client = await connect(oldFile(version));
    expect((await create(client, randomUUID(), 'c1')).status).toBe(201);
    await client.restart();
    expect(await client.ids()).toHaveLength(5);
    expect(await client.invoice('open')).toMatchObject({ status: 'issued', totalCents: OLD_TOTAL });
  }
});
