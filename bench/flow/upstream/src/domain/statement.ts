import { totals, type Invoice } from './invoice.js';
import { sum, type Cents } from './money.js';

export interface Statement {
  open: Invoice[];
  outstandingCents: Cents;
}

/** What one customer owes, with the invoice that is due first on top. */
export function statementFor(customerId: string, invoices: readonly Invoice[]): Statement {
  const open = invoices
    .filter((invoice) => invoice.customerId === customerId && invoice.status === 'issued')
    .sort((a, b) => (a.dueOn ?? '').localeCompare(b.dueOn ?? ''));
  return { open, outstandingCents: sum(open.map((invoice) => totals(invoice.lines).totalCents)) };
}
