import { addDays } from "./days.js";
import { lateFee } from "./fees.js";

const DEFAULT_LOAN_DAYS = 7;

export async function lend(store, { toolId, memberId, today, days }) {
  if (!(await store.find("tools", toolId))) throw new Error("no such tool");
  const loans = await store.all("loans");
  if (loans.some((loan) => loan.toolId === toolId && !loan.returnedOn)) throw new Error("already lent");
  const dueOn = addDays(today, days ?? DEFAULT_LOAN_DAYS);
  return store.insert("loans", { toolId, memberId, lentOn: today, dueOn });
}

export async function takeBack(store, loanId, today) {
  const loan = await store.find("loans", loanId);
  if (!loan || loan.returnedOn) throw new Error("not on loan");
  return store.update("loans", loanId, { returnedOn: today, fee: lateFee(loan, today) });
}
