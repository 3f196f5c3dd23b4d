import type { Verdict } from '../../src/core/diagnosis/result.ts';
import { median } from '../peers/row.ts';

export interface Outcome {
  file: string;
  /** Whether Faultline was given that file. */
  hasFile: boolean;
  evidence: 'log-probabilities' | 'text';
  /** Null for a correct run. */
  fault: { name: string; causes: string[]; value?: number; size: number } | null;
  verdict: Verdict;
  /** The first confirmed one. */
  cause: string | null;
  /** The values that were said to fit. */
  range: [number, number] | null;
  error: number;
  noise: number;
  cpuSeconds: number;
}

export function report(outcomes: Outcome[]): string {
  const noiseOf = (file: string) =>
    median(
      outcomes
        .filter((one) => one.file === file && one.hasFile && !one.fault && one.evidence !== 'text')
        .map(({ error }) => error),
    );
  // The distance between two servers also holds the rounding of each.
  const isLarge = ({ fault, file }: Outcome) => fault!.size ** 2 - noiseOf(file) ** 2 >= (2 * noiseOf(file)) ** 2;
  const share = (some: Outcome[], test: (one: Outcome) => boolean) => `${some.filter(test).length} of ${some.length}`;
  const isRed = ({ verdict }: Outcome) => verdict === 'diverged';
  const isNamed = ({ fault, cause }: Outcome) => fault?.causes.includes(cause ?? '') ?? false;
  const holdsValue = ({ fault, range }: Outcome) => range![0] <= fault!.value! && fault!.value! <= range![1];
  const rows = [...Map.groupBy(outcomes, ({ evidence }) => evidence)].map(([evidence, own]) => {
    const [correct, faulty] = [own.filter(({ fault }) => !fault), own.filter(({ fault }) => fault)];
    const large = faulty.filter(isLarge);
    return [
      evidence,
      share(correct, isRed),
      share(correct, ({ verdict }) => verdict === 'match'),
      share(large, isRed),
      share(
        large.filter(({ fault }) => fault!.causes.length > 0),
        isNamed,
      ),
      share(
        faulty.filter((one) => !isLarge(one)),
        isRed,
      ),
      share(own, (one) => one.cause !== null && !isNamed(one)),
      share(
        own.filter((one) => isNamed(one) && one.range),
        holdsValue,
      ),
    ];
  });
  const heading = [
    'Evidence',
    'Correct: red',
    'Correct: match',
    'Twice the noise: red',
    'Of known kinds: named',
    'Smaller: red',
    'Wrong cause',
    'True value in the range',
  ];
  return [heading, heading.map(() => '---'), ...rows].map((row) => `| ${row.join(' | ')} |`).join('\n');
}
