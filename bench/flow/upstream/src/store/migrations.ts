import { SCHEMA_VERSION, type Database } from './schema.js';

type Row = Record<string, unknown>;

/** A data file of any version. */
export interface StoredFile {
  schemaVersion: number;
  customers: Row[];
  invoices: Row[];
}

/** Keyed by the version that each step starts from. A released step never changes. */
const STEPS: Record<number, (file: StoredFile) => StoredFile> = {
  // The tax rate moved from the invoice to its lines.
  1: (file) => ({
    ...file,
    invoices: file.invoices.map(({ taxPercent, ...invoice }) => ({
      ...invoice,
      lines: (invoice.lines as Row[]).map((line) => ({
        ...line,
        taxRateBps: Math.round((taxPercent as number) * 100),
      })),
    })),
  }),
  // Terms became a customer setting. Until then everyone had 30 days.
  2: (file) => ({
    ...file,
    customers: file.customers.map((customer) => ({ ...customer, termsDays: 30 })),
  }),
};

export function migrate(stored: StoredFile): Database {
  let file = stored;
  while (file.schemaVersion !== SCHEMA_VERSION) {
    const step = STEPS[file.schemaVersion];
    if (!step) {
      throw new Error(`cannot read schema version ${file.schemaVersion}; this build has ${SCHEMA_VERSION}`);
    }
    file = { ...step(file), schemaVersion: file.schemaVersion + 1 };
  }
  return file as unknown as Database;
}
