/** A calendar day in UTC, as YYYY-MM-DD. These compare correctly as strings. */
export type IsoDate = string;

export interface Clock {
  today(): IsoDate;
}

const DAY_MS = 86_400_000;

const toIsoDate = (epochMs: number): IsoDate => new Date(epochMs).toISOString().slice(0, 10);

export const systemClock: Clock = { today: () => toIsoDate(Date.now()) };

export function isIsoDate(text: string): boolean {
  const epochMs = Date.parse(text);
  // Date.parse rolls 30 February over into March, hence the round trip.
  return !Number.isNaN(epochMs) && toIsoDate(epochMs) === text;
}

export function addDays(date: IsoDate, days: number): IsoDate {
  return toIsoDate(Date.parse(date) + days * DAY_MS);
}

export function daysBetween(from: IsoDate, to: IsoDate): number {
  return (Date.parse(to) - Date.parse(from)) / DAY_MS;
}
