import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { isAbsolute, join } from 'node:path';
import { onTestFinished } from 'vitest';

export const ROOT = join(import.meta.dirname, '..', '..');
/** The command line, as built before the tests start. */
export const CLI = join(ROOT, 'out', 'main', 'cli.js');
export const FAMILIES = ['llama', 'qwen2', 'qwen3', 'gemma3', 'gpt2'] as const;
/** The prompt of the Transformers traces in fixtures/traces. */
export const PROMPT = 'Ada has a green owl. On day 12 they met Kai at the bridge. The owl was green, and';

export function fixture(...parts: string[]) {
  return join(ROOT, 'test', 'fixtures', ...parts);
}

/** The tiny Llama is the shipped demo. A path stands for itself. */
export function modelPath(family: string) {
  if (isAbsolute(family)) return family;
  return family === 'llama' ? join(ROOT, 'resources', 'demo') : fixture('models', family);
}

export function tracePath(family: string) {
  return fixture('traces', `${family}.trace.safetensors`);
}

/** An empty folder that is removed when the running test ends. */
export function temporaryFolder() {
  const folder = mkdtempSync(join(tmpdir(), 'faultline-test-'));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true, maxRetries: 10 }));
  return folder;
}
