// Where a value can go wrong between operations, and in which tokens it has.
import { sameItems } from '../../../compute/arrays.ts';
import { isOverVocabulary } from '../../../model/graph/head.ts';
import type { IndexRange, StageEdits, ValueEdit } from '../../../model/patch/stage-schema.ts';
import { isInRange } from '../../../reference/faults/values.ts';
import type { Stage } from '../../../reference/stages.ts';
import { isSuspected, nameIn, readersOf, stageNamed, type GaugedSite } from './forms.ts';
import { operationLabel, valueLabel } from './words.ts';

/** A stage's output, or one of its inputs as it alone reads it. */
export interface ValuePlace {
  value: Stage;
  readers: Stage[];
  label: string;
  isOutput: boolean;
  /** Whether it is the very tensor that was recorded. */
  isRecorded: boolean;
  edit(edit: ValueEdit): StageEdits;
}

export function readPlace(site: GaugedSite, reader: Stage, values: Stage[], label?: string): ValuePlace {
  return {
    value: values[0],
    readers: [reader],
    label: label ?? `${valueLabel(site, values[0])}, as read by ${operationLabel(site, reader)}`,
    isOutput: false,
    isRecorded: false,
    edit: (edit) => ({
      [nameIn(site, reader)]: { reads: Object.fromEntries(values.map((value) => [nameIn(site, value), edit])) },
    }),
  };
}

export function outputPlace(site: GaugedSite, stage: Stage): ValuePlace {
  return {
    value: stage,
    readers: readersOf(site, stage),
    label: valueLabel(site, stage),
    isOutput: true,
    isRecorded: stage.name === site.stage.name,
    edit: (writes) => ({ [nameIn(site, stage)]: { writes } }),
  };
}

/** The keys and values together, then each alone. */
export function cachePlaces(site: GaugedSite, attention: Stage): ValuePlace[] {
  const [keys, values] = attention.inputs.slice(1).map((name) => stageNamed(site, name));
  return [
    readPlace(site, attention, [keys, values], 'the KV cache'),
    readPlace(site, attention, [keys], 'the K cache'),
    readPlace(site, attention, [values], 'the V cache'),
  ];
}

/** Each place once, the nearest to the recording first. */
export function placesOf(site: GaugedSite): ValuePlace[] {
  return site.suspects.toReversed().flatMap((stage) => {
    const isCopied = readersOf(site, stage).some((reader) => reader.operation === 'copy' && isSuspected(site, reader));
    const hasOutput = !isCopied && !isOverVocabulary(stage.name) && stage.operation !== 'router';
    const inputs = stage.name === 'logits' ? [] : stage.inputs.map((name) => stageNamed(site, name));
    const apart = inputs.filter((input) => !isSuspected(site, input) || readersOf(site, input).length > 1);
    const reads = stage.operation === 'copy' ? [] : apart.map((input) => readPlace(site, stage, [input]));
    const isAttention = stage.operation === 'attention';
    return [
      ...(hasOutput ? [outputPlace(site, stage)] : []),
      ...(isAttention ? cachePlaces(site, stage) : []),
      ...reads.filter(({ value }) => !isAttention || value.name === stage.inputs[0]),
    ];
  });
}

const PERIODS = [2, 3, 4, 8, 16, 32, 64, 128];

/** The wrong tokens as a range. Null where they are all, or those of one phase, which the search tries by itself. */
export function wrongRange({ gauge, sequence }: GaugedSite): IndexRange | null {
  const { recording, verdict } = gauge.trial;
  const wrong = verdict.wrongTokens;
  if (wrong.length === 0) return null;
  const [first, end] = [wrong[0], wrong[wrong.length - 1] + 1];
  const { promptTokens } = sequence;
  const isOpen = end > (recording.rows.at(-1) as number);
  const recurring = PERIODS.filter((every) => end - first > every).map((every) => {
    const places = wrong.map((token) => token % every);
    return { first: Math.min(...places), end: Math.max(...places) + 1, every };
  });
  const isExact = (range: IndexRange): boolean =>
    sameItems(
      wrong,
      recording.rows.filter((token) => isInRange(token, range)),
    );
  const periodic = wrong.length < recording.rows.length - 1 && recurring.find(isExact);
  if (periodic) return periodic;
  const isFromStart = first <= recording.rows[0];
  if (isOpen ? isFromStart || first === promptTokens : isFromStart && end === promptTokens) return null;
  return isOpen ? { first } : { first, end };
}
