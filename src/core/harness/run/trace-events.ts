import type { TraceCategory, TraceConfig } from '../../config/runtime-schema.ts';
import type { GpuStats } from '../../gpu/engine-types.ts';
import type { Model, Tokenizer } from '../../model/model.ts';
import { stagesOf } from '../../model/spec.ts';
import { isBoundary } from '../../trace/boundaries.ts';
import type { DenseRecording } from '../../trace/trace.ts';
import { count, formatBytes, formatNumber } from '../../wording.ts';
import type { TraceEvent } from '../surface.ts';
import { chosenLayers } from './probes.ts';
import { describeStats, tensorStats } from './tensor-stats.ts';

type EventCategory = TraceEvent['category'];

const TOP_TOKENS = 5;

export interface TraceSite {
  category: EventCategory;
  name: string;
  layer: number | null;
}

export function isTraced({ enabled, categories }: TraceConfig, category: TraceCategory): boolean {
  return enabled && (categories.includes('all') || categories.includes(category));
}

/** The steps that the trace's categories and layers need. */
export function traceSites(config: TraceConfig, { spec }: Model): TraceSite[] {
  if (!config.enabled) return [];
  const site = (category: EventCategory, name: string, layer: number | null = null): TraceSite => ({
    category,
    name,
    layer,
  });
  const inLayers = chosenLayers(config.layers, spec.layerCount, 'shared.debug.trace').flatMap((layer) => {
    const stages = spec.stages.filter((stage) => stage.layer === layer);
    const boundaries = stages.filter(({ step }) => step && isBoundary(step));
    const firstOfFfn = boundaries.findIndex(({ step }) => step === 'ffn_input');
    const cached = stagesOf(stages, 'attention').flatMap(({ inputs }) => inputs.slice(1));
    return [
      ...boundaries.map(({ name }, index) => site(index < firstOfFfn ? 'attn' : 'ffn', name, layer)),
      ...cached
        .filter((name) => boundaries.some((stage) => stage.name === name))
        .map((name) => site('kv', name, layer)),
    ];
  });
  const last = [site('logits', 'final_norm'), site('logits', 'logits'), site('sample', 'logits')];
  return [site('embed', 'embeddings'), ...inLayers, ...last].filter(({ category }) => isTraced(config, category));
}

/** What one step of a run did at a site. Step 0 is the prompt; `token` is what the step sampled. */
export function siteEvent(
  site: TraceSite,
  { width, values }: DenseRecording,
  at: { step: number; promptLength: number; token: number },
  tokenizer: Tokenizer,
): TraceEvent {
  const { step, promptLength, token } = at;
  const end = promptLength + step;
  if (site.category === 'sample') {
    const top = topTokens(values.subarray((end - 1) * width, end * width), tokenizer);
    const listed = top.map(({ text, logit }) => `${JSON.stringify(text)} ${formatNumber(logit, 4)}`).join(', ');
    const message = `chose ${token} ${JSON.stringify(tokenizer.decode([token]))}; top logits: ${listed}`;
    return { ...site, name: 'sampling', step, token, top, message };
  }
  const first = step === 0 || site.category === 'kv' ? 0 : end - 1;
  const stats = tensorStats(values.subarray(first * width, end * width));
  const shape: [number, number] = [end - first, width];
  const message = `${site.category === 'kv' ? 'cached ' : ''}[${shape.join(', ')}] ${describeStats(stats)}`;
  return { ...site, step, shape, stats, message };
}

function topTokens(logits: Float32Array, tokenizer: Tokenizer): NonNullable<TraceEvent['top']> {
  const best: number[] = [];
  for (let token = 0; token < logits.length; token++) {
    if (best.length === TOP_TOKENS && !(logits[token] > logits[best[TOP_TOKENS - 1]])) continue;
    best.push(token);
    best.sort((a, b) => logits[b] - logits[a]).splice(TOP_TOKENS);
  }
  return best.map((token) => ({ token, text: tokenizer.decode([token]), logit: logits[token] }));
}

export function loaderEvents({ name, format, spec, weights }: Model, stats: GpuStats): TraceEvent[] {
  const event = (name: string, message: string): TraceEvent => runEvent('loader', name, message);
  const byType = Map.groupBy(weights.values(), (weight) => weight.stored.dtype);
  return [
    event(
      name,
      `${format}, ${spec.family}, ${count(spec.layerCount, 'layer')}, ${formatBytes(stats.memory.weights)} on the GPU`,
    ),
    ...[...byType].map(([dtype, group]) => event(dtype, count(group.length, 'weight'))),
    ...stats.widened.map(({ name, from }) => event(name, `widened from ${from} to F32`)),
    ...stats.split.map(({ name, parts }) => event(name, `split into ${parts} bindings`)),
  ];
}

export function kernelEvents({ kernels }: GpuStats): TraceEvent[] {
  return kernels.map(({ operation, variant, dtype, replaced, dispatches }) => {
    const parts = [replaced ? `replacement, as ${variant}` : variant, dtype, `${dispatches} dispatches`];
    return runEvent('kernels', operation, parts.filter(Boolean).join(', '));
  });
}

function runEvent(category: EventCategory, name: string, message: string): TraceEvent {
  return { category, step: null, layer: null, name, message };
}
