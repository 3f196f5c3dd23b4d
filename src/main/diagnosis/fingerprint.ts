import { crc32 } from 'node:zlib';
import { recordingBytes } from '../../core/history/kept-traces.ts';
import { chunksOf } from '../../core/trace/rows.ts';
import type { Fingerprint, Recording } from '../../core/trace/trace.ts';

/** Its checksum guards against accidents only, and reads gigabytes a second. */
export function fingerprintOf(recording: Recording, earlier: Fingerprint = { checksum: 0, bytes: 0 }): Fingerprint {
  const checksum =
    recording.kind === 'sampled'
      ? crc32(JSON.stringify(recording.samples), earlier.checksum)
      : chunksOf(recording).reduce((sum, values) => crc32(values, sum), earlier.checksum);
  return { checksum, bytes: earlier.bytes + recordingBytes(recording) };
}
