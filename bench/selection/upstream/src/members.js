import { lend } from "./loans.js";

const MOST_CENTS_OWED = 1000;

export async function owed(store, memberId) {
  const loans = await store.all("loans");
  const unpaid = loans.filter((loan) => loan.memberId === memberId && !loan.paid);
  return unpaid.reduce((sum, loan) => sum + (loan.fee ?? 0), 0);
}

/** A member who owes more than $10 may not borrow. */
export async function isSuspended(store, memberId) {
  return (await owed(store, memberId)) > MOST_CENTS_OWED;
}

export async function borrow(store, request) {
  if (await isSuspended(store, request.memberId)) throw new Error("suspended");
  return lend(store, request);
}
