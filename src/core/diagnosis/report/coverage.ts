import { isBoundary } from '../../trace/boundaries.ts';
import { list, formatSetting } from '../../wording.ts';
import { relativeError } from '../labels.ts';
import type { Observations } from '../observations.ts';
import type { Coverage, StageResult } from '../result.ts';

export function coverageOf(observations: Observations, stages: StageResult[], unsearched: string[]): Coverage {
  const { recordings, steps, tokens, sampling, firstPosition = 0 } = observations;
  const promptRows = tokens.candidate.length;
  const rowCount = promptRows + tokens.generated.length;
  const boundaries = steps.filter(({ step }) => isBoundary(step));
  const judged = new Set(stages.filter(({ error }) => error !== null).map(({ name }) => name));
  const compared = boundaries.filter(({ name }) => judged.has(name)).flatMap(({ name }) => recordings.get(name) ?? []);

  const valuesCompared = compared.reduce(
    (sum, recording) =>
      sum + (recording.kind === 'dense' ? recording.rows.length * recording.width : recording.samples.length),
    0,
  );
  const valuesInModel = boundaries.reduce((sum, { width }) => sum + width * rowCount, 0);
  const valueShare = Math.min(1, valuesInModel > 0 ? valuesCompared / valuesInModel : 0);
  const rows = [...compared.reduce((all, recording) => all.union(new Set(recording.rows)), new Set<number>())].sort(
    (a, b) => a - b,
  );
  const decodeRows = rows.filter((row) => row >= promptRows).length;

  const inherited = stages.filter(({ status }) => status === 'inherited').length;
  const skipped = [
    ...observations.skipped,
    ...(decodeRows === 0 && compared.length > 0
      ? ['Decode steps and the KV cache, since the trace holds only a prefill.']
      : []),
    ...(inherited > 0 ? [`${inherited} recorded stages, whose input was already wrong.`] : []),
    ...(unsearched.length > 0
      ? [`The full search for a cause at ${list(unsearched.slice(0, 3))}, which would take too long.`]
      : []),
    ...sampling.skipped,
  ];
  const sampled = valueShare < 0.995 ? `, ${relativeError(valueShare)} of all values` : '';
  const over = `${formatSetting(rows.length - decodeRows)} prompt and ${formatSetting(decodeRows)} decode rows`;
  return {
    summary: `${compared.length} of ${boundaries.length} boundaries compared, over ${over}${sampled}.`,
    boundariesCompared: compared.length,
    boundariesInModel: boundaries.length,
    valueShare,
    promptRows: rows.length - decodeRows,
    decodeRows,
    ...(rows.length > 0 && {
      positions: { first: firstPosition + rows[0], last: firstPosition + rows[rows.length - 1] },
    }),
    skipped,
    untestedCauses: observations.untestedCauses,
  };
}
