import { readdir } from 'node:fs/promises';
import { FaultlineError, orFailure } from '../../core/errors.ts';
import { hasExtension } from '../../core/formats/file-names.ts';
import { openArtifact } from '../../core/formats/open-artifact.ts';
import { isMlxConfig } from '../../core/formats/packed/unpack.ts';
import type { Runtime } from '../../core/runtime/runtimes.ts';
import { locate } from '../files/disk.ts';
import { findLocalModel, pinReference } from '../models/resolve.ts';

/** For a model that is not on this machine yet. */
const BY_NAME: [RegExp, Runtime][] = [
  [/^ollama:|^hf:.*\bgguf\b/i, 'llama.cpp'],
  [/^hf:.*\bonnx\b/i, 'onnx'],
  [/^hf:.*\bmlx\b/i, 'mlx'],
  [/^hf:|^demo$/, 'transformers'],
];

/** The runtime that a model was saved for. Null where that cannot be told. Nothing is downloaded. */
export async function runtimeFor(model: string): Promise<Runtime | null> {
  const runtime = await orFailure(findRuntime(model));
  // Whatever is wrong with the model is for the diagnosis to say.
  return runtime instanceof FaultlineError ? null : runtime;
}

async function findRuntime(model: string): Promise<Runtime | null> {
  const path = await findLocalModel(await pinReference(model));
  if (path === null) return BY_NAME.find(([pattern]) => pattern.test(model))?.[1] ?? null;
  const names: string[] = await readdir(path).catch(() => [path]);
  const holds = (extension: string): boolean => names.some((name) => hasExtension(name, extension));
  if (holds('.onnx') && !holds('.safetensors')) return 'onnx';
  const artifact = await openArtifact(await locate(path));
  if (artifact.format !== 'safetensors') return artifact.format === 'gguf' ? 'llama.cpp' : null;
  return artifact.isMlx || isMlxConfig(artifact.config ?? {}) ? 'mlx' : 'transformers';
}
