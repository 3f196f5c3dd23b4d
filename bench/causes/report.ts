import { basename } from 'node:path';
import { upperMedian } from '../../src/core/compute/arrays.ts';
import { KINDS } from '../../src/core/diagnosis/causes/kinds/index.ts';
import { VERIFIED_FAULT } from '../../src/core/diagnosis/judging/fault-bound.ts';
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

/** The first three are for traces with every boundary. */
const TARGETS = { located: 0.98, named: 0.95, namedKinds: 0.9, inconclusive: 0.02 };
const TIMES_NOISE = 3;

const confirmedOf = ({ result }: Outcome) => result.causes.filter(({ confirmed }) => confirmed).map(({ id }) => id);
const isLocated = ({ planted, result: { firstDivergence: first } }: Outcome) =>
  first?.boundary === planted.boundary && first?.layer === planted.layer;
const isNamed = (outcome: Outcome) => confirmedOf(outcome)[0] === outcome.planted.cause;
/** Another cause is right where the trace cannot tell it from the planted one, or the fault has made F16 overflow. */
function confirmsWrongly({ planted, result }: Outcome): boolean {
  const overflowed =
    /\bf16$/.test(planted.precision) && result.stages.some(({ totalError }) => totalError === NON_FINITE_ERROR);
  // Where its output was not recorded, a scaled matrix is a scaled branch, and the explanation says so.
  const isScaled = planted.cause === 'unlisted' && planted.note.includes('scaled') && planted.form !== 'trace';
  const right = [planted.cause, ...(overflowed ? ['f16-overflow'] : []), ...(isScaled ? ['branch-scaled'] : [])];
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

/** A fault of this relative size, or one of tokens or sampling, must never be a match. */
const isLarge = ({ planted: { cause, size } }: Outcome) => cause !== null && (size ?? 1) >= VERIFIED_FAULT;
const hasVerdict = (verdict: string) => (outcome: Outcome) => outcome.result.verdict === verdict;
/** Whether the run has whole tensors, and the file of the weights that it ran. */
const isFullyKnown = ({ planted }: Outcome) => planted.form !== 'log' && /^(f32|f16|bf16)$/.test(planted.precision);
const isKind = ({ planted }: Outcome) => KINDS.some(({ id }) => id === planted.cause);
const groupOf = ({ planted: { form, precision } }: Outcome) => (form === 'trace' ? precision : form);

export function report(outcomes: Outcome[]): { text: string; passes: boolean } {
  const clean = outcomes.filter(({ planted }) => planted.cause === null);
  const faulty = outcomes.filter(({ planted }) => planted.cause !== null);
  const counted = faulty.filter(
    ({ planted }) => !planted.size || !(planted.size < TIMES_NOISE * noiseAt(planted, clean)),
  );
  const listed = counted.filter(({ planted }) => planted.cause !== 'unlisted');
  const columns: [string, Outcome[], (outcome: Outcome) => boolean][] = [
    ['False alarms', clean, hasVerdict('diverged')],
    ['Match over a fault of 10%', faulty.filter(isLarge), hasVerdict('match')],
    ['Wrong cause confirmed', faulty, confirmsWrongly],
    ['Inconclusive', outcomes, hasVerdict('inconclusive')],
    ['Located', counted, isLocated],
    ['Named', listed, isNamed],
  ];
  const row = (label: string, belongs: (outcome: Outcome) => boolean) => {
    const cells = columns.map(
      ([, runs, test]) => `${runs.filter(belongs).filter(test).length} of ${runs.filter(belongs).length}`,
    );
    return `| ${[label, ...cells].join(' | ')} |`;
  };
  const table = [
    `| Runs | ${columns.map(([heading]) => heading).join(' | ')} |`,
    `|${' --- |'.repeat(columns.length + 1)}`,
    ...[...new Set(outcomes.map(groupOf))].sort().map((group) => row(group, (outcome) => groupOf(outcome) === group)),
    row("Whole tensors and the weights' file", isFullyKnown),
    row('Kinds of mistake, in traces', (outcome) => isKind(outcome) && outcome.planted.form === 'trace'),
    row('All', () => true),
  ];

  const wrong = columns.slice(0, 3).flatMap(([, runs, test]) => runs.filter(test));
  const missed = [...counted.filter((one) => !isLocated(one)), ...listed.filter((one) => !isNamed(one))];
  const known = outcomes.filter(isFullyKnown);
  const open = known.filter(hasVerdict('inconclusive'));
  const traces = (runs: Outcome[]) => runs.filter(({ planted }) => planted.form === 'trace');
  const namesEnough = (runs: Outcome[], share: number) => runs.filter(isNamed).length >= share * runs.length;
  const passes =
    wrong.length === 0 &&
    open.length <= TARGETS.inconclusive * known.length &&
    traces(counted).filter(isLocated).length >= TARGETS.located * traces(counted).length &&
    namesEnough(
      traces(listed).filter((one) => !isKind(one)),
      TARGETS.named,
    ) &&
    namesEnough(traces(listed).filter(isKind), TARGETS.namedKinds);
  const totals = `${faulty.length} faulty runs, ${counted.length} of them at least ${TIMES_NOISE} times the noise.`;
  const lines = [...new Set([...wrong, ...open, ...missed])].map(describe);
  return { text: [...table, '', totals, '', ...lines].join('\n'), passes };
}

function describe(outcome: Outcome): string {
  const { trace, model, precision, form, cause, note, boundary, layer, size } = outcome.planted;
  const planted = `${cause} (${note}) at ${boundary} ${layer}, size ${size?.toPrecision(2)}`;
  return `- ${basename(trace)}, ${basename(model).slice(0, 8)} ${precision} ${form}: ${planted}. ${outcome.result.summary} [${confirmedOf(outcome)}]`;
}
