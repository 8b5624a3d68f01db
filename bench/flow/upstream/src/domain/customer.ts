import { invalid } from './errors.js';

export interface Customer {
  id: string;
  name: string;
  email: string;
  /** Days from an invoice's issue date to its due date. */
  termsDays: number;
}

export const DEFAULT_TERMS_DAYS = 30;

export function createCustomer(id: string, details: Omit<Customer, 'id'>): Customer {
  if (!/^[^@\s]+@[^@\s]+$/.test(details.email)) throw invalid('email is not an address');
  return { id, ...details, email: details.email.toLowerCase() };
}
