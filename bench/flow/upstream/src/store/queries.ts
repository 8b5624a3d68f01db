import type { Customer } from '../domain/customer.js';
import { notFound } from '../domain/errors.js';
import type { Invoice } from '../domain/invoice.js';
import type { Database } from './schema.js';

export function getCustomer(db: Readonly<Database>, id: string): Customer {
  const customer = db.customers.find((candidate) => candidate.id === id);
  if (!customer) throw notFound(`customer ${id}`);
  return customer;
}

export function getInvoice(db: Readonly<Database>, id: string): Invoice {
  const invoice = db.invoices.find((candidate) => candidate.id === id);
  if (!invoice) throw notFound(`invoice ${id}`);
  return invoice;
}

export function changeInvoice(db: Database, id: string, change: (invoice: Invoice) => Invoice): Invoice {
  const current = getInvoice(db, id);
  const changed = change(current);
  db.invoices[db.invoices.indexOf(current)] = changed;
  return changed;
}

export function takeInvoiceNumber(db: Database): string {
  db.lastInvoiceNumber += 1;
  return `INV-${String(db.lastInvoiceNumber).padStart(5, '0')}`;
}
