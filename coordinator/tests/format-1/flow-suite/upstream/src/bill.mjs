export function withTip(totalCents, percent) {
  return totalCents + Math.round((totalCents * percent) / 100);
}
