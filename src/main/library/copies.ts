// How much room the copies of dropped files take, and which of them can go.
import { rm } from 'node:fs/promises';
import { basename } from 'node:path';
import type { CopyUse } from '../../core/api/library.ts';
import { dataFolder } from '../files/paths.ts';
import { holdersOf } from '../history/caches.ts';
import { openHistory } from '../history/history.ts';
import { dropOf, listDrops, type Drop } from './uploads.ts';

const RUNS_NAMING = 'SELECT 1 FROM runs JOIN run_details ON run_id = id WHERE instr(request, :name)';

export async function copyUse(): Promise<CopyUse> {
  const drops = await listDrops();
  const bytes = bytesOf(drops);
  const held = drops.filter(({ path }) => isHeld(path));
  return { drops: drops.length, bytes, freeableDrops: drops.length - held.length, freeable: bytes - bytesOf(held) };
}

/** Deletes the copies that nothing holds. Returns the bytes freed. */
export async function freeCopies(): Promise<number> {
  const drops = await listDrops();
  const held = drops.filter(({ path }) => isHeld(path));
  for (const drop of drops) if (!held.includes(drop)) await rm(drop.path, { recursive: true, force: true });
  return bytesOf(drops) - bytesOf(held);
}

/** Deletes the drops that copied these paths in, unless they are held or any run but a check could be repeated on them. */
export async function discardCopies(paths: readonly string[]): Promise<void> {
  for (const drop of new Set(paths.map(dropOf))) {
    if (!drop || isHeld(drop) || isNamedBy(`${RUNS_NAMING} AND kind != 'check'`, drop)) continue;
    await rm(drop, { recursive: true, force: true });
  }
}

function isHeld(drop: string): boolean {
  return holdersOf(openHistory(dataFolder()))(basename(drop));
}

/** A drop's name ends in random letters, so text that holds the name is about that drop. */
function isNamedBy(query: string, drop: string): boolean {
  return openHistory(dataFolder()).database.get(query, { name: basename(drop) }) !== undefined;
}

function bytesOf(drops: Drop[]): number {
  const sizes = new Map(drops.flatMap(({ files }) => files).map(({ inode, size }) => [inode, size]));
  return [...sizes.values()].reduce((sum, size) => sum + size, 0);
}
