// What a stored verdict remembers of its files, so that it can tell when it no longer describes them.
import { listSome } from './wording.ts';

/** The files that a path stood for at one moment. Plain data, to be stored as JSON. */
export interface FileStamp {
  /** Absolute. */
  path: string;
  /** Empty where nothing was at the path. */
  files: StampedFile[];
}

export interface StampedFile {
  name: string;
  size: number;
  /** When it was last written, in milliseconds. */
  time: number;
}

/** What differs, as a clause: "shard_00002.bin has changed". Null where nothing does. */
export function describeChange(before: FileStamp, now: FileStamp): string | null {
  if (now.files.length === 0) return before.files.length === 0 ? null : `${before.path} is gone`;
  const earlier = new Map(before.files.map((file) => [file.name, file]));
  const present = new Set(now.files.map(({ name }) => name));
  const rewritten = now.files.filter(({ name, size, time }) => {
    const old = earlier.get(name);
    return old && (old.size !== size || old.time !== time);
  });
  const gone = before.files.filter(({ name }) => !present.has(name));
  const added = now.files.filter(({ name }) => !earlier.has(name));
  const clauses = [
    ...clause(rewritten, 'has changed', 'have changed'),
    ...clause(gone, 'is gone', 'are gone'),
    ...clause(added, 'is new', 'are new'),
  ];
  return clauses.join('; ') || null;
}

function clause(files: StampedFile[], ofOne: string, ofSeveral: string): string[] {
  if (files.length === 0) return [];
  return [`${listSome(files.map(({ name }) => name))} ${files.length === 1 ? ofOne : ofSeveral}`];
}
