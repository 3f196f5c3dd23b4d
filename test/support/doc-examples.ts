import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { ROOT } from './fixtures.ts';

/** The fenced blocks of one language in docs/your-runtime.md. */
export function examplesIn(language: string) {
  const page = readFileSync(join(ROOT, 'docs', 'your-runtime.md'), 'utf8');
  return Array.from(page.matchAll(new RegExp(`^\`\`\`${language}\\n(.*?)^\`\`\``, 'gms')), ([, code]) => code);
}

/** What each example writer is given, as a trace. */
export const EXAMPLE_TRACE = {
  tokens: [3, 9],
  recordings: new Map([
    ['embeddings', { kind: 'dense', width: 1, rows: [0, 1], values: Float32Array.of(0.5, -1) }],
    ['logits', { kind: 'dense', width: 2, rows: [0, 1], values: Float32Array.of(1, 2, 3, 4) }],
  ]),
  metadata: { runtime: 'mine', precision: 'f32' },
};
