import type { PlainArray } from '../../../formats/plain-array.ts';
import type { Model } from '../../../model/model.ts';
import type { ModelSpec } from '../../../model/spec.ts';
import type { Task } from '../../../task.ts';
import { percent } from '../../../wording.ts';
import { parseStepName, stepName } from '../../boundaries.ts';
import { readTokens } from '../../trace-file.ts';
import { findTokenArray, inferTokens } from './find-tokens.ts';
import { guessTokenCount, layoutOf } from './layout.ts';
import { matchValues, type Resemblance } from './match-values.ts';
import type { NameMap, Placement } from './name-map.ts';
import { guessFromNames } from './name-rules.ts';
import type { Dump } from './open-dump.ts';

export interface ProposalOptions {
  /** With a model and the tokens, tensors are also known by their values. */
  model?: Model;
  /** The text that was run, for a dump without token IDs. */
  prompt?: string;
}

export interface ProposedTensor {
  name: string;
  dtype: string;
  shape: number[];
  /** The best guess, if there is one. */
  placement: Placement | null;
  /** Only a sure guess is used without the user's word. */
  isSure: boolean;
  reason: string;
}

export interface NameMapProposal {
  /** The sure guesses, and null for every other tensor: a name map to edit. */
  map: NameMap;
  tensors: ProposedTensor[];
}

type Guess = Pick<ProposedTensor, 'placement' | 'isSure' | 'reason'>;

/** Values name a step only if they are this close to it, as BF16 rounding leaves them, and far from all others. */
const SURE_ERROR = 0.03;
const SURE_MARGIN = 3;
/** Unrelated tensors are 1 or more apart. */
const PLAUSIBLE_ERROR = 0.8;

/** `stated` holds the tensors that the user has placed or left out. */
export async function propose(
  dump: Dump,
  stated: ReadonlyMap<string, Placement | null>,
  { model, prompt }: ProposalOptions,
  task: Task,
): Promise<NameMapProposal> {
  const guesses = new Map<string, Guess>(
    [...stated].map(([name, placement]) => [name, { placement, isSure: true, reason: 'The name map says so.' }]),
  );
  const open = dump.arrays.filter(({ name }) => !stated.has(name));
  const byName = guessFromNames(
    open.map(({ name }) => name),
    model?.spec,
  );

  const statedTokens = dump.arrays.find(({ name }) => stated.get(name)?.step === 'tokens');
  const tokenArray = statedTokens ?? (await findTokenArray(open, byName));
  if (tokenArray && !statedTokens) guesses.set(tokenArray.name, sure('tokens', 'It holds token IDs.'));
  const tokens = tokenArray
    ? await readTokens(tokenArray, dump.name)
    : model && (await inferTokens(dump, model, prompt));
  const tokenCount = tokens?.length ?? guessTokenCount(dump.arrays);

  const foreign = open.filter(({ name }) => byName.get(name) !== name);
  const canRun =
    model &&
    tokens &&
    tokens.length <= model.spec.maxPositions &&
    tokens.every((token) => token < model.spec.vocabSize);
  const matches = canRun ? await matchValues(foreign, tokens, model, task) : new Map<string, Resemblance[]>();
  const byValues = placeByValues(matches);
  const logits = model && findLogits(open, tokenCount, matches, model.spec);

  for (const array of open.filter(({ name }) => !guesses.has(name))) {
    const { name } = array;
    const fallback = array === logits ? sure('logits', 'It is as wide as the vocabulary.') : nearest(matches.get(name));
    const misfit = {
      placement: null,
      isSure: false,
      reason: `It does not hold a row of numbers for each of ${tokenCount} tokens.`,
    };
    guesses.set(
      name,
      layoutOf(array, tokenCount) ? (combine(byName.get(name), byValues.get(name)) ?? fallback) : misfit,
    );
  }
  dropRepeats(guesses, stated, byName);

  const tensors = dump.arrays.map(({ name, dtype, shape }) => ({
    name,
    dtype,
    shape,
    ...(guesses.get(name) as Guess),
  }));
  const map = Object.fromEntries(
    tensors.map(({ name, placement, isSure }) => [name, isSure && placement ? shortForm(placement) : null]),
  );
  return { map, tensors };
}

function sure(step: string, reason: string): Guess {
  return { placement: { step }, isSure: true, reason };
}

function shortForm(placement: Placement): string | Placement {
  return Object.keys(placement).length === 1 ? placement.step : placement;
}

/** The only array as wide as the vocabulary. Where other steps are that wide too, its values must lean that way. */
function findLogits(
  arrays: PlainArray[],
  tokenCount: number,
  matches: Map<string, Resemblance[]>,
  spec: ModelSpec,
): PlainArray | undefined {
  const otherWidths = [
    spec.hiddenSize,
    spec.intermediateSize,
    spec.numHeads * spec.headDim,
    spec.numKvHeads * spec.headDim,
  ];
  const candidates = arrays.filter((array) => {
    if (layoutOf(array, tokenCount)?.width !== spec.vocabSize || /prob|softmax/i.test(array.name)) return false;
    return !otherWidths.includes(spec.vocabSize) || nearest(matches.get(array.name)).placement?.step === 'logits';
  });
  return candidates.length === 1 ? candidates[0] : undefined;
}

/** A name says which step. Values may correct its layer, for a runtime that counts from one, and give its order. */
function combine(named: string | undefined, valued: Guess | undefined): Guess | undefined {
  if (named === undefined || named === 'tokens') return valued;
  const kind = (step: string): string => step.replace(/^layers\.\d+\./, '').replace('_proj', '_pre_rope');
  // Q in the other order may be the very fault, so only the user can say that it is a convention.
  const agrees = valued?.placement && !valued.placement.pairing && kind(valued.placement.step) === kind(named);
  return agrees ? valued : sure(named, 'Its name says so.');
}

function nearest([best]: Resemblance[] = []): Guess {
  if (!best || best.error > PLAUSIBLE_ERROR) {
    return { placement: null, isSure: false, reason: 'Neither its name nor its values are those of a known step.' };
  }
  const reason = `Its values are ${percent(best.error)} from that step's: it may be that step gone wrong, or another tensor.`;
  return { placement: best.placement, isSure: false, reason };
}

/** A fault spoils later values, so a tensor that matches also places those whose names differ only in a number. */
function placeByValues(matches: Map<string, Resemblance[]>): Map<string, Guess> {
  const guesses = new Map<string, Guess>();
  for (const [name, [best, rival]] of matches) {
    if (best && best.error < SURE_ERROR && (!rival || rival.error > SURE_MARGIN * best.error)) {
      guesses.set(name, { placement: best.placement, isSure: true, reason: "Its values are that step's." });
    }
  }
  const matched = Map.groupBy([...guesses.keys()], withoutNumber);
  for (const [name, resemblances] of matches) {
    if (guesses.has(name)) continue;
    const sibling = matched.get(withoutNumber(name))?.findLast((other) => numberIn(other) < numberIn(name));
    if (sibling === undefined) continue;
    const placement = shifted(guesses.get(sibling)?.placement, numberIn(name) - numberIn(sibling));
    const own = resemblances.find(
      (other) => other.placement.step === placement?.step && other.placement.pairing === placement.pairing,
    );
    // The last of Transformers' hidden_states is not a layer's output like the others, and is nearer to another step.
    if (placement && own && (own.error <= 2 * resemblances[0].error || resemblances[0].error > PLAUSIBLE_ERROR)) {
      guesses.set(name, {
        placement,
        isSure: true,
        reason: `It is numbered like ${sibling}, whose values show its step.`,
      });
    }
  }
  return guesses;
}

function withoutNumber(name: string): string {
  return name.replace(/\d+/, '#');
}

function numberIn(name: string): number {
  return Number(/\d+/.exec(name)?.[0]);
}

/** The same step, some layers later. The embeddings count as the output of a layer before the first. */
function shifted(placement: Placement | null | undefined, layers: number): Placement | null {
  const parsed =
    placement?.step === 'embeddings'
      ? { step: 'layer_output' as const, layer: -1 }
      : parseStepName(placement?.step ?? '');
  return parsed && parsed.layer !== null ? { ...placement, step: stepName(parsed.step, parsed.layer + layers) } : null;
}

/** Each step keeps one tensor: the user's choice, else one that is named for it, else the first. */
function dropRepeats(
  guesses: Map<string, Guess>,
  stated: ReadonlyMap<string, unknown>,
  byName: Map<string, string>,
): void {
  const rank = ([name, { placement, isSure }]: [string, Guess]): number => {
    if (stated.has(name)) return 0;
    if (!isSure) return 4;
    if (name === placement?.step) return 1;
    return byName.get(name) === placement?.step ? 2 : 3;
  };
  const holders = new Map<string, string>();
  for (const [name, { placement, isSure }] of [...guesses].sort((a, b) => rank(a) - rank(b))) {
    const holder = placement && holders.get(placement.step);
    if (holder && !stated.has(name)) {
      guesses.set(name, { placement: null, isSure, reason: `It is like ${placement.step}, which ${holder} holds.` });
    } else if (placement && isSure) holders.set(placement.step, name);
  }
}
