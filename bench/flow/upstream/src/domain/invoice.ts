import { addDays, type IsoDate } from './dates.js';
import { conflict, invalid } from './errors.js';
import { sum, taxOn, type Cents } from './money.js';

export const STATUSES = ['draft', 'issued', 'paid', 'void'] as const;
export type Status = (typeof STATUSES)[number];

export interface Line {
  description: string;
  quantity: number;
  unitCents: Cents;
  taxRateBps: number;
}

export interface Invoice {
  id: string;
  customerId: string;
  status: Status;
  lines: Line[];
  number: string | null;
  issuedOn: IsoDate | null;
  dueOn: IsoDate | null;
  paidOn: IsoDate | null;
}

export interface Totals {
  netCents: Cents;
  taxCents: Cents;
  totalCents: Cents;
}

/** Tax is rounded line by line, as on the printed invoice. */
export function totals(lines: readonly Line[]): Totals {
  const netCents = sum(lines.map((line) => line.quantity * line.unitCents));
  const taxCents = sum(lines.map((line) => taxOn(line.quantity * line.unitCents, line.taxRateBps)));
  return { netCents, taxCents, totalCents: netCents + taxCents };
}

export function createDraft(id: string, customerId: string, lines: Line[]): Invoice {
  return {
    id,
    customerId,
    status: 'draft',
    lines,
    number: null,
    issuedOn: null,
    dueOn: null,
    paidOn: null,
  };
}

export function replaceLines(invoice: Invoice, lines: Line[]): Invoice {
  requireStatus(invoice, ['draft'], 'edit');
  return { ...invoice, lines };
}

export function issue(invoice: Invoice, number: string, today: IsoDate, termsDays: number): Invoice {
  requireStatus(invoice, ['draft'], 'issue');
  if (totals(invoice.lines).totalCents === 0) throw conflict('cannot issue an invoice for nothing');
  return { ...invoice, status: 'issued', number, issuedOn: today, dueOn: addDays(today, termsDays) };
}

export function markPaid(invoice: Invoice, paidOn: IsoDate): Invoice {
  requireStatus(invoice, ['issued'], 'pay');
  if (invoice.issuedOn !== null && paidOn < invoice.issuedOn) {
    throw invalid('paidOn is before the invoice was issued');
  }
  return { ...invoice, status: 'paid', paidOn };
}

export function voidInvoice(invoice: Invoice): Invoice {
  // Money we have received must stay on the books, and we do not do refunds here.
  requireStatus(invoice, ['draft', 'issued'], 'void');
  return { ...invoice, status: 'void' };
}

function requireStatus(invoice: Invoice, allowed: readonly Status[], action: string): void {
  if (!allowed.includes(invoice.status)) {
    throw conflict(`cannot ${action} an invoice that is ${invoice.status}`);
  }
}
