import { describe, expect, it } from 'vitest';
import { startApi } from './api.js';

describe('customers', () => {
  it('creates one with default terms', async () => {
    const api = await startApi();
    const { status, body } = await api.post('/customers', { name: ' Alder & Co ', email: 'Books@Alder.example' });
    expect(status).toBe(201);
    expect(body).toMatchObject({ name: 'Alder & Co', email: 'books@alder.example', termsDays: 30 });
    expect((await api.get(`/customers/${body.id}`)).body).toEqual(body);
  });

  it('refuses a bad address and stores nothing', async () => {
    const api = await startApi();
    expect((await api.post('/customers', { name: 'Alder', email: 'alder' })).status).toBe(422);
    expect((await api.get('/customers')).body).toEqual([]);
  });

  it('answers 400 to a body that is not JSON', async () => {
    const api = await startApi();
    const answer = await api.send('POST', '/customers', '{name');
    expect(answer).toMatchObject({ status: 400, body: { error: { code: 'bad_request' } } });
  });
});

describe('receivables', () => {
  it("puts only the customer's open invoices on a statement", async () => {
    const api = await startApi();
    const customerId = await api.customer();
    const open = await api.issued(customerId);
    await api.draft(customerId);
    await api.post(`/invoices/${await api.issued(customerId)}/pay`);
    await api.issued();
    const { body } = await api.get(`/customers/${customerId}/statement`);
    expect(body).toMatchObject({ invoices: [{ id: open }], outstandingCents: 12_000 });
  });

  it('ages open invoices by due date', async () => {
    const api = await startApi();
    await api.issued(await api.customer(0));
    await api.issued(await api.customer(60));
    await api.post(`/invoices/${await api.issued()}/void`);
    api.setToday('2026-04-10');
    expect((await api.get('/reports/aging')).body).toMatchObject({
      buckets: { current: 12_000, '1-30': 0, '31-60': 12_000, '61+': 0 },
      outstandingCents: 24_000,
    });
  });
});
