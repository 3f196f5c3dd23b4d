// How explanations speak of stages, values and ranges.
import { localName } from '../../../model/graph/local-names.ts';
import type { Operation } from '../../../model/graph/settings.ts';
import type { IndexRange, Move } from '../../../model/patch/stage-schema.ts';
import type { Stage } from '../../../reference/stages.ts';
import type { Site } from '../../search/hypothesis.ts';
import { weightsLabel } from '../names.ts';
import { nameIn } from './forms.ts';

const OPERATION_WORDS: Partial<Record<Operation, string>> = {
  rope: 'RoPE',
  attention: 'attention',
  experts: 'the experts',
  router: 'the router',
  delta_rule: 'the delta rule',
};

export function operationLabel(site: Site, stage: Stage): string {
  const { operation, weights } = stage;
  if (operation === 'module' || operation === 'copy') return nameIn(site, stage);
  if (stage.name === 'lm_head') return 'the output head';
  const own = OPERATION_WORDS[operation] ?? (weights.length > 0 ? weightsLabel(weights.slice(0, 1)) : null);
  return own ?? `the ${operation} that gives ${nameIn(site, stage)}`;
}

/** The same, for an operation that a layer may have two of: RoPE is named with the value that it gives. */
export function subjectLabel(site: Site, stage: Stage): string {
  return stage.operation === 'rope' ? `RoPE (${nameIn(site, stage)})` : operationLabel(site, stage);
}

export function valueLabel(site: Site, stage: Stage): string {
  const name = nameIn(site, stage);
  if (name === 'previous.layer_output') return "the layer's input";
  if (name === 'attention_core') return "attention's weighted sum (attention_core)";
  if (name.startsWith('layers.')) return `${localName(stage.name, stage.layer)} of layer ${stage.layer}`;
  return name.replace('previous.', "the previous layer's ");
}

/** "token 3", "columns 32 to 63", "tokens from 32 on", "columns 0 to 7 of every 64". */
export function rangeLabel(noun: string, { first, end, every }: IndexRange): string {
  const last = (end ?? every ?? Infinity) - 1;
  const plain = last === Infinity ? `${noun}s from ${first} on` : `${noun}s ${first} to ${last}`;
  return `${last === first ? `${noun} ${first}` : plain}${every ? ` of every ${every}` : ''}`;
}

/** "tokens 32 to 47 get the rows of tokens 0 to 15". */
export function moveLabel(noun: string, what: string, { first, end, from, step = 1, every }: Move): string {
  const length = Math.min((end ?? Infinity) - first, every ?? Infinity);
  const sources = { first: step < 0 ? from - length + 1 : from, end: step < 0 ? from + 1 : from + (step ? length : 1) };
  const source = rangeLabel(noun, { ...sources, end: sources.end === Infinity ? undefined : sources.end });
  const verb = end === first + 1 ? 'gets' : 'get';
  const inChunks = every ? `, in every chunk of ${every}` : '';
  const manner = step < 0 ? ', in reverse order' : inChunks;
  return `${rangeLabel(noun, { first, end })} ${verb} the ${what} of ${source}${manner}`;
}
