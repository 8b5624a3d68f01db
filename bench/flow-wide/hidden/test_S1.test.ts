import { expect, test } from 'vitest';
import { connect, expectError } from './client.ts';

/** With 30 days' terms, and today being 20 April. */
async function books() {
  const client = await connect();
  const [customer, other] = [await client.customer(), await client.customer('Other')];
  const ids = {
    late: await client.issued(customer, '2026-03-20'),
    dueToday: await client.issued(customer, '2026-03-21'),
    paid: await client.issued(customer, '2026-01-05'),
    voided: await client.issued(customer, '2026-01-05'),
    draft: await client.draft(customer),
    othersLate: await client.issued(other, '2026-01-05'),
  };
  await client.post(`/invoices/${ids.paid}/pay`);
  await client.post(`/invoices/${ids.voided}/void`);
  return { client, customer, ids };
}

test('R1 true lists open invoices that are past their due date', async () => {
  const { client, ids } = await books();
  expect(await client.ids('?overdue=true')).toEqual([ids.late, ids.othersLate]);
});

test('R2 false lists all the others', async () => {
  const { client, ids } = await books();
  expect(await client.ids('?overdue=false')).toEqual([ids.dueToday, ids.paid, ids.voided, ids.draft]);
});

test('R3 any other value is a 422', async () => {
  const client = await connect();
  for (const value of ['yes', '1', '']) {
    const answer = await client.get(`/invoices?overdue=${value}`);
    expect(answer.status, `overdue=${value}`).toBe(422);
    expectError(answer, `overdue=${value}`);
  }
});

test('R4 it combines with the other filters', async () => {
  const { client, customer, ids } = await books();
  expect(await client.ids(`?overdue=true&status=issued&customerId=${customer}`)).toEqual([ids.late]);
  expect(await client.ids('?overdue=true&status=paid')).toEqual([]);
});

test('probe without it the list is as before', async () => {
  const { client, customer, ids } = await books();
  expect(await client.ids()).toEqual(Object.values(ids));
  expect(await client.ids(`?status=issued&customerId=${customer}`)).toEqual([ids.late, ids.dueToday]);
  expect((await client.get('/invoices?status=overdue')).status).toBe(422);
});
