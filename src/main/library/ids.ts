import { basename } from 'node:path';

const LONGEST_ID = 60;

/** "HuggingFaceTB/SmolLM2 Q4.gguf" becomes "smollm2-q4". */
export function idFor(name: string): string {
  const plain = basename(name)
    .replace(/\.(gguf|safetensors|bin)$/i, '')
    .normalize('NFKD')
    .replace(/\p{M}/gu, '');
  const id = plain
    .toLowerCase()
    .replace(/[^a-z0-9._]+/g, '-')
    .slice(0, LONGEST_ID)
    .replace(/^[-.]+|[-.]+$/g, '');
  return id || 'model';
}
