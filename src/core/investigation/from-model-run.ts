import { openGaps, place, relativeError } from '../diagnosis/labels.ts';
import type { DiagnosisRequest, DiagnosisResult } from '../diagnosis/result.ts';
import { errorsIn, type Finding } from '../formats/finding.ts';
import { valueAt } from '../formats/json.ts';
import type { CheckRequest } from '../integrity/check-result.ts';
import { escapePattern, oneLine } from '../plain-text.ts';
import type { Category, HypothesisDraft } from './entries.ts';

// What an investigation takes from one of Faultline's own runs.

interface SeededHypothesis extends HypothesisDraft {
  confirmed: boolean;
}

/** The arguments after `faultline` that make the same diagnosis. */
export function diagnoseArguments(request: DiagnosisRequest, result: DiagnosisResult): string[] {
  const { candidate, reference, chat, model, control, runtimeConfig, nameMap, precision, decodeSteps } = request;
  const { promptTokens } = request;
  // The built-in prompt is spelled out, so that it can be minimised, unless it was chosen for its length.
  const ranBothSides = result.candidate.kind === 'model' && result.reference.kind === 'model';
  const prompt = request.prompt ?? (ranBothSides && !chat && !promptTokens ? result.tokens.prompt : null);
  const flags = {
    '--reference': reference,
    '--adapter': request.adapter,
    '--prompt': prompt,
    '--prompt-tokens': promptTokens,
    '--model': model,
    '--control': control,
    '--report': request.report,
    '--runtime-config': runtimeConfig && Object.keys(runtimeConfig).length > 0 ? JSON.stringify(runtimeConfig) : null,
    '--engine': request.engine === 'auto' ? null : request.engine,
    '--reference-engine': request.referenceEngine === 'auto' ? null : request.referenceEngine,
    '--name-map': nameMap ? JSON.stringify(nameMap) : null,
    '--precision': precision,
    '--weights': request.weights,
    '--activations': request.activations,
    '--decode-steps': decodeSteps,
    '--layers': request.layers,
    '--served-model': request.servedModel,
    '--timeout': request.timeout,
    '--seed': request.seed,
  };
  // Leave to contact another machine was given for one run, and a loop makes many.
  const states = { '--chat': chat, '--greedy': request.greedy, '--trust-remote-code': request.trustRemoteCode };
  const switches = Object.entries(states).flatMap(([flag, isOn]) => (isOn ? [flag] : []));
  const [, ranModel, ...recording] = result.candidate.command ?? [];
  if (!ranModel) return ['diagnose', candidate, ...flagWords(flags), ...switches];
  // The runtime runs again, so that a fix to it shows. Its own command says how, and may end in flags after "--".
  const ofDiagnosis = flagWords({
    ...flags,
    '--prompt': null,
    '--prompt-tokens': null,
    '--decode-steps': null,
    '--precision': null,
    '--engine': null,
  });
  const trust = switches.filter((flag) => flag !== '--chat' && !recording.includes(flag));
  return ['diagnose', ranModel, ...ofDiagnosis, ...trust, ...recording];
}

/** The arguments after `faultline` that make the same check. */
export function checkArguments({ path, moreShards = [], against, adapter, report }: CheckRequest): string[] {
  return [
    'check',
    path,
    ...moreShards,
    ...flagWords({ '--against': against, '--adapter': adapter, '--report': report }),
  ];
}

function flagWords(flags: Record<string, unknown>): string[] {
  const given = Object.entries(flags).filter(([, value]) => value !== undefined && value !== null);
  return given.flatMap(([flag, value]) => [flag, String(value)]);
}

function errorsOfResult(result: unknown): Finding[] {
  const findings = valueAt(result, ['findings']);
  return Array.isArray(findings) ? errorsIn(findings) : [];
}

/** A result as lines, which a Faultline loop prints. Stored symptoms are matched against them, so their form must stay. */
export function describeModelResult(result: unknown): string {
  const { verdict, summary, firstDivergence: first, causes = [], gaps = [] } = result as Partial<DiagnosisResult>;
  const output = valueAt(result, ['output']);
  const lines = [
    verdict && `Verdict: ${verdict}.`,
    summary,
    first &&
      `First divergence: ${place(first)}; error ${relativeError(first.error)}, tolerance ${relativeError(first.allowance)}.`,
    first?.atOrBefore && 'The fault is at or before that place: an earlier stage is not verified.',
    ...openGaps({ gaps, summary: summary ?? '' }).map(({ what, next }) => `Not verified: ${what} ${next}`),
    ...causes.map((cause) => `Cause: ${cause.id} (${cause.confirmed ? 'confirmed' : 'not confirmed'}).`),
    ...errorsOfResult(result).map((finding) => `Finding: ${finding.code}. ${finding.message}`),
  ].map((line) => line && oneLine(line));
  if (typeof output === 'string') lines.push(`Output: ${output}`);
  return `${lines.filter((line) => typeof line === 'string').join('\n') || JSON.stringify(result)}\n`;
}

/** A pattern for `describeModelResult`'s lines: the same first divergence, or else the same damage. */
export function modelSymptom(result: unknown): string | undefined {
  const first = (result as Partial<DiagnosisResult>).firstDivergence;
  if (first) return escapePattern(`First divergence: ${place(first)};`);
  const [finding] = errorsOfResult(result);
  return finding && escapePattern(`Finding: ${finding.code}.`);
}

export function modelTags(result: unknown): string[] {
  const { classification, firstDivergence, causes = [] } = result as Partial<DiagnosisResult>;
  const confirmed = causes.filter((cause) => cause.confirmed).map((cause) => cause.id);
  const tags = [
    classification,
    firstDivergence?.boundary,
    ...confirmed,
    ...errorsOfResult(result).map(({ code }) => code),
  ];
  return [...new Set(tags.filter((tag) => typeof tag === 'string'))];
}

export function modelCategory(result: unknown): Category {
  const { classification } = result as Partial<DiagnosisResult>;
  if (classification === 'surface-parity' || classification === 'benchmark-only') return 'environment';
  return classification === 'numerics' ? 'logic' : 'data';
}

/** Best first: the causes, then what no cause explains, then damage in the files. */
export function seedHypotheses(result: unknown): SeededHypothesis[] {
  const { causes = [], unexplained = [], nextProbe } = result as Partial<DiagnosisResult>;
  const ofCauses = causes.map((cause) => ({
    statement: `${cause.id}: ${cause.explanation}`,
    prediction: cause.fixPatch
      ? 'With its fix patch, the candidate matches the reference.'
      : `Given the same mistake, the reference reproduces the candidate at ${place(cause)}.`,
    probe: cause.fixPatch ? { patch: cause.fixPatch } : undefined,
    fix: cause.fix,
    confirmed: cause.confirmed,
  }));
  const ofUnexplained = unexplained.slice(0, 3).map((divergence) => ({
    statement:
      `The step that computes ${place(divergence)}${divergence.atOrBefore ? ', or an earlier one,' : ''} ` +
      `is wrong in a way that no known cause fits. ${divergence.pattern.join(' ')}`,
    prediction: nextProbe?.reason ?? 'With another implementation of that step, the candidate matches the reference.',
    confirmed: false,
  }));
  const byCode = new Map(
    errorsOfResult(result)
      .toReversed()
      .map((finding) => [finding.code, finding]),
  );
  const ofFindings = [...byCode.values()].slice(0, 3).map((finding) => ({
    statement: oneLine(`${finding.code}: ${finding.message}`),
    prediction: 'A new download or conversion without this finding turns the loop green.',
    confirmed: false,
  }));
  return [...ofCauses, ...ofUnexplained, ...ofFindings];
}
