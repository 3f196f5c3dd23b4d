import { relativeError } from '../diagnosis/labels.ts';
import type { DiagnosisResult, StageResult, TokenInfo } from '../diagnosis/result.ts';
import { shorten } from '../plain-text.ts';
import { labelOf } from '../trace/boundaries.ts';
import { list } from '../wording.ts';
import type { LedgerRow } from './ledger.ts';

function tokenIds(tokens: readonly TokenInfo[]): string {
  return shorten(`[${tokens.length}] ${tokens.map((token) => token.id).join(' ')}`, 400);
}

function shapeOf({ width, headDim }: StageResult, { coverage }: DiagnosisResult): string {
  const row = width && headDim ? `${width / headDim} x ${headDim}` : (width ?? 'width');
  return `[${coverage.promptRows + coverage.decodeRows}, ${row}]`;
}

/** Rounding differs between any two correct runs, so a tensor's value here is its shape and whether it is right. */
function valueOf(stage: StageResult, result: DiagnosisResult): string {
  const state = {
    match: 'right',
    diverged: `off by ${relativeError(stage.error)}, from token ${stage.token}`,
    unverified: 'not verified',
    'faulty-probe': 'recorded wrongly',
    inherited: 'inherits a wrong input',
    'not-recorded': 'not recorded',
  }[stage.status];
  return `${shapeOf(stage, result)}, ${state}`;
}

export function isWrongStage({ value }: LedgerRow): boolean {
  return value.includes(', off by ');
}

function namesOf(stages: StageResult[]): string | undefined {
  return stages.length > 0 ? list([...new Set(stages.map(({ step }) => step))]) : undefined;
}

/** The candidate's values, from the prompt to the logits. */
export function modelLedger(result: DiagnosisResult): LedgerRow[] {
  const { prompt, candidate, generated } = result.tokens;
  const stages = result.stages.filter((stage) => stage.status !== 'not-recorded');
  const rows = [
    ['prompt', 'the request', '', shorten(prompt ?? '', 400), 'tokens'],
    ['tokens', 'prompt', 'tokenize', candidate.length > 0 ? tokenIds(candidate) : '', 'embeddings'],
    ...stages.map((stage, index) => [
      stage.name,
      namesOf(result.stages.filter(({ name }) => stage.inputs?.includes(name))) ?? stages[index - 1]?.step ?? 'tokens',
      labelOf(stage.step),
      valueOf(stage, result),
      namesOf(result.stages.filter(({ inputs }) => inputs?.includes(stage.name))) ??
        stages[index + 1]?.step ??
        'sampling',
    ]),
    ['generated', 'logits', 'sample', generated.length > 0 ? tokenIds(generated) : '', 'the output'],
  ];
  return rows
    .map(([name, origin, transformation, value, consumer]) => ({ name, origin, transformation, value, consumer }))
    .filter((row) => row.value !== '');
}
