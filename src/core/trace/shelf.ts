// Where recordings are put down: in memory up to a budget, and past it in a scratch file.
import { BUDGET, VALUE_BYTES } from '../memory-budget.ts';
import { lazyRecording, type RowReader } from './lazy-recording.ts';
import type { DenseRecording } from './trace.ts';

/** It is deleted once nothing refers to it. */
export interface ScratchFile {
  /** Returns the offset of the first byte. */
  append(bytes: Uint8Array): number;
  read(offset: number, length: number): Uint8Array<ArrayBuffer>;
}

let createScratchFile: (() => ScratchFile) | null = null;

/** Without this, as in a page, everything stays in memory. */
export function setScratchFiles(create: () => ScratchFile): void {
  createScratchFile = create;
}

export class Shelf {
  #bytes = 0;
  #file: ScratchFile | undefined;

  /** Whether so many more values would stay in memory. */
  hasRoomFor(values: number): boolean {
    return this.#bytes + values * VALUE_BYTES <= BUDGET.trace;
  }

  /** The same recording, or one that reads its values back from the scratch file. */
  put(recording: DenseRecording): DenseRecording {
    const { width, rows, values } = recording;
    if (this.hasRoomFor(values.length) || !createScratchFile) {
      this.#bytes += values.byteLength;
      return recording;
    }
    const file = (this.#file ??= createScratchFile());
    const start = file.append(new Uint8Array(values.buffer, values.byteOffset, values.byteLength));
    return lazyRecording(width, rows, readerOf(file, start, width));
  }
}

/** Apart from `put`, so that the reader does not hold the values that it stands for. */
function readerOf(file: ScratchFile, start: number, width: number): RowReader {
  const rowBytes = width * VALUE_BYTES;
  return (first, count) => new Float32Array(file.read(start + first * rowBytes, count * rowBytes).buffer);
}
