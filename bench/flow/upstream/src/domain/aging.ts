import { daysBetween, type IsoDate } from './dates.js';
import { totals, type Invoice } from './invoice.js';
import { sum, type Cents } from './money.js';

export type Bucket = 'current' | '1-30' | '31-60' | '61+';

export interface Aging {
  asOf: IsoDate;
  buckets: Record<Bucket, Cents>;
  outstandingCents: Cents;
}

export function bucketFor(daysOverdue: number): Bucket {
  if (daysOverdue <= 0) return 'current';
  if (daysOverdue <= 30) return '1-30';
  return daysOverdue <= 60 ? '31-60' : '61+';
}

export function aging(invoices: readonly Invoice[], asOf: IsoDate): Aging {
  const buckets: Record<Bucket, Cents> = { current: 0, '1-30': 0, '31-60': 0, '61+': 0 };
  for (const invoice of invoices) {
    if (invoice.status !== 'issued' || invoice.dueOn === null) continue;
    buckets[bucketFor(daysBetween(invoice.dueOn, asOf))] += totals(invoice.lines).totalCents;
  }
  return { asOf, buckets, outstandingCents: sum(Object.values(buckets)) };
}
