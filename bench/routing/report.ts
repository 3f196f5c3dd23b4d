import type { DiagnosisResult } from '../../src/core/diagnosis/result.ts';

export interface Run {
  trace: string;
  family: string;
  precision: string;
  /** Which boundaries the trace holds. */
  form: string;
  /** How often, without its fault, it chose other experts than F32 does: in a whole run, and from the router's own input. */
  flips: { inAll: number; fromSameInput: number };
  fault: { layer: number; expert: number; kind: string } | null;
}

export interface Outcome {
  run: Run;
  result: DiagnosisResult;
}

type Test = (outcome: Outcome) => boolean;

const LEAST_FOUND = 0.95;

const isCorrect: Test = ({ run }) => run.fault === null;
const isFaulty: Test = ({ run }) => run.fault !== null;
const isScaled: Test = ({ run }) => !!run.fault?.kind.startsWith('scaled');
const alarms: Test = ({ result }) => result.verdict === 'diverged';
const matches: Test = ({ result }) => result.verdict === 'match';
const isFound: Test = ({ run, result }) => result.firstDivergence?.layer === run.fault?.layer && !!run.fault;

/** For each confirmed cause: whether it is the planted one, with its expert and its layer. */
function rightness(outcome: Outcome): boolean[] {
  const { fault } = outcome.run;
  return outcome.result.causes
    .filter(({ confirmed }) => confirmed)
    .map(
      ({ id, explanation, layers }) =>
        isScaled(outcome) &&
        id === 'expert-wrong' &&
        explanation.includes(`of expert ${fault?.expert} is`) &&
        layers.join() === String(fault?.layer),
    );
}

const isNamed: Test = (outcome) => rightness(outcome).includes(true);
const confirmsWrongly: Test = (outcome) => rightness(outcome).includes(false);

const COLUMNS: [heading: string, among: Test, counted: Test][] = [
  ['Correct runs with a flipped tie', isCorrect, ({ run }) => run.flips.inAll > 0],
  ['Flipped by the router alone', isCorrect, ({ run }) => run.flips.fromSameInput > 0],
  ['Alarms', isCorrect, alarms],
  ['Matches', isCorrect, matches],
  ['Faults found at their layer', isFaulty, isFound],
  ['Scaled experts named', isScaled, isNamed],
  ['Wrong cause confirmed', isFaulty, confirmsWrongly],
];

export function report(outcomes: Outcome[]): { text: string; passes: boolean } {
  const groupsBy = (key: 'family' | 'precision' | 'form'): [string, Outcome[]][] =>
    [...Map.groupBy(outcomes, ({ run }) => run[key])].sort(([a], [b]) => a.localeCompare(b));
  const groups = [...groupsBy('family'), ...groupsBy('precision'), ...groupsBy('form'), ['All', outcomes] as const];
  const rows = groups.map(([label, group]) => [
    label,
    ...COLUMNS.map(
      ([, among, counted]) => `${group.filter(among).filter(counted).length} of ${group.filter(among).length}`,
    ),
  ]);
  const headings = ['Runs', ...COLUMNS.map(([heading]) => heading)];
  const table = [headings, headings.map(() => '---'), ...rows].map((cells) => `| ${cells.join(' | ')} |`);

  const misjudged = outcomes.filter((one) => confirmsWrongly(one) || !(isCorrect(one) ? matches(one) : isFound(one)));
  const notes = misjudged.map(({ run, result }) => `${JSON.stringify(run)}\n  ${result.summary}`);
  const faulty = outcomes.filter(isFaulty);
  const passes =
    !outcomes.filter(isCorrect).some(alarms) &&
    !outcomes.some(confirmsWrongly) &&
    faulty.filter(isFound).length >= LEAST_FOUND * faulty.length;
  return { text: [...notes, '', ...table].join('\n'), passes };
}
