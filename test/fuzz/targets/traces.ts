import { memorySource } from '../../../src/core/formats/byte-source.ts';
import { readTraceFile, writeTraceFile } from '../../../src/core/trace/trace-file.ts';
import type { Trace } from '../../../src/core/trace/trace.ts';
import { locationOf, type Target } from '../inputs.ts';
import { filesNamed, oneFile } from '../seeds.ts';

/** A trace that was read must also survive being stored, as every diagnosis does with it. */
async function storeAndReadBack(trace: Trace) {
  const stored = memorySource('stored.trace.safetensors', writeTraceFile(trace));
  await readTraceFile(stored).catch((cause) => {
    throw new Error(`A trace was read, but not its stored copy: ${cause.message.replace(/\d+/g, 'N')}`, { cause });
  });
}

const SPARSE_TRACE: Trace = {
  tokens: [1, 5, 9],
  metadata: { runtime: 'seed', prompt: 'a b', promptTokens: 2, precision: 'f16', nextToken: 4, stopReason: 'eos' },
  recordings: new Map([
    ['embeddings', { kind: 'dense', width: 2, rows: [0, 2], values: Float32Array.of(1, 2, 3, 4) }],
    [
      'layers.0.v',
      {
        kind: 'sampled',
        width: 8,
        rows: [0, 1],
        samples: [{ token: 1, dim: 7, value: 0.5 }],
        resolution: 1e-4,
        summary: { sum: 3 },
      },
    ],
  ]),
};

export const TRACE_TARGETS: Record<string, Target> = {
  traces: {
    seeds: (folders) => [
      ...filesNamed(folders, /\.trace\.safetensors$/).slice(0, 2),
      oneFile('sparse.trace.safetensors', writeTraceFile(SPARSE_TRACE)),
    ],
    async run(input) {
      const source = await locationOf(input).folder.open(input.file!);
      await storeAndReadBack(await readTraceFile(source!));
    },
  },
};
