import type { Customer } from '../domain/customer.js';
import type { Invoice } from '../domain/invoice.js';

/** Goes up, with a step in migrations.ts, whenever the stored shape changes. */
export const SCHEMA_VERSION = 3;

export interface Database {
  schemaVersion: number;
  /** Invoice numbers must have no gaps, so only issuing takes one. */
  lastInvoiceNumber: number;
  customers: Customer[];
  invoices: Invoice[];
}

export function emptyDatabase(): Database {
  return { schemaVersion: SCHEMA_VERSION, lastInvoiceNumber: 0, customers: [], invoices: [] };
}
