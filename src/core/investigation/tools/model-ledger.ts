import type { DiagnosisResult, StageResult, TokenInfo } from '../../diagnosis/result.ts';
import { relativeError } from '../../diagnosis/labels.ts';
import type { Step } from '../../trace/boundaries.ts';
import type { LedgerRow } from './ledger.ts';
import { shorten } from '../../plain-text.ts';

const TRANSFORMATIONS: Record<Step, string> = {
  embeddings: 'look up, scale, add any learned position',
  input_norm: 'norm',
  q_proj: 'Q projection',
  k_proj: 'K projection',
  q_pre_rope: 'Q projection, bias, any Q norm',
  k_pre_rope: 'K projection, bias, any K norm',
  v: 'V projection, bias',
  q_post_rope: 'RoPE',
  k_post_rope: 'RoPE',
  attention_core: 'scores, mask, softmax, weighted sum',
  attention_output: 'attention, output projection',
  attention_residual: 'add the residual',
  ffn_input: 'add the residual, norm',
  ffn_gate: 'gate projection',
  ffn_up: 'up projection',
  ffn_activation: 'activation',
  ffn_output: 'FFN',
  layer_output: 'add the residual',
  final_norm: 'norm',
  logits: 'output head',
};

/** Within a layer, where a step does not simply follow the one before it. */
const ORIGINS: Partial<Record<Step, string>> = {
  q_proj: 'input_norm',
  k_proj: 'input_norm',
  q_pre_rope: 'input_norm',
  k_pre_rope: 'input_norm',
  v: 'input_norm',
  q_post_rope: 'q_pre_rope',
  k_post_rope: 'k_pre_rope',
  attention_core: 'Q, K and V',
  attention_output: 'Q, K and V',
  ffn_up: 'ffn_input',
};
const CONSUMERS: Partial<Record<Step, string>> = {
  input_norm: 'Q, K and V',
  q_proj: 'q_pre_rope',
  k_proj: 'k_pre_rope',
  q_pre_rope: 'RoPE or attention',
  k_pre_rope: 'RoPE or attention',
  v: 'attention_output',
  q_post_rope: 'attention_output',
  k_post_rope: 'attention_output',
  ffn_gate: 'ffn_activation',
};

function tokenIds(tokens: readonly TokenInfo[]): string {
  return shorten(`[${tokens.length}] ${tokens.map((token) => token.id).join(' ')}`, 400);
}

function shapeOf({ step }: StageResult, { shape, coverage }: DiagnosisResult): string {
  const rows = coverage.promptRows + coverage.decodeRows;
  if (step === 'logits') return `[${rows}, vocabulary]`;
  if (/^ffn_(gate|up|activation)$/.test(step)) return `[${rows}, intermediate]`;
  if (!shape || !/^([qk]_|v$|attention_core$)/.test(step)) return `[${rows}, hidden]`;
  return `[${rows}, ${/^[kv]/.test(step) ? shape.kvHeads : shape.heads} x ${shape.headDim}]`;
}

/** Rounding differs between any two sound runs, so a tensor's value here is its shape and whether it is right. */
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

/** The candidate's values, from the prompt to the logits. */
export function modelLedger(result: DiagnosisResult): LedgerRow[] {
  const { prompt, candidate, generated } = result.tokens;
  const stages = result.stages.filter((stage) => stage.status !== 'not-recorded');
  const rows = [
    ['prompt', 'the request', '', shorten(prompt ?? '', 400), 'tokens'],
    ['tokens', 'prompt', 'tokenize', candidate.length > 0 ? tokenIds(candidate) : '', 'embeddings'],
    ...stages.map((stage, index) => [
      stage.name,
      ORIGINS[stage.step] ?? stages[index - 1]?.step ?? 'tokens',
      TRANSFORMATIONS[stage.step],
      valueOf(stage, result),
      CONSUMERS[stage.step] ?? stages[index + 1]?.step ?? 'sampling',
    ]),
    ['generated', 'logits', 'sample', generated.length > 0 ? tokenIds(generated) : '', 'the output'],
  ];
  return rows
    .map(([name, origin, transformation, value, consumer]) => ({ name, origin, transformation, value, consumer }))
    .filter((row) => row.value !== '');
}
