// Parts of a diagnosis in words. The terminal, the window and reports all take them from here.
import { labelOf } from '../../trace/boundaries.ts';
import { formatNumber, formatSetting, percent } from '../../wording.ts';
import { place, relativeError } from '../labels.ts';
import {
  NON_FINITE_ERROR,
  type Cause,
  type DiagnosisResult,
  type Divergence,
  type Headroom,
  type Quality,
  type Side,
  type StageResult,
  type StageStatus,
} from '../result.ts';
import { nats } from '../server/report/labels.ts';

export const VERDICT_WORDS = { match: 'Match', diverged: 'Diverged', inconclusive: 'Inconclusive' };

export const STATUS_WORDS: Record<StageStatus, string> = {
  match: 'right',
  unverified: 'unverified: a fault could hide in it',
  diverged: 'diverged',
  'faulty-probe': 'bad capture',
  inherited: 'inherits an error',
  'not-recorded': 'not recorded',
};

type DivergencePlace = Pick<Divergence, 'boundary' | 'layer' | 'step' | 'atOrBefore'>;

/** "model.gguf (faultline cpu, f32, Q4_K_M weights)". */
export function describeSide({ name, runtime, backend, precision, weights, productsOn }: Side): string {
  const products = productsOn ? `, large products on ${productsOn}` : '';
  return `${name} (${runtime}${backend ? ` on ${backend}` : ''}, ${precision}${weights ? `, ${weights} weights` : ''}${products})`;
}

export function isAt(one: DivergencePlace | null, other: DivergencePlace): boolean {
  return one?.boundary === other.boundary && one.layer === other.layer;
}

/** "at q_post_rope in layer 0: model.layers.0.self_attn (RoPE)". */
export function describeWhere(at: DivergencePlace, { firstDivergence: first, stages }: DiagnosisResult): string {
  const { step = at.boundary, atOrBefore } = { ...(isAt(first, at) && first), ...at };
  const { module } = stages.find((stage) => stage.step === step && stage.layer === at.layer) ?? {};
  const where = place({ boundary: step, layer: at.layer });
  if (atOrBefore) return `at or before ${where}${module ? `: ${module}` : ''}`;
  const label = labelOf(step) === step ? '' : ` (${labelOf(step)})`;
  return `at ${where}${module ? `: ${module}` : ''}${label}`;
}

/** A server's errors are measured in nats, and kept as shares of the logits' spread. Null for any other error. */
function natsPerShare({ boundary }: DivergencePlace, { server, stages }: DiagnosisResult): number | null {
  const tolerance = stages.find(({ step }) => step === 'logits')?.allowance;
  return server?.fit && boundary === 'logits' && tolerance ? server.fit.tolerance / tolerance : null;
}

function inUnit(error: number, scale: number | null): string {
  return scale === null ? relativeError(error) : `${nats(error * scale)} nats`;
}

/** Null where nothing was measured, as for tokens. */
export function describeErrorSize(divergence: Divergence, result: DiagnosisResult): string | null {
  const { error, allowance } = divergence;
  if (error >= NON_FINITE_ERROR) return 'It holds NaN or infinity.';
  const scale = natsPerShare(divergence, result);
  return allowance > 0 ? `The error is ${inUnit(error, scale)}, and the tolerance ${inUnit(allowance, scale)}.` : null;
}

/** Null where the proof is no measurement, as for tokens. */
export function describeProof(cause: Cause, result: DiagnosisResult): string | null {
  const { before, after, allowance } = cause.proof;
  if (allowance <= 0) return null;
  // A cause that is not in the ranking was proved by a replay of the served file.
  const scale = result.server?.ranking.some(({ id }) => id === cause.id) ? natsPerShare(cause, result) : null;
  const change =
    before >= NON_FINITE_ERROR
      ? `it gives the same NaN or infinity, and the error is ${inUnit(after, scale)}`
      : `the error goes from ${inUnit(before, scale)} to ${inUnit(after, scale)}`;
  return `With the same mistake in the reference, ${change}. The tolerance is ${inUnit(allowance, scale)}.`;
}

/** Its two errors are distances from different things, so either may be the larger. */
export function describeStageErrors({ error, allowance, totalError }: StageResult): string {
  if (Math.max(error ?? 0, totalError ?? 0) >= NON_FINITE_ERROR) return 'It holds NaN or infinity.';
  const tolerance = allowance === null ? '' : ` (tolerance ${relativeError(allowance)})`;
  const fromRun = `${relativeError(totalError)} from the reference's own run`;
  if (error === null) return totalError === null ? '' : `It is ${fromRun}.`;
  if (error === totalError) return `It is ${fromRun}${tolerance}.`;
  const fromReplay = `It is ${relativeError(error)} from a correct stage on the same input${tolerance}`;
  return totalError === null ? `${fromReplay}.` : `${fromReplay}, and ${fromRun}.`;
}

export function describeBadCapture(capture: Divergence): string {
  return `The recording of ${place(capture)} is wrong, but what was computed from it is right. Fix the capture, not the model.`;
}

export function describeQuality({ klDivergence: { mean, max }, topTokenAgreement, rows }: Quality): string {
  const agreement = `the same top token at ${Math.round(topTokenAgreement * rows)} of ${rows} positions`;
  return `KL divergence ${formatNumber(mean)} nats on average and ${formatNumber(max)} at worst; ${agreement}.`;
}

export function describeHeadroom({ name, peak, ratio }: Headroom): string {
  const room = ratio < 1 ? 'which overflows F16' : `which is ${percent(1 / ratio)} of the most that F16 holds`;
  return `${name} reaches ${formatSetting(Math.round(peak))}, ${room}.`;
}

/** A match in F16 says little of other prompts where this one came near the end of its range. */
export function overflowWarnings(
  { verdict, headroom }: Pick<DiagnosisResult, 'verdict' | 'headroom'>,
  { precision, weights, engine }: Side,
): string[] {
  // llama.cpp computes in F32, but rounds a product's input to the type of an F16 matrix.
  const usesF16 = precision === 'f16' || weights?.toUpperCase() === 'F16';
  if (verdict !== 'match' || !usesF16 || headroom.length === 0) return [];
  const [tightest] = headroom.toSorted((a, b) => a.ratio - b.ratio);
  const risk = tightest.ratio < 1 ? 'on this prompt, in another runtime' : 'on another prompt';
  const inRuntime = engine === null ? '' : ' in the runtime that you use, such as --with llama.cpp,';
  const advice = `Diagnose the prompt that goes wrong${inRuntime || ','} or change to BF16 or F32.`;
  return [`This model may overflow in F16 ${risk}: ${describeHeadroom(tightest)} ${advice}`];
}

/** Whether F16's range could be why this run went wrong. */
export function turnsOnHeadroom({ verdict, firstDivergence, causes, headroom }: DiagnosisResult): boolean {
  if (verdict !== 'diverged' || headroom.length === 0) return false;
  return (firstDivergence?.error ?? 0) >= NON_FINITE_ERROR || causes.some(({ id }) => id === 'f16-overflow');
}

/** Few traces allow these checks, and the summary speaks of tokenization itself. */
const ROUTINE_SKIP = /^(Sampling|Stop tokens|Tokenization), since/;

/** Where a fault could hide under a match. */
export function limitsOfMatch({ verdict, coverage }: DiagnosisResult): string[] {
  return verdict === 'match' ? coverage.skipped.filter((what) => !ROUTINE_SKIP.test(what)) : [];
}
