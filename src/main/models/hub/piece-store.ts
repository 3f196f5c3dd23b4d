// Keeps what was fetched by range in a scratch folder, up to a limit, since a diagnosis reads each weight several times.
import { rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { joinSources, type ByteSource } from '../../../core/formats/byte-source.ts';
import { fileSource } from '../../files/disk.ts';
import { unwritable } from '../../files/whole-file.ts';

interface Piece {
  source: ByteSource;
  offset: number;
  size: number;
}

export class PieceStore {
  /** The most bytes that it keeps. */
  limit = Infinity;
  readonly #folder: string;
  /** The file of each piece that is kept, the least lately read first. */
  readonly #kept = new Map<Piece, ByteSource & { path: string }>();
  #bytes = 0;
  #fileCount = 0;
  /** Reads take turns, so that no piece is fetched twice at once, or deleted while it is read. */
  #lastRead: Promise<unknown> = Promise.resolve();
  #isClosed = false;

  constructor(folder: string) {
    this.#folder = folder;
  }

  /** The same bytes, fetched a piece at a time as they are read. `pieceBytes` is asked at the first read. */
  cached(source: ByteSource, pieceBytes: () => number): ByteSource {
    let joined: ByteSource | undefined;
    return {
      name: source.name,
      size: source.size,
      read: (offset, length, into) => (joined ??= this.#inPieces(source, pieceBytes())).read(offset, length, into),
    };
  }

  /** Waits for any read that was begun ahead of need, so that nothing is written once the folder is gone. */
  async close(): Promise<void> {
    this.#isClosed = true;
    await this.#lastRead;
  }

  #inPieces(source: ByteSource, pieceBytes: number): ByteSource {
    const { name } = source;
    const pieces: ByteSource[] = [];
    for (let offset = 0; offset < source.size; offset += pieceBytes) {
      const piece = { source, offset, size: Math.min(pieceBytes, source.size - offset) };
      pieces.push({ name, size: piece.size, read: (at, length) => this.#inTurn(() => this.#read(piece, at, length)) });
    }
    return joinSources(name, pieces);
  }

  #inTurn<Result>(work: () => Promise<Result>): Promise<Result> {
    const result = this.#lastRead.then(work);
    this.#lastRead = result.catch(() => {});
    return result;
  }

  async #read(piece: Piece, offset: number, length: number): Promise<Uint8Array> {
    if (this.#isClosed) throw new Error('The pieces have been deleted.');
    const file = this.#kept.get(piece) ?? (await this.#fetch(piece));
    this.#kept.delete(piece);
    this.#kept.set(piece, file);
    return file.read(offset, length);
  }

  async #fetch({ source, offset, size }: Piece): Promise<ByteSource & { path: string }> {
    const bytes = await source.read(offset, size);
    for (const [oldest, { path }] of this.#kept) {
      if (this.#bytes + size <= this.limit) break;
      await rm(path, { force: true });
      this.#kept.delete(oldest);
      this.#bytes -= oldest.size;
    }
    const path = join(this.#folder, String(this.#fileCount++));
    await writeFile(path, bytes).catch((error: NodeJS.ErrnoException) => Promise.reject(unwritable(path, error)));
    this.#bytes += size;
    return fileSource(path, source.name);
  }
}
