// One word on each tensor of a dump. The diagnosis and the name map editor both take theirs from here.
import { FaultlineError } from '../../errors.ts';
import type { PlainArray } from '../../formats/plain-array.ts';
import { formatShape } from '../../formats/shape.ts';
import type { Model } from '../../model/model.ts';
import { startingAt } from '../../model/starting-at.ts';
import { allStages } from '../../reference/stages.ts';
import type { Task } from '../../task.ts';
import { inferTokens } from './infer-tokens.ts';
import { guessTokenCount, layoutOf } from './layout.ts';
import type { NameMap, Placement } from './name-map.ts';
import { guessFromNames, hiddenStateSteps } from './name-rules.ts';
import { SAVE_THE_LOGITS } from './place/by-place.ts';
import { isTooLongToKeep } from './place/guided-run.ts';
import { placeTensors, type Guess } from './place/place-tensors.ts';
import { canRun } from './place/read-tensors.ts';
import { sentenceVectors } from './pooled.ts';
import { repeatFinder } from './repeats.ts';
import { statedPlacements, type DumpSequence } from './sequences.ts';

export interface ProposalOptions {
  /** With a model and the tokens, tensors are known by their values and their neighbours, not only by their names. */
  model?: Model;
  /** The text that was run, for a dump without token IDs. */
  prompt?: string;
  /** Wins over our own guesses, for the tensors that it names. */
  nameMap?: NameMap;
  /** Whether, with no model, it is compared with a dump of the same names and shapes. A convention then serves both. */
  hasTwin?: boolean;
  /** Whether no values will be compared, so that Transformers' order of hidden states needs no proof. */
  trustsConventions?: boolean;
}

export interface ProposedTensor extends Guess {
  name: string;
  dtype: string;
  shape: number[];
}

export interface NameMapProposal {
  /** The placed tensors. An unsure one is absent, since null would be the user's word that it does not matter. */
  map: NameMap;
  tensors: ProposedTensor[];
}

export async function propose(sequence: DumpSequence, options: ProposalOptions, task: Task): Promise<NameMapProposal> {
  const { model, prompt, nameMap } = options;
  const { arrays, inputs, withheld = [] } = sequence;
  if (model && !sequence.tokens) requireOneSequence(sequence, model);
  const guesses = new Map<string, Guess>();
  for (const [name, reason] of inputs.descriptions) {
    guesses.set(name, sure(name === inputs.tokens?.array.name ? { step: 'tokens' } : null, reason));
  }
  for (const [name, placement] of statedPlacements(arrays, nameMap)) {
    guesses.set(name, sure(placement, 'The name map says so.'));
  }
  const undecided = (): PlainArray[] => arrays.filter(({ name }) => !guesses.has(name));
  const tokens = sequence.tokens ?? (model ? await inferTokens(sequence, model, prompt) : null);
  const tokenCount = tokens?.length ?? guessTokenCount(arrays);
  const isWithheld = ({ name }: PlainArray): boolean => withheld.includes(name);
  for (const array of undecided().filter((each) => !isWithheld(each) && !layoutOf(each, tokenCount))) {
    guesses.set(array.name, unsure(`It does not hold a row of floats for each of ${tokenCount} tokens.`));
  }

  const names = undecided().map(({ name }) => name);
  const named = new Map([...guessFromNames(names, model?.spec)].filter(([, step]) => step !== 'tokens'));
  placeByName(guesses, new Map([...named].filter(([name, step]) => name === step)));
  if (model && tokenCount > 1) placeByName(guesses, await sentenceVectors(undecided(), tokenCount, model));
  const isRunnable = model && tokens && canRun(model, tokens);
  if (isRunnable) {
    // A tensor of the last rows would take each of many runs through all of a long prompt, so there its name must do.
    const isLate = (array: PlainArray): boolean =>
      isTooLongToKeep(model, tokenCount) && (layoutOf(array, tokenCount)?.rowCount ?? tokenCount) < tokenCount;
    const late = new Set(arrays.filter(isLate).map(({ name }) => name));
    placeByName(guesses, new Map([...named].filter(([name]) => late.has(name))));
    const stated = placedIn(guesses);
    const takesPart = ({ name }: PlainArray): boolean => !guesses.has(name) || (stated.has(name) && !late.has(name));
    const placing = {
      arrays: arrays.filter((array) => !isWithheld(array) && takesPart(array)),
      keepsOrder: sequence.keepsOrder ?? false,
      model: startingAt(model, sequence.firstPositions[0]),
      tokens,
      stated,
      named,
    };
    for (const [name, guess] of undecided().length > 0 ? await placeTensors(placing, task) : []) {
      if (!guesses.has(name)) guesses.set(name, guess);
    }
  }
  // What is left has a step that another tensor holds, or one that this model lacks, which the diagnosis will say.
  const known = new Set(isRunnable ? allStages(model).map(({ name }) => name) : []);
  placeByName(guesses, new Map([...named].filter(([name, step]) => !known.has(step) || withheld.includes(name))));
  if (!model) placeHiddenStates(guesses, arrays, !!(options.hasTwin || options.trustsConventions));
  await markRepeats(guesses, arrays, named, tokenCount, model);

  const unknown = unsure('Neither its name nor its values are those of a step that is still free.');
  const tensors = arrays.map(({ name, dtype, shape }) => ({ name, dtype, shape, ...(guesses.get(name) ?? unknown) }));
  const map = Object.fromEntries([...placedIn(guesses)].map(([name, placement]) => [name, shortForm(placement)]));
  return { map, tensors };
}

/** Without token IDs or a mask to show it, a batch would be read as the heads of one sequence. */
function requireOneSequence({ name: file, arrays }: DumpSequence, { spec }: Model): void {
  const widths = [spec.hiddenSize, spec.vocabSize].filter(
    (width) => !spec.stages.some(({ headDim }) => headDim === width),
  );
  const batched = arrays.find(
    ({ shape }) => shape.length === 3 && shape[0] > 1 && shape[1] > 1 && widths.includes(shape[2]),
  );
  if (!batched) return;
  const problem = `${batched.name} in ${file} is ${formatShape(batched.shape)}, which holds several sequences or layers`;
  throw new FaultlineError('no-tokens', `${problem}. Save the token IDs beside it, as input_ids.`);
}

function sure(placement: Placement | null, reason: string): Guess {
  return { placement, isSure: true, reason };
}

function unsure(reason: string): Guess {
  return { placement: null, isSure: false, reason };
}

function shortForm(placement: Placement): string | Placement {
  return Object.keys(placement).length === 1 ? placement.step : placement;
}

function placedIn(guesses: Map<string, Guess>): Map<string, Placement> {
  return new Map(
    [...guesses].flatMap(([name, { placement, isSure }]) => (placement && isSure ? [[name, placement]] : [])),
  );
}

/** Each step keeps the first tensor that is named for it. */
function placeByName(guesses: Map<string, Guess>, named: Map<string, string>): void {
  const taken = new Set([...placedIn(guesses).values()].map(({ step }) => step));
  for (const [name, step] of named) {
    if (guesses.has(name) || taken.has(step)) continue;
    guesses.set(name, sure({ step }, 'Its name says so.'));
    taken.add(step);
  }
}

/** In the order of Transformers' `output_hidden_states`. Without a model to check it, that is seldom enough. */
function placeHiddenStates(guesses: Map<string, Guess>, arrays: PlainArray[], isEnough: boolean): void {
  const steps = hiddenStateSteps(arrays.map(({ name }) => name));
  const taken = new Set([...placedIn(guesses).values()].map(({ step }) => step));
  const open = [...steps].filter(([name]) => !guesses.has(name));
  const isSure = isEnough && !open.some(([, step]) => taken.has(step));
  for (const [name, step] of open) {
    guesses.set(name, { placement: { step }, isSure, reason: 'Transformers saves its hidden states in this order.' });
  }
}

/** A tensor that repeats a placed one has nothing to add, unless it may be a norm or a rotation that was skipped. */
async function markRepeats(
  guesses: Map<string, Guess>,
  arrays: PlainArray[],
  named: Map<string, string>,
  tokenCount: number,
  model: Model | undefined,
): Promise<void> {
  const placed = placedIn(guesses);
  const steps = new Set([...placed.values()].map(({ step }) => step));
  const stages = model ? allStages(model) : [];
  const unseen = stages.slice(stages.findLastIndex(({ name }) => steps.has(name)) + 1);
  const holders = arrays.filter(({ name }) => placed.has(name));
  const findRepeated = repeatFinder(holders, tokenCount);
  for (const array of arrays.filter(({ name }) => !guesses.get(name)?.isSure)) {
    const holder = await findRepeated(array);
    const step = holder && placed.get(holder.name)?.step;
    if (!holder || !step) continue;
    const skippable = unseen.find(({ operation, inputs }) => /norm|rope/.test(operation) && inputs.includes(step));
    const next = named.has(array.name) ? undefined : skippable;
    const guess: Guess = next?.step
      ? {
          placement: { step: next.name },
          isSure: false,
          reason: `It equals ${holder.name}: it is a copy, or that step was skipped.`,
          ...(next.step === 'final_norm' && { next: SAVE_THE_LOGITS }),
        }
      : sure(null, `It repeats ${holder.name}.`);
    guesses.set(array.name, guess);
  }
}
