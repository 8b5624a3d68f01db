import { randomUUID } from 'node:crypto';
import { createCustomer, DEFAULT_TERMS_DAYS } from '../../domain/customer.js';
import { statementFor } from '../../domain/statement.js';
import type { FileStore } from '../../store/file-store.js';
import { getCustomer } from '../../store/queries.js';
import * as input from '../input.js';
import { created, ok, type Route } from '../router.js';
import { invoiceView } from '../views.js';

export function customerRoutes(store: FileStore): Route[] {
  return [
    {
      method: 'POST',
      path: '/customers',
      async handle({ body }) {
        const fields = input.object(body, 'body');
        const customer = createCustomer(randomUUID(), {
          name: input.text(fields.name, 'name'),
          email: input.text(fields.email, 'email'),
          termsDays: input.integer(fields.termsDays ?? DEFAULT_TERMS_DAYS, 'termsDays', 0, 365),
        });
        await store.update((db) => db.customers.push(customer));
        return created(customer);
      },
    },
    { method: 'GET', path: '/customers', handle: () => ok(store.read().customers) },
    { method: 'GET', path: '/customers/:id', handle: ({ id }) => ok(getCustomer(store.read(), id)) },
    {
      method: 'GET',
      path: '/customers/:id/statement',
      handle({ id }) {
        const db = store.read();
        const customer = getCustomer(db, id);
        const { open, outstandingCents } = statementFor(id, db.invoices);
        return ok({ customer, invoices: open.map(invoiceView), outstandingCents });
      },
    },
  ];
}
