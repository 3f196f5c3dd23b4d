import { createHash } from 'node:crypto';
import {
  closeSync,
  existsSync,
  fsyncSync,
  openSync,
  readdirSync,
  renameSync,
  rmSync,
  statSync,
  writeFileSync,
} from 'node:fs';
import { join } from 'node:path';
import { memorySource } from '../../core/formats/byte-source.ts';
import { newId } from '../../core/history/run.ts';
import type { Redactor } from '../../core/investigation/redaction/redactor.ts';
import { readTraceFile, writeTraceFile } from '../../core/trace/trace-file.ts';
import type { Trace } from '../../core/trace/trace.ts';
import { makeFolder } from '../files/make-folder.ts';

const EXTENSION = '.safetensors';
const LENGTH_BYTES = 8;

export interface TraceFile {
  /** SHA-256, in hex. */
  hash: string;
  size: number;
}

/** Traces, each named by its hash, so that a reference shared by many runs is kept once. */
export class TraceFiles {
  readonly folder: string;

  constructor(folder: string) {
    this.folder = folder;
  }

  path(hash: string): string {
    return join(this.folder, hash + EXTENSION);
  }

  has(hash: string): boolean {
    return existsSync(this.path(hash));
  }

  /** The file is whole and on disk before it gets its name. */
  add(bytes: Uint8Array, redactor: Redactor): TraceFile {
    const parts = redactTrace(bytes, redactor);
    const hash = parts.reduce((hasher, part) => hasher.update(part), createHash('sha256')).digest('hex');
    const size = parts.reduce((sum, part) => sum + part.length, 0);
    if (this.has(hash)) return { hash, size };
    makeFolder(this.folder);
    const partial = join(this.folder, `${newId()}.partial`);
    const file = openSync(partial, 'wx');
    try {
      for (const part of parts) writeFileSync(file, part);
      fsyncSync(file);
    } catch (error) {
      // On a full disk, it holds the space that the run's row needs.
      rmSync(partial, { force: true });
      throw error;
    } finally {
      closeSync(file);
    }
    renameSync(partial, this.path(hash));
    return { hash, size };
  }

  /** Every file, with those that a crash left half written: their `hash` is their name. */
  list(): (TraceFile & { remove(): void })[] {
    if (!existsSync(this.folder)) return [];
    return readdirSync(this.folder).map((name) => ({
      hash: name.replace(EXTENSION, ''),
      size: statSync(join(this.folder, name), { throwIfNoEntry: false })?.size ?? 0,
      remove: () => rmSync(join(this.folder, name), { force: true }),
    }));
  }
}

/** The trace as it would be read back from the history. */
export async function withRedactedMetadata(trace: Trace, redactor: Redactor): Promise<Trace> {
  const header = redactTrace(writeTraceFile({ ...trace, recordings: new Map() }), redactor);
  const { metadata } = await readTraceFile(memorySource('The trace', Buffer.concat(header)));
  return { ...trace, metadata };
}

/**
 * The trace with its metadata redacted, in parts. A redacted prompt no longer gives the recorded tokens, and would
 * read as a tokenizer fault, so it moves to another key.
 */
function redactTrace(bytes: Uint8Array, redactor: Redactor): Uint8Array[] {
  const parsed = parseHeader(bytes);
  if (!parsed) return [bytes];
  const metadata: Record<string, unknown> = {};
  for (const [key, value] of Object.entries(parsed.header.__metadata__ ?? {})) {
    const isPrompt = key === 'prompt' || key === 'messages';
    const redacted = typeof value === 'string' ? redactor.text(value, isPrompt) : value;
    metadata[isPrompt && redacted !== value ? `${key}Redacted` : key] = redacted;
  }
  if (JSON.stringify(metadata) === JSON.stringify(parsed.header.__metadata__ ?? {})) return [bytes];

  const json = Buffer.from(JSON.stringify({ ...parsed.header, __metadata__: metadata }));
  const header = Buffer.alloc(LENGTH_BYTES + Math.ceil(json.length / 8) * 8, ' ');
  header.writeBigUInt64LE(BigInt(header.length - LENGTH_BYTES));
  json.copy(header, LENGTH_BYTES);
  return [header, bytes.subarray(parsed.end)];
}

function parseHeader(bytes: Uint8Array): { header: { __metadata__?: object }; end: number } | null {
  if (bytes.length < LENGTH_BYTES) return null;
  const buffer = Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);
  const end = LENGTH_BYTES + Number(buffer.readBigUInt64LE());
  if (end > bytes.length) return null;
  try {
    return { header: { ...(JSON.parse(buffer.toString('utf8', LENGTH_BYTES, end)) as object) }, end };
  } catch {
    return null;
  }
}
