// Turns what the searches proved into the causes of a result.
import { leaves } from '../../formats/json.ts';
import type { Model } from '../../model/model.ts';
import type { ModelPatch } from '../../model/patch/schema.ts';
import { boundaryOf } from '../../trace/boundaries.ts';
import { list, numbered } from '../../wording.ts';
import type { CauseId } from '../cause-ids.ts';
import type { Fault, JudgedStage, Walk } from '../judging/walk.ts';
import { relativeError } from '../labels.ts';
import type { Cause, Divergence } from '../result.ts';
import type { SamplingVerdict } from '../sampling/judge-sampling.ts';
import { isValidSetting, whereToLook, type CauseText } from '../search/hypothesis.ts';
import { confine, mergeModelPatches, patchOf, type Scope } from '../search/scope.ts';
import type { TokenVerdict } from '../tokens/judge-tokens.ts';
import { fixingPatch, type Fixable } from './fix-patch.ts';

/** More sentences than this about one cause say nothing new. */
const MOST_SENTENCES = 3;
/** A patch that leaves more of the error than this is no lead. */
const MOST_LEFT_BY_NEAR_MISS = 0.9;

const PHASE_WORDS: Record<Scope['phase'], string> = {
  both: '',
  prefill: ', in prefill only',
  decode: ', in decode steps only',
};

function outsideLayers(
  cause: CauseText,
  { boundary, error, allowance }: Divergence,
  confirmed: boolean,
): Omit<Cause, 'explanation' | 'patch' | 'fixPatch'> {
  const proof = { before: error, after: confirmed ? 0 : error, allowance };
  return {
    id: cause.id,
    confirmed,
    livesIn: whereToLook(cause, null),
    fix: cause.fix,
    boundary,
    layer: null,
    layers: [],
    phase: 'both',
    proof,
    indistinguishableFrom: [],
  };
}

export function tokenCauses(verdict: TokenVerdict | null, fixable: Fixable | null, confirmed: boolean): Cause[] {
  const divergence = verdict?.divergence;
  if (!divergence) return [];
  return verdict.proven.map(({ cause, explanation, patch }) => ({
    ...outsideLayers(cause, divergence, confirmed),
    explanation,
    patch: { model: { tokenizer: patch } },
    fixPatch: fixable && fixedTokenizer(cause.id, fixable),
  }));
}

function fixedTokenizer(id: CauseId, { patch, referencePath }: Fixable): Cause['fixPatch'] {
  const setting = (tokenizer: Record<string, unknown>): Cause['fixPatch'] => ({ model: { tokenizer } });
  const planted = Object.keys(patch.tokenizer ?? {}).filter((key) => key.startsWith('bos') === id.startsWith('bos'));
  if (planted.length > 0) return setting(Object.fromEntries(planted.map((key) => [key, null])));
  if (id === 'bos-missing') return setting({ bos: 'once' });
  return referencePath === null ? null : setting({ from: referencePath });
}

export function samplingCauses({ causes }: SamplingVerdict, reference: Model | null, fixable: Fixable | null): Cause[] {
  return causes.map(({ cause, divergence, confirmed, explanation, patch }) => ({
    ...outsideLayers(cause, divergence, confirmed),
    explanation,
    patch,
    fixPatch: fixable && patch.model?.eosTokenIds ? { model: { eosTokenIds: reference?.spec.eosTokenIds } } : null,
  }));
}

/** One cause for each kind of fault, however many stages it showed in; then its rivals; last the near misses. */
export async function tensorCauses(
  walk: Pick<Walk, 'faults' | 'nearMisses'>,
  reference: Model,
  fixable: Fixable | null,
  filesExplain: (judged: JudgedStage) => Promise<boolean | null> = async () => null,
  inWords: (error: number) => string = relativeError,
): Promise<Cause[]> {
  const causes: Cause[] = [];
  const groups = Map.groupBy(walk.faults, ({ cause }) => cause.id);
  for (const [id, faults] of groups) {
    const [first] = faults;
    const rivals = first.rivals.filter(({ cause }) => !groups.has(cause.id));
    const tied = [id, ...rivals.map(({ cause }) => cause.id)];
    const alike = rivals.map((rival) => [{ ...rival, layers: first.layers, judged: first.judged, rivals: [] }]);
    const inFiles = await filesExplain(first.judged);
    for (const group of [faults, ...alike]) {
      const cause = await describe(group, reference, fixable, inFiles);
      causes.push({ ...cause, indistinguishableFrom: tied.filter((other) => other !== cause.id) });
    }
  }
  for (const miss of walk.nearMisses) {
    if (causes.some(({ id }) => id === miss.cause.id) || !isValidSetting(miss.hypothesis, miss.value)) continue;
    const cause = await describe([miss], reference, null, await filesExplain(miss.judged));
    const { before, after, allowance } = cause.proof;
    // The worst row can grow while the whole improves.
    if (!(after < MOST_LEFT_BY_NEAR_MISS * before)) continue;
    const doubt = after < allowance ? 'which could be chance' : `against a tolerance of ${inWords(allowance)}`;
    const shortBy = `takes the error from ${inWords(before)} to ${inWords(after)}, ${doubt}`;
    causes.push({
      ...cause,
      confirmed: false,
      explanation: `Not confirmed: this only ${shortBy}. ${cause.explanation}`,
    });
  }
  return causes;
}

async function describe(
  faults: Fault[],
  reference: Model,
  fixable: Fixable | null,
  inFiles: boolean | null,
): Promise<Cause> {
  const [{ cause, judged, verdict, phase, only }] = faults;
  const layerCount = reference.spec.layerCount;
  const patch = mergeModelPatches(faults.map((fault) => patchOf(fault, layerCount)));
  const undo = faults.map((fault): ModelPatch => {
    const undone = fault.hypothesis.undo?.(fault.value);
    return undone ? confine(undone, fault, layerCount) : {};
  });
  const layers = [...new Set(faults.flatMap((fault) => fault.layers))].sort((a, b) => a - b);
  const sentences = explain(faults);
  const isLocal = leaves(patch).some(({ keys }) => keys[0] !== 'precision') && layers.length > 0;
  return {
    id: cause.id,
    confirmed: true,
    livesIn: whereToLook(cause, inFiles),
    fix: cause.fix,
    layers,
    phase,
    explanation: [
      ...sentences.slice(0, MOST_SENTENCES),
      ...(isLocal ? [scopeOf({ layers, phase, only }, layerCount)] : []),
    ].join(' '),
    patch: { model: patch },
    fixPatch: fixable && (await fixingPatch(patch, mergeModelPatches(undo), reference, fixable)),
    boundary: boundaryOf(judged.step),
    layer: judged.layer,
    proof: { before: judged.judgement?.error ?? 0, after: verdict.error, allowance: verdict.allowance },
    indistinguishableFrom: [],
  };
}

/** One sentence for all that the same mistake was found in. */
function explain(faults: Fault[]): string[] {
  const alike = Map.groupBy(faults, ({ hypothesis, value }) => hypothesis.explain(value, ''));
  return [...alike.values()].map((group) => {
    const subjects = new Set(group.flatMap(({ hypothesis }) => hypothesis.subjects ?? []));
    return group[0].hypothesis.explain(group[0].value, list([...subjects]));
  });
}

function scopeOf({ layers, phase, only }: Scope, layerCount: number): string {
  const where = layers.length === layerCount ? 'every layer' : numbered('layer', layers);
  const which = only ? `the ${only === 'keyRope' ? 'keys' : 'queries'} alone, in ` : '';
  return `It fits ${which}${where}${PHASE_WORDS[phase]}.`;
}
