import { FaultlineError } from '../errors.ts';

const MIB = 2 ** 20;

/** Each is well above what real models need. Input past one is refused before memory is set aside for it. */
export const LIMITS = {
  /** A safetensors or GGUF header. 100 MB is the safetensors library's own limit. */
  headerBytes: 100 * MIB,
  tensorCount: 500_000,
  tensorRank: 8,
  shardCount: 20_000,
  /** A config, index, manifest, tokenizer, log or timeline. */
  textBytes: 480 * MIB,
  /** A config, profile, patch or name map. */
  handWrittenCharacters: 8 * MIB,
  jsonDepth: 64,
  /** Entries of one GGUF array, and tokens of a vocabulary. */
  arrayLength: 4_000_000,
  metadataKeys: 10_000,
  layerCount: 1_000,
  /** In one layer. */
  expertCount: 4096,
  /** Any one axis of a model: its width, vocabulary or head count. */
  dimension: 2 ** 22,
  promptCharacters: 1_000_000,
  /** How many times longer a tokenizer's normalizer may make a text. NFKC, the most of any real one, reaches 18. */
  normalizerGrowth: 32,
  traceTokens: 131_072,
  /** As F32: all the values of one trace, and those of them that cannot be read where they lie in their file. */
  traceFileBytes: 2 ** 18 * MIB,
  traceBytes: 4096 * MIB,
  /** Also once unpacked. */
  archiveBytes: 4096 * MIB,
  archiveEntries: 65_535,
  templateCharacters: 200_000,
  /** Expressions that one rendering of a chat template may evaluate. */
  templateSteps: 1_000_000,
} as const;

export type Limit = keyof typeof LIMITS;

/** `what` names the quantity for the user: "The header of model.safetensors, in bytes". */
export function requireWithinLimit(limit: Limit, value: number, what: string): void {
  if (value <= LIMITS[limit]) return;
  const [found, allowed] = [value, LIMITS[limit]].map((count) => count.toLocaleString('en-US'));
  throw new FaultlineError(
    'limit-exceeded',
    `${what}: ${found} is past the limit of ${allowed}. Check that the input is correct, or use a smaller one.`,
    { limit, value, allowed: LIMITS[limit] },
  );
}
