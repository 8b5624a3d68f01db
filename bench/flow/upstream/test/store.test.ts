import { writeFileSync } from 'node:fs';
import { describe, expect, it } from 'vitest';
import { FileStore } from '../src/store/file-store.js';
import { takeInvoiceNumber } from '../src/store/queries.js';
import { SCHEMA_VERSION } from '../src/store/schema.js';
import { tempDataFile } from './temp.js';

function openWith(content: string): Promise<FileStore> {
  const path = tempDataFile();
  writeFileSync(path, content);
  return FileStore.open(path);
}

describe('file store', () => {
  it('keeps changes across a restart', async () => {
    const path = tempDataFile();
    await (await FileStore.open(path)).update(takeInvoiceNumber);
    expect((await FileStore.open(path)).read().lastInvoiceNumber).toBe(1);
  });

  it('runs concurrent changes in turn', async () => {
    const store = await FileStore.open(tempDataFile());
    const numbers = await Promise.all([store.update(takeInvoiceNumber), store.update(takeInvoiceNumber)]);
    expect(numbers).toEqual(['INV-00001', 'INV-00002']);
  });

  it('drops a change that throws', async () => {
    const store = await FileStore.open(tempDataFile());
    const failing = store.update((db) => {
      takeInvoiceNumber(db);
      throw new Error('refused');
    });
    await expect(failing).rejects.toThrow('refused');
    expect(await store.update(takeInvoiceNumber)).toBe('INV-00001');
  });

  it('refuses a damaged file instead of starting empty', async () => {
    await expect(openWith('{"schemaVersion":')).rejects.toThrow(SyntaxError);
  });
});

describe('migrations', () => {
  const version1 = JSON.stringify({
    schemaVersion: 1,
    lastInvoiceNumber: 1,
    customers: [{ id: 'c1', name: 'Harbour Press', email: 'accounts@harbour.example' }],
    invoices: [
      {
        id: 'i1',
        customerId: 'c1',
        status: 'issued',
        taxPercent: 5.5,
        lines: [{ description: 'Binding', quantity: 4, unitCents: 2_500 }],
        number: 'INV-00001',
        issuedOn: '2024-05-02',
        dueOn: '2024-06-01',
        paidOn: null,
      },
    ],
  });

  it('moves the tax rate onto the lines', async () => {
    const [invoice] = (await openWith(version1)).read().invoices;
    expect(invoice?.lines[0]?.taxRateBps).toBe(550);
    expect(invoice).not.toHaveProperty('taxPercent');
  });

  it('gives older customers 30 days', async () => {
    const db = (await openWith(version1)).read();
    expect(db.customers[0]?.termsDays).toBe(30);
    expect(db.schemaVersion).toBe(SCHEMA_VERSION);
  });

  it('refuses a file from a newer build', async () => {
    await expect(openWith(JSON.stringify({ schemaVersion: SCHEMA_VERSION + 1 }))).rejects.toThrow('schema version');
  });
});
