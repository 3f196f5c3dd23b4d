import type { WrittenFile } from './report.ts';

/** Where a conversion's files go. A file is on the disk for good once `close` has resolved. */
export interface OutputSink {
  create(name: string): Promise<FileSink>;
}

export interface FileSink {
  write(bytes: Uint8Array): Promise<void>;
  close(): Promise<WrittenFile>;
}

export async function writeWhole(sink: OutputSink, name: string, bytes: Uint8Array): Promise<WrittenFile> {
  const file = await sink.create(name);
  await file.write(bytes);
  return file.close();
}
