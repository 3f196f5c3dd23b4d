import { basename } from 'node:path';
import { upperMedian } from '../../src/core/diagnosis/arrays.ts';
import { relativeError } from '../../src/core/diagnosis/labels.ts';
import { NON_FINITE_ERROR, type DiagnosisResult } from '../../src/core/diagnosis/result.ts';

export interface PlantedCase {
  trace: string;
  model: string;
  /** The file that the runtime loaded, where it is not the model itself. */
  loaded?: string;
  precision: string;
  /** A trace with every boundary, a dump under other names, a padded batch's hidden states, or llama.cpp's samples. */
  form: 'trace' | 'renamed' | 'padded' | 'log';
  /** Null for a clean run; `unlisted` for a fault that no cause describes. */
  cause: string | null;
  boundary?: string;
  layer?: number | null;
  /** The relative error that the fault adds at that boundary, in F32. Null where it is not a matter of size. */
  size?: number | null;
  note: string;
}

export interface Outcome {
  planted: PlantedCase;
  result: DiagnosisResult;
}

const TARGETS = { located: 0.98, named: 0.95 };
const TIMES_NOISE = 3;

const confirmedOf = ({ result }: Outcome) => result.causes.filter(({ confirmed }) => confirmed).map(({ id }) => id);
const isLocated = ({ planted, result: { firstDivergence: first } }: Outcome) =>
  first?.boundary === planted.boundary && first?.layer === planted.layer;
const isNamed = (outcome: Outcome) => confirmedOf(outcome)[0] === outcome.planted.cause;
/** Another cause is right where the trace cannot tell it from the planted one, or the fault has made F16 overflow. */
function confirmsWrongly({ planted, result }: Outcome): boolean {
  const overflowed =
    planted.precision === 'f16' && result.stages.some(({ totalError }) => totalError === NON_FINITE_ERROR);
  const right = [planted.cause, ...(overflowed ? ['f16-overflow'] : [])];
  return result.causes.some(
    ({ id, confirmed, indistinguishableFrom }) =>
      confirmed && ![id, ...indistinguishableFrom].some((one) => right.includes(one)),
  );
}

/** A precision's noise: the median error that clean runs of the same model add at the same boundary. */
function noiseAt({ model, precision, boundary }: PlantedCase, clean: Outcome[]): number {
  const alike = clean.filter(({ planted }) => planted.precision === precision);
  const own = alike.filter(({ planted }) => planted.model === model);
  const stages = (own.length > 0 ? own : alike).flatMap(({ result }) => result.stages);
  return upperMedian(stages.flatMap((stage) => (stage.boundary === boundary ? (stage.error ?? []) : [])));
}

export function report(outcomes: Outcome[]): { text: string; passes: boolean } {
  const clean = outcomes.filter(({ planted }) => planted.cause === null);
  const faulty = outcomes.filter(({ planted }) => planted.cause !== null);
  const counted = faulty.filter(
    ({ planted }) => !planted.size || !(planted.size < TIMES_NOISE * noiseAt(planted, clean)),
  );
  const listed = counted.filter(({ planted }) => planted.cause !== 'unlisted');
  const alarms = clean.filter(({ result }) => result.verdict !== 'match');

  const row = (label: string, belongs: (outcome: Outcome) => boolean) => {
    const share = (group: Outcome[], test: (outcome: Outcome) => boolean) =>
      `${group.filter(belongs).filter(test).length} of ${group.filter(belongs).length}`;
    const sizes = faulty
      .filter(belongs)
      .filter(isLocated)
      .flatMap(({ planted }) => planted.size ?? []);
    const stages = clean
      .filter(belongs)
      .flatMap(({ result }) => result.stages.filter(({ boundary }) => boundary === 'ffn_output'));
    const floor =
      label === 'all'
        ? ['', '', '']
        : [
            upperMedian(stages.map(({ error }) => error ?? 0)),
            upperMedian(stages.map(({ allowance }) => allowance ?? 0)),
            Math.min(...sizes),
          ].map(relativeError);
    const cells = [
      share(clean, (one) => alarms.includes(one)),
      share(counted, isLocated),
      share(listed, isNamed),
      share(faulty, confirmsWrongly),
      ...floor,
    ];
    return `| ${[label, ...cells].join(' | ')} |`;
  };
  const precisions = [...new Set(outcomes.map(({ planted }) => planted.precision))].sort();
  const table = [
    '| Precision | Clean runs that alarm | Located | Named | Wrong cause confirmed | Noise at ffn_output | Allowance there | Smallest fault located |',
    `|${' --- |'.repeat(8)}`,
    ...precisions.map((precision) => row(precision, ({ planted }) => planted.precision === precision)),
    row('all', () => true),
  ];

  const misses = outcomes.filter(
    (one) =>
      alarms.includes(one) ||
      confirmsWrongly(one) ||
      (counted.includes(one) && !isLocated(one)) ||
      (listed.includes(one) && !isNamed(one)),
  );
  const lines = misses.map((outcome) => {
    const { trace, model, precision, cause, note, boundary, layer, size } = outcome.planted;
    const planted = `${cause} (${note}) at ${boundary} ${layer}, size ${size?.toPrecision(2)}, noise ${noiseAt(outcome.planted, clean).toPrecision(2)}`;
    return `- ${basename(trace)}, ${basename(model).slice(0, 8)} ${precision}: ${planted}. ${outcome.result.summary} [${confirmedOf(outcome)}]`;
  });
  const closest = Math.max(
    ...clean.flatMap(({ result }) =>
      result.stages.map(({ error, allowance }) => (error && allowance ? error / allowance : 0)),
    ),
  );
  const passes =
    alarms.length === 0 &&
    !faulty.some(confirmsWrongly) &&
    counted.filter(isLocated).length >= TARGETS.located * counted.length &&
    listed.filter(isNamed).length >= TARGETS.named * listed.length;
  const totals =
    `${faulty.length} faulty runs, ${counted.length} of them at least ${TIMES_NOISE} times the noise. ` +
    `The closest that a clean stage came to its allowance: ${relativeError(closest)}.`;
  return { text: [...table, '', totals, '', ...lines].join('\n'), passes };
}
