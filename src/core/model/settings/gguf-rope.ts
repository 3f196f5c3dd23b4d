// RoPE as llama.cpp takes it from a GGUF file's keys, and from its tensors of divisors, which have one for each pair.
import { FaultlineError } from '../../errors.ts';
import type { GgufArtifact } from '../../formats/artifact.ts';
import { decodeValues } from '../../formats/dtypes.ts';
import { formatShape, valueCount } from '../../formats/shape.ts';
import { requireTurnable } from '../blocks/attention.ts';
import { settingsOf } from '../graph/read-settings.ts';
import type { RopeScaling } from '../graph/settings.ts';
import { yarnAttentionFactor } from '../rope.ts';
import type { ModelSpec, StageSpec } from '../spec.ts';
import { GGUF_ROPE_KEYS as KEYS } from './gguf-keys.ts';
import type { Settings } from './settings.ts';

/** llama3 scaling, and the pairs that Gemma 4 leaves still. */
export const GGUF_ROPE_DIVISORS = 'rope_freqs.weight';
const LONG_ROPE_DIVISORS = ['rope_factors_short.weight', 'rope_factors_long.weight'];

/** The tensors that the file's RoPE is read from. Where it has LongRoPE's two, llama.cpp looks at no other. */
export function ropeTensorsOf({ tensors }: GgufArtifact): string[] {
  if (LONG_ROPE_DIVISORS.some((name) => tensors.has(name))) return LONG_ROPE_DIVISORS;
  return tensors.has(GGUF_ROPE_DIVISORS) ? [GGUF_ROPE_DIVISORS] : [];
}

/** What the keys say, as config.json's `rope_scaling`. */
export function translateScaling(keys: Settings, artifact: GgufArtifact): Record<string, unknown> | null {
  const type = keys.choice(KEYS.type, { none: 'none', linear: 'linear', longrope: 'linear', yarn: 'yarn' }, 'linear');
  const factor = keys.positiveOrNull(KEYS.factor) ?? keys.positiveOrNull(KEYS.oldLinearFactor) ?? 1;
  if (type !== 'yarn') {
    if (ropeTensorsOf(artifact) !== LONG_ROPE_DIVISORS) keys.refuse(KEYS.extraAttentionFactor, 1);
    return type === 'none' || factor === 1 ? null : { rope_type: type, factor };
  }
  return {
    rope_type: type,
    factor,
    original_max_position_embeddings: keys.positiveOrNull(KEYS.originalMaxPositions),
    attention_factor: yarnAttentionFactor(factor) * keys.positive(KEYS.extraAttentionFactor, 1),
    truncate: keys.flag(KEYS.truncate, true),
  };
}

/** Adds what config.json has no keys for: how many values turn, and the divisors, which no sliding layer has. */
export async function withGgufRope(
  spec: ModelSpec,
  keys: Settings,
  artifact: GgufArtifact,
  headDim: number,
): Promise<ModelSpec> {
  const fullDim = keys.count(KEYS.rotaryDim, headDim);
  const tables = await Promise.all(ropeTensorsOf(artifact).map((name) => readDivisors(artifact, name, fullDim / 2)));
  const { layers } = settingsOf(spec);
  const stages = spec.stages.map((stage): StageSpec => {
    if (stage.operation !== 'rope' || stage.settings.rotaryDim === 0) return stage;
    const slides = Boolean(layers[stage.layer ?? 0].attention?.window);
    const settings = {
      ...stage.settings,
      rotaryDim: slides ? keys.count(KEYS.slidingRotaryDim, fullDim) : fullDim,
      scaling: divided(stage.settings.scaling, slides ? [] : tables, keys, spec.maxPositions),
    };
    requireTurnable(settings, stage.headDim ?? headDim);
    return { ...stage, settings };
  });
  return { ...spec, stages };
}

async function readDivisors({ tensors, name: file }: GgufArtifact, name: string, count: number): Promise<number[]> {
  const tensor = tensors.get(name);
  const fits = tensor !== undefined && valueCount(tensor.shape) === count;
  const divisors = fits
    ? Array.from(decodeValues(tensor.dtype, await tensor.bytes.read(0, tensor.bytes.size), count))
    : [];
  if (fits && divisors.every((divisor) => divisor > 0)) return divisors;
  const found = tensor ? `${name} ${formatShape(tensor.shape)} in ${file}` : `${name} in ${file} is missing, but`;
  const problem = `${found} must hold ${count} numbers above zero`;
  throw new FaultlineError('invalid-setting', `${problem}. Convert the model again.`, { file });
}

function divided(scaling: RopeScaling, tables: number[][], keys: Settings, maxPositions: number): RopeScaling {
  if (tables.length === 0) return scaling;
  if (scaling.type === 'yarn') throw keys.unsupported(KEYS.type);
  const factor = scaling.type === 'linear' ? scaling.factor : 1;
  const [divisors, long] = tables.map((table) => table.map((divisor) => divisor * factor));
  if (!long) return { type: 'divisors', divisors };
  return {
    type: 'longrope',
    short: divisors,
    long,
    originalMaxPositions: keys.positiveOrNull(KEYS.originalMaxPositions) ?? maxPositions,
    attentionFactor: keys.positive(KEYS.extraAttentionFactor, 1),
  };
}
