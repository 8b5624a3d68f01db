import { randomUUID } from 'node:crypto';
import type { Clock } from '../../domain/dates.js';
import {
  createDraft,
  issue,
  markPaid,
  replaceLines,
  STATUSES,
  voidInvoice,
  type Invoice,
  type Line,
} from '../../domain/invoice.js';
import type { FileStore } from '../../store/file-store.js';
import { changeInvoice, getCustomer, getInvoice, takeInvoiceNumber } from '../../store/queries.js';
import type { Database } from '../../store/schema.js';
import * as input from '../input.js';
import { created, ok, type Route } from '../router.js';
import { invoiceView, type InvoiceView } from '../views.js';

export function invoiceRoutes(store: FileStore, clock: Clock): Route[] {
  async function change(id: string, step: (invoice: Invoice, db: Database) => Invoice): Promise<InvoiceView> {
    return invoiceView(await store.update((db) => changeInvoice(db, id, (invoice) => step(invoice, db))));
  }

  return [
    {
      method: 'POST',
      path: '/invoices',
      async handle({ body }) {
        const fields = input.object(body, 'body');
        const draft = createDraft(randomUUID(), input.text(fields.customerId, 'customerId'), parseLines(fields.lines));
        await store.update((db) => {
          getCustomer(db, draft.customerId);
          db.invoices.push(draft);
        });
        return created(invoiceView(draft));
      },
    },
    {
      method: 'GET',
      path: '/invoices',
      handle({ query }) {
        const status = query.has('status') ? input.oneOf(query.get('status'), 'status', STATUSES) : null;
        const customerId = query.get('customerId');
        const invoices = store
          .read()
          .invoices.filter((invoice) => status === null || invoice.status === status)
          .filter((invoice) => customerId === null || invoice.customerId === customerId);
        return ok(invoices.map(invoiceView));
      },
    },
    { method: 'GET', path: '/invoices/:id', handle: ({ id }) => ok(invoiceView(getInvoice(store.read(), id))) },
    {
      method: 'PUT',
      path: '/invoices/:id/lines',
      async handle({ id, body }) {
        const lines = parseLines(input.object(body, 'body').lines);
        return ok(await change(id, (invoice) => replaceLines(invoice, lines)));
      },
    },
    {
      method: 'POST',
      path: '/invoices/:id/issue',
      async handle({ id }) {
        const issued = await change(id, (invoice, db) =>
          issue(invoice, takeInvoiceNumber(db), clock.today(), getCustomer(db, invoice.customerId).termsDays),
        );
        return ok(issued);
      },
    },
    {
      method: 'POST',
      path: '/invoices/:id/pay',
      async handle({ id, body }) {
        const paidOn = input.date(input.object(body, 'body').paidOn ?? clock.today(), 'paidOn');
        return ok(await change(id, (invoice) => markPaid(invoice, paidOn)));
      },
    },
    { method: 'POST', path: '/invoices/:id/void', handle: async ({ id }) => ok(await change(id, voidInvoice)) },
  ];
}

function parseLines(value: unknown): Line[] {
  return input.list(value, 'lines').map((item, index) => {
    const name = `lines[${index}]`;
    const fields = input.object(item, name);
    return {
      description: input.text(fields.description, `${name}.description`),
      quantity: input.integer(fields.quantity, `${name}.quantity`, 1, 10_000),
      unitCents: input.integer(fields.unitCents, `${name}.unitCents`, 0, 100_000_000),
      taxRateBps: input.integer(fields.taxRateBps ?? 0, `${name}.taxRateBps`, 0, 10_000),
    };
  });
}
