export type Cents = number;

/** Tax at a rate in basis points (2000 is 20%), rounded half up to a cent. */
export function taxOn(net: Cents, rateBps: number): Cents {
  // The product can pass 2^53 even when the result does not.
  return Number((BigInt(net) * BigInt(rateBps) + 5_000n) / 10_000n);
}

export function sum(amounts: readonly Cents[]): Cents {
  return amounts.reduce((total, amount) => total + amount, 0);
}
