import { daysBetween } from "./days.js";

const CENTS_PER_DAY = 50;

export function lateFee(loan, returnedOn) {
  return Math.max(0, daysBetween(loan.dueOn, returnedOn)) * CENTS_PER_DAY;
}

export function formatCents(cents) {
  return `$${Math.floor(cents / 100)}.${cents % 100}`;
}
