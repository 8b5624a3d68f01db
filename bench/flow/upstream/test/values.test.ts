import { describe, expect, it } from 'vitest';
import { addDays, daysBetween, isIsoDate } from '../src/domain/dates.js';
import { sum, taxOn } from '../src/domain/money.js';

describe('money', () => {
  it('rounds tax half up', () => {
    expect(taxOn(10, 500)).toBe(1);
    expect(taxOn(9, 500)).toBe(0);
  });

  it('sums nothing to zero', () => {
    expect(sum([])).toBe(0);
  });
});

describe('dates', () => {
  it('accepts only real days in ISO form', () => {
    expect(isIsoDate('2024-02-29')).toBe(true);
    expect(['2026-02-30', '2026-3-1', '01/03/2026', ''].filter(isIsoDate)).toEqual([]);
  });

  it('adds days across a year end', () => {
    expect(addDays('2025-12-15', 30)).toBe('2026-01-14');
  });

  it('counts days in both directions', () => {
    expect(daysBetween('2026-03-01', '2026-04-01')).toBe(31);
    expect(daysBetween('2026-03-02', '2026-03-01')).toBe(-1);
  });
});
