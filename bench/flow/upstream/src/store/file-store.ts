import { mkdir, readFile, rename, writeFile } from 'node:fs/promises';
import { dirname } from 'node:path';
import { migrate, type StoredFile } from './migrations.js';
import { emptyDatabase, type Database } from './schema.js';

/** The whole database in memory, written through to one file. One process per file. */
export class FileStore {
  private lastWrite: Promise<unknown> = Promise.resolve();

  private constructor(
    private readonly path: string,
    private db: Database,
  ) {}

  static async open(path: string): Promise<FileStore> {
    await mkdir(dirname(path), { recursive: true });
    try {
      return new FileStore(path, migrate(JSON.parse(await readFile(path, 'utf8')) as StoredFile));
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code !== 'ENOENT') throw error;
      return new FileStore(path, emptyDatabase());
    }
  }

  /** The last saved state. Change it only through `update`. */
  read(): Readonly<Database> {
    return this.db;
  }

  /** Runs changes one at a time, each on a copy that is dropped if it throws. */
  update<T>(change: (db: Database) => T): Promise<T> {
    const write = this.lastWrite.then(async () => {
      const next = structuredClone(this.db);
      const result = change(next);
      await this.save(next);
      this.db = next;
      return result;
    });
    this.lastWrite = write.catch(() => undefined);
    return write;
  }

  private async save(db: Database): Promise<void> {
    // Renaming is atomic, so a killed process cannot leave half a file.
    const temporary = `${this.path}.tmp`;
    await writeFile(temporary, `${JSON.stringify(db, null, 2)}\n`);
    await rename(temporary, this.path);
  }
}
