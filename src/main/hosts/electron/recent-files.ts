import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { app } from 'electron';

const KEPT = 10;

/** Linux has no list of recent documents, so we keep our own, and tell the systems that have one. */
export class RecentFiles {
  paths: string[];
  readonly #file: string;

  constructor(folder: string) {
    this.#file = join(folder, 'recent-files.json');
    this.paths = read(this.#file);
  }

  add(path: string): void {
    this.#save([path, ...this.paths.filter((other) => other !== path)].slice(0, KEPT));
    if (app.isReady()) app.addRecentDocument(path);
  }

  clear(): void {
    this.#save([]);
    app.clearRecentDocuments();
  }

  #save(paths: string[]): void {
    this.paths = paths;
    try {
      writeFileSync(this.#file, JSON.stringify({ version: 1, paths }));
    } catch (error) {
      // A full disk must not keep a file from opening.
      console.error(error);
    }
  }
}

function read(file: string): string[] {
  try {
    return JSON.parse(readFileSync(file, 'utf8')).paths.filter((path: unknown) => typeof path === 'string');
  } catch {
    return [];
  }
}
