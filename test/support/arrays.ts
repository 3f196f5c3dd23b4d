import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { readTraceFile } from '../../src/core/trace/trace-file.ts';
import type { DenseRecording } from '../../src/core/trace/trace.ts';
import { fileSource } from '../../src/main/files/disk.ts';
import { temporaryFolder, tracePath } from './fixtures.ts';

export interface TestArray {
  shape: number[];
  data: Float32Array | Int32Array;
}

/** The Transformers trace of a tiny model, and a way to take its tensors as arrays. */
export async function transformersRun(family: string) {
  const trace = await readTraceFile(await fileSource(tracePath(family)));
  const dense = (name: string) => trace.recordings.get(name) as DenseRecording;
  const array = (name: string): TestArray =>
    name === 'tokens'
      ? { shape: [trace.tokens!.length], data: Int32Array.from(trace.tokens!) }
      : { shape: [dense(name).rows.length, dense(name).width], data: dense(name).values };
  return { trace, dense, array };
}

export function npyBytes({ shape, data }: TestArray) {
  const header = `{'descr': '<${data instanceof Int32Array ? 'i' : 'f'}4', 'fortran_order': False, 'shape': (${shape.join(', ')},), }`;
  const start = Buffer.from(`\x93NUMPY\x01\0\x76\0${header.padEnd(117)}\n`, 'latin1');
  return Buffer.concat([start, new Uint8Array(data.buffer, data.byteOffset, data.byteLength)]);
}

/** A new folder that holds the files. */
export function folderOf(files: Record<string, string | Uint8Array>) {
  const folder = temporaryFolder();
  for (const [name, contents] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), contents);
  }
  return folder;
}

export function fileOf(name: string, contents: string | Uint8Array) {
  return join(folderOf({ [name]: contents }), name);
}

export function npyFolder(arrays: Record<string, TestArray>) {
  return folderOf(Object.fromEntries(Object.entries(arrays).map(([name, array]) => [`${name}.npy`, npyBytes(array)])));
}
