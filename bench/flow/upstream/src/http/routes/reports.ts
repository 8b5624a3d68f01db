import { aging } from '../../domain/aging.js';
import type { Clock } from '../../domain/dates.js';
import type { FileStore } from '../../store/file-store.js';
import { ok, type Route } from '../router.js';

export function reportRoutes(store: FileStore, clock: Clock): Route[] {
  return [{ method: 'GET', path: '/reports/aging', handle: () => ok(aging(store.read().invoices, clock.today())) }];
}
