import { isIsoDate, type IsoDate } from '../domain/dates.js';
import { invalid } from '../domain/errors.js';

export function object(value: unknown, name: string): Record<string, unknown> {
  if (typeof value !== 'object' || value === null || Array.isArray(value)) {
    throw invalid(`${name} must be an object`);
  }
  return value as Record<string, unknown>;
}

export function list(value: unknown, name: string): unknown[] {
  if (!Array.isArray(value) || value.length === 0) throw invalid(`${name} must be a non-empty list`);
  return value;
}

export function text(value: unknown, name: string): string {
  if (typeof value !== 'string' || value.trim() === '') throw invalid(`${name} must be non-empty text`);
  return value.trim();
}

export function integer(value: unknown, name: string, min: number, max: number): number {
  if (typeof value !== 'number' || !Number.isInteger(value) || value < min || value > max) {
    throw invalid(`${name} must be a whole number from ${min} to ${max}`);
  }
  return value;
}

export function date(value: unknown, name: string): IsoDate {
  if (typeof value !== 'string' || !isIsoDate(value)) throw invalid(`${name} must be a date as YYYY-MM-DD`);
  return value;
}

export function oneOf<T extends string>(value: unknown, name: string, choices: readonly T[]): T {
  const choice = choices.find((candidate) => candidate === value);
  if (choice === undefined) throw invalid(`${name} must be one of ${choices.join(', ')}`);
  return choice;
}
