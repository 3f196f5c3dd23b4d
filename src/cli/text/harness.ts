import { describeStep, describeValues, runFacts } from '../../core/harness/describe.ts';
import { TIMING_LABELS, TIMING_NAMES } from '../../core/harness/metrics.ts';
import type { HarnessResult, SurfaceReport } from '../../core/harness/result.ts';
import { describeStats } from '../../core/harness/run/tensor-stats.ts';
import { formatNumber, percent } from '../../core/wording.ts';
import { columnLines, paragraphs, warningLines } from './layout.ts';

const MARKS = { passed: 'pass', failed: 'FAIL', skipped: 'skip' };

/** The long lists come first, so that the verdict is what stays on the screen. */
export function harnessText(result: HarnessResult): string {
  const { verdict, classification, summary, checks, causes, warnings, surfaces, benchmark, tracePath } = result;
  const sections = [
    ...(surfaces ? Object.values(surfaces) : [result]).flatMap(runSections),
    timingLines(result),
    columnLines(checks.map(({ status, name, message }) => [MARKS[status], name, message])),
    causes.filter(({ confirmed }) => confirmed).map(({ id, fix }) => `Cause: ${id}. ${fix}`),
    warningLines(warnings),
    [
      `${verdict.toUpperCase()}${classification ? ` (${classification})` : ''}: ${summary}`,
      ...(benchmark?.savedBaseline ? [`Baseline: ${benchmark.savedBaseline}`] : []),
      ...(tracePath ? [`Trace: ${tracePath}`] : []),
      `Report: ${result.reportInfo.path}`,
    ],
  ];
  return paragraphs(...sections);
}

function runSections(report: SurfaceReport): string[][] {
  const { trace, probes, metrics, output } = report;
  const text = { Prompt: metrics && JSON.stringify(metrics.prompt), Output: metrics && JSON.stringify(output) };
  const facts = Object.entries({ ...text, ...runFacts(report) });
  return [
    columnLines(trace.map(({ category, step, name, message }) => [`[${category}]`, describeStep(step), name, message])),
    columnLines(
      probes.map((reading) => {
        const stats = reading.stats ? `; ${describeStats(reading.stats)}` : '';
        return ['[probe]', reading.id, reading.name, `token ${reading.token}`, describeValues(reading) + stats];
      }),
    ),
    columnLines(facts.flatMap(([name, value]) => (value === null ? [] : [[name, value]]))),
  ];
}

function timingLines({ metrics, benchmark, surfaces }: HarnessResult): string[] {
  if (!metrics || surfaces) return [];
  return columnLines(
    TIMING_NAMES.flatMap((name) => {
      const value = metrics[name];
      if (value === null) return [];
      const { label, unit } = TIMING_LABELS[name];
      const runs = benchmark?.timings[name];
      const spread =
        runs && `median; ${formatNumber(runs.min)} to ${formatNumber(runs.max)}, spread ${percent(runs.spread)}`;
      return [[label, `${formatNumber(value)} ${unit}`, spread ?? '']];
    }),
  );
}
