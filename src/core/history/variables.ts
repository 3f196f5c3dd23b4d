import { isRecord, valueAt } from '../formats/json.ts';
import type { Run } from './run.ts';

// Which environment variables a run may hold. Any other could name a client, a host or a person.

/** They change how a program computes, and say nothing about who runs it. */
const ALLOWED = [
  /LANG|LANGUAGE|LC_[A-Z]+|TZ|CI|TERM|NO_COLOR|SOURCE_DATE_EPOCH/,
  /NODE_ENV|PYTHON(?:HASHSEED|OPTIMIZE|UTF8|IOENCODING)|GOARCH|GOOS|CGO_ENABLED|(?:RANDOM_|TEST_)?SEED/,
  /(?:OMP|MKL|OPENBLAS|RAYON)_NUM_THREADS|RUST_TEST_THREADS|GOMAXPROCS|UV_THREADPOOL_SIZE|TOKENIZERS_PARALLELISM/,
  /(?:CUDA|HIP|ROCR|GGML_VK)_VISIBLE_DEVICES|GGML_(?:VK_DISABLE|CUDA_FORCE)_[A-Z\d_]+|NVIDIA_TF32_OVERRIDE/,
  /CUBLAS_WORKSPACE_CONFIG|PYTORCH_ENABLE_MPS_FALLBACK|(?:HF_HUB|TRANSFORMERS)_OFFLINE/,
].map(({ source }) => new RegExp(`^(?:${source})$`));

/** `$NAME`, `${NAME}`, `${env:NAME}` or `%NAME%`. */
const REFERENCE = /\$(?:\{(?:env:)?)?(\w+)|%(\w+)%/g;

export function isAllowedVariable(name: string): boolean {
  return ALLOWED.some((pattern) => pattern.test(name));
}

/** Those that a loop sets, or that its text refers to. */
export function variablesNamedBy(loop: unknown): string[] {
  if (!isRecord(loop)) return [];
  const references = [...JSON.stringify({ ...loop, input: null }).matchAll(REFERENCE)];
  return [...Object.keys(isRecord(loop.env) ? loop.env : {}), ...references.map((match) => match[1] ?? match[2])];
}

/** For an export. Older histories and bundles hold whole environments. */
export function withAllowedVariables(run: Run): Run {
  const named = variablesNamedBy(valueAt(run.request, ['loop']));
  const kept = Object.entries(run.environment.variables).filter(
    ([name]) => isAllowedVariable(name) || named.includes(name),
  );
  return { ...run, environment: { ...run.environment, variables: Object.fromEntries(kept) } };
}
