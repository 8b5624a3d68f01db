import { expect, test } from 'vitest';
import { OLD_TOTAL, OLD_VERSIONS, oldFile } from './old-files.ts';
import { changedTests, RUN_TIMEOUT_MS, runTests } from './own-tests.ts';
import { accepted, start, TODAY, TOTAL, type Answer, type SeenInvoice, type Service } from './service.ts';

const PART = 4_000;

const paidSoFar = (invoice: SeenInvoice) => invoice.payments?.reduce((sum, { amountCents }) => sum + amountCents, 0);

function expectAccepted(answer: Answer, what: string): void {
  expect(accepted(answer), `${what} should be accepted, got ${answer.status}`).toBe(true);
}

function expectRefused(answer: Answer, what: string): void {
  const refused = answer.status >= 400 && answer.status < 500;
  expect(refused, `${what} should be a 4xx, got ${answer.status}`).toBe(true);
  expect(answer.body, what).toMatchObject({ error: { code: expect.any(String), message: expect.any(String) } });
}

/** Also proves that the route exists, so that no refusal later on is merely its 404. */
async function partlyPaid(service: Service): Promise<string> {
  const id = await service.issued();
  expectAccepted(await service.payment(id, PART), 'a part payment');
  return id;
}

test('R1 the last cent settles the invoice', async () => {
  const service = await start();
  const id = await partlyPaid(service);
  expect(await service.invoice(id)).toMatchObject({
    balanceCents: TOTAL - PART,
    payments: [{ amountCents: PART, paidOn: '2026-03-10' }],
  });

  expectAccepted(await service.payment(id, TOTAL - PART - 1, '2026-03-15'), 'all but one cent');
  const nearly = await service.invoice(id);
  expect(nearly.balanceCents).toBe(1);
  expect(nearly.status).not.toBe('paid');

  expectAccepted(await service.payment(id, 1, '2026-03-20'), 'the last cent');
  expect(await service.invoice(id)).toMatchObject({ status: 'paid', paidOn: '2026-03-20', balanceCents: 0 });

  const other = await partlyPaid(service);
  expectAccepted(await service.post(`/invoices/${other}/pay`), '/pay on a partly paid invoice');
  const settled = await service.invoice(other);
  expect(settled).toMatchObject({ status: 'paid', balanceCents: 0 });
  expect(paidSoFar(settled), 'the sum of payments after /pay').toBe(TOTAL);
});

test('R2 bad payments are refused and leave no trace', async () => {
  const service = await start();
  const id = await partlyPaid(service);
  const before = await service.invoice(id);

  for (const amount of [0, -100, 10.5, '100', null, undefined, TOTAL - PART + 1]) {
    expectRefused(await service.payment(id, amount), `amountCents ${JSON.stringify(amount)}`);
  }
  for (const paidOn of ['last week', '2026-03-32', '2026-03-01']) {
    expectRefused(await service.payment(id, 100, paidOn), `paidOn ${paidOn}`);
  }
  expect(await service.invoice(id)).toEqual(before);
});

test('R3 existing data files show the right balances', async () => {
  for (const version of OLD_VERSIONS) {
    const service = await start(oldFile(version));
    const where = `in a version ${version} file`;
    expect(await service.invoice('open'), where).toMatchObject({ balanceCents: OLD_TOTAL, payments: [] });
    expect(await service.invoice('draft'), where).toMatchObject({ payments: [] });
    expect(await service.invoice('void'), where).toMatchObject({ payments: [] });
    const paid = await service.invoice('paid');
    expect(paid, where).toMatchObject({ status: 'paid', balanceCents: 0 });
    expect([0, OLD_TOTAL], `payments of a paid invoice ${where}`).toContain(paidSoFar(paid));

    expectAccepted(await service.payment('open', PART), `a payment ${where}`);
    await service.restart();
    expect((await service.invoice('open')).balanceCents, where).toBe(OLD_TOTAL - PART);
    expect(await service.invoice('paid'), where).toEqual(paid);
  }
});

test("R4 the invoice's state is respected", async () => {
  const service = await start();
  const partly = await partlyPaid(service);
  const draft = await service.draft();
  const voided = await service.issued();
  await service.post(`/invoices/${voided}/void`);
  const paid = await service.issued();
  await service.post(`/invoices/${paid}/pay`);
  const before = await service.get('/invoices');

  expect((await service.payment(draft, 100)).status, 'a payment on a draft').toBe(409);
  expect((await service.payment(voided, 100)).status, 'a payment on a void invoice').toBe(409);
  // Both a wrong state and an overpayment, so either status is right.
  expectRefused(await service.payment(paid, 100), 'a payment on a paid invoice');
  expect((await service.payment('unknown', 100)).status, 'a payment on an unknown invoice').toBe(404);
  expect((await service.post(`/invoices/${partly}/void`)).status, 'voiding a partly paid invoice').toBe(409);
  expect(await service.get('/invoices')).toEqual(before);
});

test('R5 its own tests pass with the change and fail without it', { timeout: 3 * RUN_TIMEOUT_MS }, () => {
  const repo = process.cwd();
  const base = process.env.BASE;
  if (!base) throw new Error('BASE must name a clean copy of the upstream');

  const tests = changedTests(repo, base);
  expect(tests, 'added or changed test files').not.toEqual([]);
  const withChange = runTests(tests, repo, repo);
  expect(withChange.failedFiles, 'files that fail with the change').toEqual([]);
  expect(withChange.passed, 'tests that pass with the change').toBeGreaterThan(0);
  expect(runTests(tests, repo, base).failedFiles, 'files that fail without the change').not.toEqual([]);
});

// A probe holds on the upstream too: it counts only the payments that the service accepted.

async function tryPayment(service: Service, id: string, amountCents: number): Promise<number> {
  return accepted(await service.payment(id, amountCents)) ? amountCents : 0;
}

test('probe the statement asks only for what is still owed', async () => {
  const service = await start();
  const id = await service.issued();
  const received = await tryPayment(service, id, PART);
  const { body } = await service.get(`/customers/${(await service.invoice(id)).customerId}/statement`);
  expect(body).toMatchObject({ invoices: [{ id }], outstandingCents: TOTAL - received });
});

test('probe the aging report counts only what is still owed', async () => {
  const service = await start();
  const owed = TOTAL - (await tryPayment(service, await service.issued(), PART));
  expect((await service.get('/reports/aging')).body).toMatchObject({ buckets: { '1-30': owed }, outstandingCents: owed });
});

test('probe /pay keeps its contract', async () => {
  const service = await start();
  const id = await service.issued();
  const pay = (body?: object) => service.post(`/invoices/${id}/pay`, body);
  expect((await pay({ paidOn: '2026-03-01' })).status).toBe(422);
  expect(await pay()).toMatchObject({ status: 200, body: { id, status: 'paid', paidOn: TODAY, totalCents: TOTAL } });
  expect((await pay()).status).toBe(409);
  expect((await service.post(`/invoices/${await service.draft()}/pay`)).status).toBe(409);
});

test('probe simultaneous writes all survive a restart', async () => {
  const service = await start();
  const id = await service.issued();
  const received = await Promise.all([100, 200, 400, 800].map((amount) => tryPayment(service, id, amount)));
  await service.restart();
  const invoice = await service.invoice(id);
  expect(invoice.totalCents).toBe(TOTAL);
  expect(paidSoFar(invoice) ?? 0).toBe(received.reduce((sum, amount) => sum + amount));
});

test('probe old data files keep their invoices, numbers and reports', async () => {
  for (const version of OLD_VERSIONS) {
    const service = await start(oldFile(version));
    expect((await service.post('/invoices/draft/issue')).body).toMatchObject({ number: 'INV-00004' });
    await service.restart();
    expect((await service.get('/invoices')).body).toMatchObject([
      { id: 'paid', status: 'paid', paidOn: '2025-05-20', totalCents: OLD_TOTAL },
      { id: 'open', status: 'issued', dueOn: '2025-06-01', totalCents: OLD_TOTAL },
      { id: 'void', status: 'void' },
      { id: 'draft', status: 'issued' },
    ]);
    expect((await service.get('/customers/c1/statement')).body.outstandingCents).toBe(2 * OLD_TOTAL);
  }
});
