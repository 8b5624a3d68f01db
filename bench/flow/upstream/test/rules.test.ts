import { expect, it } from 'vitest';
import { bucketFor } from '../src/domain/aging.js';
import { totals } from '../src/domain/invoice.js';

it('rounds tax per line, not per invoice', () => {
  const line = { description: 'Stamp', quantity: 1, unitCents: 10, taxRateBps: 500 };
  expect(totals([line, line])).toMatchObject({ netCents: 20, taxCents: 2, totalCents: 22 });
});

it('counts an invoice as overdue from the day after it is due', () => {
  expect([0, 1, 30, 31, 60, 61].map(bucketFor)).toEqual(['current', '1-30', '1-30', '31-60', '31-60', '61+']);
});
