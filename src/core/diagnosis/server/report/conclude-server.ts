// Puts what a server's answers showed into the form of any diagnosis, whose rules then draw the verdict.
import { attentionsOf } from '../../../model/graph/read-settings.ts';
import type { Tokenizer } from '../../../model/model.ts';
import type { Gap } from '../../../trace/trace.ts';
import { list } from '../../../wording.ts';
import { TENSOR_CAUSES, tensorCausesFor } from '../../causes/catalogue.ts';
import { quietStatus } from '../../judging/fault-bound.ts';
import type { Fault, JudgedStage } from '../../judging/walk.ts';
import { recordableSteps, type Conclusion, type Observations } from '../../observations.ts';
import { conclude } from '../../report/conclude.ts';
import { samplingCauses, tensorCauses } from '../../report/name-causes.ts';
import { recorderOf } from '../../report/recorder.ts';
import { NON_FINITE_ERROR, type Cause } from '../../result.ts';
import { isValidSetting, type TensorHypothesis } from '../../search/hypothesis.ts';
import { compareTokens } from '../../tokens/judge-tokens.ts';
import type { ServerEvidence } from '../examine.ts';
import { boundOf, type Judged } from '../judge-answers.ts';
import type { ChoicesVerdict } from '../judge-choices.ts';
import type { LogitsVerdict } from '../judge-logits.ts';
import type { PromptsVerdict } from '../judge-prompts.ts';
import { typical } from '../misfit.ts';
import type { Weighing } from '../noise-levels.ts';
import { isScored } from '../passage.ts';
import { unreached } from '../plan.ts';
import type { Contender } from '../search/search.ts';
import { TRIED_ON_ANSWERS } from '../search/suspects.ts';
import { budgetFor, SERVER_TRAITS, type ServerFacts } from '../server.ts';
import type { Testimony } from '../testimony.ts';
import { checksOf, comparedAnswers } from './answers.ts';
import { nats } from './labels.ts';
import { firstWrongToken, describeAnswerPattern } from './pattern.ts';
import type { RankedCause, ServerFit, ServerReport } from './server-report.ts';
import { assumedWeights, coverageSummary, howExact, nextStep, quietGap, summarizeServer } from './words.ts';

/** Every verdict on the parts. */
export interface Hearing {
  evidence: ServerEvidence;
  facts: ServerFacts;
  tokenizer: Tokenizer;
  weighing: Weighing;
  testimony: Testimony;
  prompts: PromptsVerdict;
  /** Null where no answer could be held against the model. */
  logits: LogitsVerdict | null;
  choices: ChoicesVerdict;
  isGreedy: boolean;
  causesInFiles: Cause[];
  /** Null for a saved answer. */
  tokensSpent: number | null;
}

const MOST_RANKED = 6;

export async function concludeServer(hearing: Hearing): Promise<Conclusion> {
  const { evidence, tokenizer, testimony, prompts, logits, choices } = hearing;
  const { reference, files, findings } = evidence;
  const spread = logits ? spreadOf(logits.judged) : 1;
  const stage = logits && judgedStageOf(logits, hearing.causesInFiles, spread);
  const ownGap = stage?.status === 'diverged' || stage?.status === 'match' ? null : quietGap(hearing);
  const gaps: Gap[] = testimony.setAside.length > 0 ? testimony.setAside : ownGap ? [ownGap] : [];
  const { shown } = prompts;
  const isCompared = shown?.ids && (shown.source !== 'counted' || shown.verdict.divergence);
  const fed = shown?.ids ?? testimony.passages[0]?.tokens.slice(0, testimony.passages[0].promptTokens) ?? [];
  const [attention] = attentionsOf(reference.spec);
  const tried = new Set(tensorCausesFor(reference.spec).map(({ id }) => id));
  const longest = Math.max(0, ...(logits?.judged.measured ?? []).map(({ passage }) => passage.tokens.length));

  const observations: Observations = {
    tokenVerdict: shown?.verdict ?? null,
    tokens: compareTokens(tokenizer, shown?.prompt.text ?? null, isCompared ? shown.verdict.expected : null, {
      tokens: fed,
      promptTokens: fed.length,
    }),
    steps: recordableSteps(reference.spec).slice(-2),
    recordings: new Map(),
    judgedStages: stage ? [stage] : [],
    totalErrors: new Map(),
    sampling: choices,
    causes: [
      ...prompts.causes,
      ...hearing.causesInFiles,
      ...(logits && stage ? await causesOf(hearing, logits, stage, spread) : []),
      ...samplingCauses(choices, reference, null),
    ],
    findings,
    findingsApply: evidence.areFilesNamed,
    filesExplainIt: logits?.filesExplainIt ?? (files && logits?.isWrong ? false : null),
    roundedWeights: null,
    setAside: gaps,
    assumed: [],
    blindness: null,
    uncheckedTokens: null,
    recorder: recorderOf({ tokens: null, recordings: new Map(), metadata: {} }, files !== null),
    quality: null,
    headroom: [],
    shape: {
      layers: reference.spec.layerCount,
      heads: attention?.numHeads ?? null,
      kvHeads: attention?.numKvHeads ?? null,
      headDim: attention?.headDim ?? null,
    },
    warnings: [...new Set([...testimony.warnings, ...choices.warnings])],
    skipped: [
      ...(testimony.skipped.has('long') || longest === 0 ? [] : unreached(reference, longest)),
      ...(hearing.isGreedy ? [] : ['Sampling, since the response does not say how it was sampled.']),
      ...(logits?.found?.cutShort ? ['Some causes, such as those in one layer alone, which would take too long.'] : []),
    ],
    untestedCauses: TENSOR_CAUSES.map(({ id }) => id).filter((id) => !tried.has(id) || !TRIED_ON_ANSWERS.has(id)),
  };

  const common = conclude(observations, { unsearched: [] });
  const server = reportOf(hearing);
  const rows = server.answers.flatMap(({ tokens }) => tokens);
  const decodeRows = rows.filter(({ phase }) => phase === 'decode').length;
  const result: Conclusion = {
    ...common,
    // The common advice is to record more tensors, which a server cannot.
    gaps: common.verdict === 'match' ? [] : gaps,
    evidence: shown?.ids === null ? shown.verdict.pattern.slice(0, 1) : common.evidence,
    coverage: {
      ...common.coverage,
      summary: coverageSummary(server),
      boundariesCompared: stage ? 1 : 0,
      promptRows: rows.length - decodeRows,
      decodeRows,
    },
    server,
  };
  return { ...result, summary: summarizeServer(result, hearing), nextProbe: nextStep(result, hearing) };
}

/** The standard deviation of a typical row of logits. The common result's errors are shares of it. */
function spreadOf({ measured }: Judged): number {
  const rows = measured.flatMap(({ whole }) => whole.slice(0, 4));
  const deviations = rows.map((row) => {
    const centre = row.reduce((sum, logit) => sum + logit, 0) / row.length;
    return Math.sqrt(row.reduce((sum, logit) => sum + (logit - centre) ** 2, 0) / row.length);
  });
  return typical(deviations.filter(Number.isFinite)) || 1;
}

function judgedStageOf(logits: LogitsVerdict, causesInFiles: Cause[], spread: number): JudgedStage {
  const { judged, isWrong, gap, found, patched, scale } = logits;
  const { deciding, overall, measured } = judged;
  const isText = !measured.some(({ passage }) => isScored(passage));
  const hasNan = measured.some(({ passage }) => passage.hasNan);
  const bound = gap || isText ? 1 : boundOf(overall) / spread;
  const confirmation = found?.confirmation?.isConfirmed ? found.confirmation : null;
  const cause = confirmation?.winners[0].form.cause.id ?? causesInFiles.find(({ confirmed }) => confirmed)?.id ?? null;
  // A cause that was confirmed against a coarser rounding is not expected to reach the finer one.
  const remains = patched && confirmation && !patched.passes && patched.deciding.error > confirmation.after.tolerance;
  const left = remains
    ? [`With ${cause} patched in, a difference remains.`, ...describeAnswerPattern(patched, null)]
    : null;
  return {
    name: 'logits',
    step: 'logits',
    layer: null,
    status: isWrong ? 'diverged' : quietStatus({ bound }),
    judgement: {
      passes: !isWrong,
      error: hasNan ? NON_FINITE_ERROR : Math.min(deciding.error / spread, NON_FINITE_ERROR),
      allowance: deciding.tolerance / spread,
      misfit: deciding.error / deciding.noise,
      token: firstWrongToken(judged),
      wrongTokens: [],
      bound,
    },
    expected: null,
    cause,
    pattern: isWrong && !cause ? describeAnswerPattern(judged, scale) : left,
  };
}

async function causesOf(
  hearing: Hearing,
  { found, isWrong }: LogitsVerdict,
  judged: JudgedStage,
  spread: number,
): Promise<Cause[]> {
  const { confirmation } = found ?? {};
  if (!confirmation || !isWrong) return [];
  const { before, after, winners, isConfirmed } = confirmation;
  // A cause's proof is that of the rows which it was not fitted on.
  const onFresh = { ...judged, judgement: judged.judgement && { ...judged.judgement, error: before.error / spread } };
  const verdict = { error: after.error / spread, allowance: Math.max(0, after.floor) / spread } as Fault['verdict'];
  const [first, ...rivals] = winners.map((winner) => {
    const { form, value, left } = winner;
    const explain: TensorHypothesis['explain'] = (...given) => form.hypothesis.explain(...given) + howExact(winner);
    return { ...form, hypothesis: { ...form.hypothesis, explain }, value, loss: left, verdict };
  });
  const fault: Fault = { ...first, judged: onFresh, rivals };
  const walk = isConfirmed ? { faults: [fault], nearMisses: [] } : { faults: [], nearMisses: [fault] };
  const { reference, files } = hearing.evidence;
  const inNats = (error: number): string => `${nats(error * spread)} nats`;
  return tensorCauses(walk, reference, null, async () => (files ? false : null), inNats);
}

function reportOf(hearing: Hearing): ServerReport {
  const { facts, testimony, logits, tokensSpent } = hearing;
  return {
    software: SERVER_TRAITS[facts.kind].label,
    evidence: testimony.passages.some(isScored) ? 'log-probabilities' : 'text',
    spent:
      tokensSpent === null ? null : { requests: 0, tokens: tokensSpent, budget: budgetFor(hearing.evidence.request) },
    fit: logits && fitOf(logits, hearing),
    checks: checksOf(hearing),
    ranking: logits?.isWrong ? rankingOf(logits) : [],
    answers: comparedAnswers(hearing),
  };
}

function fitOf({ judged, isWrong, gap }: LogitsVerdict, hearing: Hearing): ServerFit {
  const { error, noise, tolerance } = judged.deciding;
  const hasBound = !isWrong && !gap && judged.measured.some(({ passage }) => isScored(passage));
  const bound = hasBound ? boundOf(judged.overall) : null;
  return { rows: judged.samples.flat().length, error, noise, tolerance, bound, assumes: assumedWeights(hearing) };
}

function rankingOf({ found }: LogitsVerdict): RankedCause[] {
  if (!found) return [];
  const { confirmation, ranking } = found;
  const winners: Contender[] = confirmation?.isConfirmed ? confirmation.winners : [];
  const runnersUp = ranking.filter(({ form, value }) => isValidSetting(form.hypothesis, value));
  return [...new Set([...winners, ...runnersUp])].slice(0, MOST_RANKED).map((contender) => {
    const { form, left } = contender;
    const value = winners.includes(contender) ? contender.value : Number(contender.value.toPrecision(3));
    return {
      id: form.cause.id,
      explanation: form.hypothesis.explain(value, list(form.hypothesis.subjects ?? [])),
      range: contender.range,
      left: Number(Math.sqrt(left).toFixed(3)),
      freshError: confirmation?.errors.get(contender) ?? null,
      confirmed: winners.includes(contender),
    };
  });
}
