import type { ModelSpec } from '../model/spec.ts';
import { unpairedIndex } from '../model/weights/pair-order.ts';
import { parseStepName, stepName } from '../trace/boundaries.ts';
import { joinRecordings, transformRows } from '../trace/rows.ts';
import type { Recording, SampledRecording } from '../trace/trace.ts';

/** One recording for each step, from those of successive forward passes. A part unlike the first is left out. */
export function joinPasses(passes: readonly Map<string, Recording>[]): Map<string, Recording> {
  const parts = Map.groupBy(
    passes.flatMap((pass) => [...pass]),
    ([name]) => name,
  );
  return new Map([...parts].map(([name, named]) => [name, joinParts(named.map(([, recording]) => recording))]));
}

function joinParts(all: Recording[]): Recording {
  const [first] = all;
  const parts = all.filter(({ kind, width }) => kind === first.kind && width === first.width);
  if (parts.length === 1) return first;
  if (first.kind === 'dense') return joinRecordings(parts.filter((part) => part.kind === 'dense'));
  const rows = parts.flatMap((part) => part.rows);
  const sampled = parts.filter((part) => part.kind === 'sampled');
  return {
    ...first,
    rows,
    samples: sampled.flatMap((part) => part.samples),
    summary: joinSummaries(sampled, rows.length),
  };
}

type Summary = NonNullable<SampledRecording['summary']>;

function joinSummaries(parts: SampledRecording[], rowCount: number): Summary {
  const has = (key: keyof Summary): boolean => parts.every((part) => part.summary?.[key] !== undefined);
  const of = (part: SampledRecording, key: keyof Summary): number => part.summary?.[key] ?? NaN;
  const total = (value: (part: SampledRecording) => number): number =>
    parts.reduce((sum, part) => sum + value(part), 0);
  const average = (value: (part: SampledRecording) => number): number =>
    total((part) => value(part) * part.rows.length) / rowCount;
  const summary: Summary = {};
  if (has('sum')) summary.sum = total((part) => of(part, 'sum'));
  if (has('min')) summary.min = parts.reduce((least, part) => Math.min(least, of(part, 'min')), Infinity);
  if (has('max')) summary.max = parts.reduce((most, part) => Math.max(most, of(part, 'max')), -Infinity);
  if (has('mean')) {
    const mean = average((part) => of(part, 'mean'));
    summary.mean = mean;
    if (has('std')) summary.std = Math.sqrt(average((part) => of(part, 'std') ** 2 + (of(part, 'mean') - mean) ** 2));
  }
  return summary;
}

/** In a model without Q/K norms, the projections are the boundary before RoPE, so they take its name. */
export function nameProjections(recordings: Map<string, Recording>, spec: ModelSpec | undefined): void {
  const seemsNormed = [...recordings.keys()].some((name) => name.endsWith('_pre_rope'));
  for (const [name, recording] of [...recordings]) {
    const { step, layer = null } = parseStepName(name) ?? {};
    if (step !== 'q_proj' && step !== 'k_proj') continue;
    const boundary = stepName(step === 'q_proj' ? 'q_pre_rope' : 'k_pre_rope', layer);
    if (spec ? spec.stages.find((stage) => stage.name === boundary)?.operation !== 'copy' : seemsNormed) continue;
    recordings.delete(name);
    if (!recordings.has(boundary)) recordings.set(boundary, recording);
  }
}

export function isQueryOrKey(name: string): boolean {
  return /\.[qk]_(proj|pre_rope|post_rope)$/.test(name);
}

/** Puts Q or K into Hugging Face order, from an order in which RoPE's pairs are neighbours. */
export function unpair<Kind extends Recording>(recording: Kind, headDim: number): Kind {
  return moveColumns(recording, (column) => unpairedIndex(column, headDim));
}

/** `moved` gives each column's new place. */
export function moveColumns<Kind extends Recording>(recording: Kind, moved: (column: number) => number): Kind {
  if (recording.kind === 'sampled') {
    return { ...recording, samples: recording.samples.map((sample) => ({ ...sample, dim: moved(sample.dim) })) };
  }
  const places = Int32Array.from({ length: recording.width }, (_, column) => moved(column));
  return transformRows(recording, recording.width, (row, old) => {
    for (let column = 0; column < places.length; column++) row[places[column]] = old[column];
  }) as Kind;
}
