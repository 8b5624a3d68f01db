import { describe, expect, it } from 'vitest';
import { LINES, startApi } from './api.js';

describe('drafts', () => {
  it('creates one with totals and no number', async () => {
    const api = await startApi();
    const { status, body } = await api.post('/invoices', { customerId: await api.customer(), lines: LINES });
    expect(status).toBe(201);
    expect(body).toMatchObject({ status: 'draft', number: null, taxCents: 2_000, totalCents: 12_000 });
  });

  it('refuses amounts that are not whole cents', async () => {
    const api = await startApi();
    const customerId = await api.customer();
    for (const unitCents of [-1, 9.5, '100', null]) {
      const answer = await api.post('/invoices', { customerId, lines: [{ ...LINES[0], unitCents }] });
      expect(answer).toMatchObject({ status: 422, body: { error: { code: 'invalid' } } });
    }
  });

  it('answers 404 for an unknown customer or invoice', async () => {
    const api = await startApi();
    expect((await api.post('/invoices', { customerId: 'nobody', lines: LINES })).status).toBe(404);
    expect((await api.post('/invoices/nothing/issue')).status).toBe(404);
  });

  it('allows edits until the invoice is issued', async () => {
    const api = await startApi();
    const id = await api.draft();
    const lines = [{ description: 'Index', quantity: 1, unitCents: 700 }];
    expect((await api.put(`/invoices/${id}/lines`, { lines })).body.totalCents).toBe(700);
    await api.post(`/invoices/${id}/issue`);
    expect((await api.put(`/invoices/${id}/lines`, { lines })).status).toBe(409);
  });
});

describe('issuing', () => {
  it("sets the due date from the customer's terms", async () => {
    const api = await startApi();
    const { body } = await api.get(`/invoices/${await api.issued(await api.customer(14))}`);
    expect(body).toMatchObject({ status: 'issued', issuedOn: '2026-03-02', dueOn: '2026-03-16' });
  });

  it('leaves no gap in the numbers after a refusal', async () => {
    const api = await startApi();
    expect((await api.post(`/invoices/${await api.issued()}/issue`)).status).toBe(409);
    expect((await api.get(`/invoices/${await api.issued()}`)).body.number).toBe('INV-00002');
  });

  it('refuses a total of zero', async () => {
    const api = await startApi();
    const id = await api.draft();
    await api.put(`/invoices/${id}/lines`, { lines: [{ description: 'Sample', quantity: 1, unitCents: 0 }] });
    expect((await api.post(`/invoices/${id}/issue`)).status).toBe(409);
  });
});

describe('paying', () => {
  it('marks an invoice paid, today by default', async () => {
    const api = await startApi();
    const id = await api.issued();
    api.setToday('2026-03-20');
    expect((await api.post(`/invoices/${id}/pay`)).body).toMatchObject({ status: 'paid', paidOn: '2026-03-20' });
  });

  it('refuses a date that is not real or is before the issue date', async () => {
    const api = await startApi();
    const id = await api.issued();
    for (const paidOn of ['2026-04-31', '2026-03-01']) {
      expect((await api.post(`/invoices/${id}/pay`, { paidOn })).status).toBe(422);
    }
  });

  it('refuses a draft', async () => {
    const api = await startApi();
    const answer = await api.post(`/invoices/${await api.draft()}/pay`);
    expect(answer).toMatchObject({ status: 409, body: { error: { code: 'conflict' } } });
  });
});

describe('voiding', () => {
  it('keeps the number', async () => {
    const api = await startApi();
    const { body } = await api.post(`/invoices/${await api.issued()}/void`);
    expect(body).toMatchObject({ status: 'void', number: 'INV-00001' });
  });

  it('is refused once money has come in', async () => {
    const api = await startApi();
    const id = await api.issued();
    await api.post(`/invoices/${id}/pay`);
    expect((await api.post(`/invoices/${id}/void`)).status).toBe(409);
  });
});

describe('listing', () => {
  it('filters by status and customer', async () => {
    const api = await startApi();
    const customerId = await api.customer();
    const id = await api.issued(customerId);
    await api.draft(customerId);
    await api.issued();
    expect((await api.get(`/invoices?status=issued&customerId=${customerId}`)).body).toMatchObject([{ id }]);
    expect((await api.get('/invoices?status=lost')).status).toBe(422);
  });
});
