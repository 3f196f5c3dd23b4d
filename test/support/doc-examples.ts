import { blocksOf } from './doc-commands.ts';

/** The fenced blocks of one language in docs/your-runtime.md. */
export const examplesIn = (language: string) => blocksOf('docs/your-runtime.md', language);

/** What each example writer is given, as a trace. */
export const EXAMPLE_TRACE = {
  tokens: [3, 9],
  recordings: new Map([
    ['embeddings', { kind: 'dense', width: 1, rows: [0, 1], values: Float32Array.of(0.5, -1) }],
    ['logits', { kind: 'dense', width: 2, rows: [0, 1], values: Float32Array.of(1, 2, 3, 4) }],
  ]),
  metadata: { runtime: 'mine', precision: 'f32' },
};
