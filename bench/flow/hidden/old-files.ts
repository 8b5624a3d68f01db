// The same books in each schema version that the upstream can read.

export const OLD_VERSIONS = [1, 2, 3] as const;
export const OLD_TOTAL = 10_550;

export function oldFile(schemaVersion: (typeof OLD_VERSIONS)[number]): object {
  const line = { description: 'Binding', quantity: 4, unitCents: 2_500 };
  const priced = schemaVersion === 1 ? { taxPercent: 5.5, lines: [line] } : { lines: [{ ...line, taxRateBps: 550 }] };
  const issued = { customerId: 'c1', ...priced, issuedOn: '2025-05-02', dueOn: '2025-06-01', paidOn: null };
  return {
    schemaVersion,
    lastInvoiceNumber: 3,
    customers: [
      { id: 'c1', name: 'Larch Studio', email: 'ap@larch.example', ...(schemaVersion === 3 && { termsDays: 30 }) },
    ],
    invoices: [
      { ...issued, id: 'paid', status: 'paid', number: 'INV-00001', paidOn: '2025-05-20' },
      { ...issued, id: 'open', status: 'issued', number: 'INV-00002' },
      { ...issued, id: 'void', status: 'void', number: 'INV-00003' },
      { ...issued, id: 'draft', status: 'draft', number: null, issuedOn: null, dueOn: null },
    ],
  };
}
