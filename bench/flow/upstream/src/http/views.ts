import { totals, type Invoice, type Totals } from '../domain/invoice.js';

export type InvoiceView = Invoice & Totals;

/** An invoice as every route returns it. Totals are derived, never stored. */
export function invoiceView(invoice: Invoice): InvoiceView {
  return { ...invoice, ...totals(invoice.lines) };
}
