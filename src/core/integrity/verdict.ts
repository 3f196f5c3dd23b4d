// The one place where a check's verdict is drawn, from what was and was not judged.
import { errorsIn, openQuestions, orderFindings } from '../formats/finding.ts';
import { count, listSome } from '../wording.ts';
import type { CheckEvidence, CheckResult } from './check-result.ts';
import { isOfTensorData } from './hashes.ts';

const TAKEN_FOR_TRACE =
  'This was taken for the tensors of a run, not a model, so only the file was checked. To judge the run, use diagnose.';

export function concludeCheck(evidence: CheckEvidence): CheckResult {
  const findings = orderFindings(evidence.findings);
  return { ...evidence, findings, verdict: verdictOf(evidence), summary: summaryOf(evidence) };
}

function verdictOf({ findings }: CheckEvidence): CheckResult['verdict'] {
  if (errorsIn(findings).length > 0) return 'damaged';
  return openQuestions(findings).length > 0 ? 'inconclusive' : 'intact';
}

/** Results that earlier releases stored have no summary. */
export function checkSummary(result: CheckEvidence & { summary?: string }): string {
  return result.summary ?? summaryOf(result);
}

function summaryOf(evidence: CheckEvidence): string {
  const sentences = {
    damaged: describeDamage,
    inconclusive: ({ findings }: CheckEvidence) => [openQuestions(findings)[0].message],
    intact: describeIntact,
  }[verdictOf(evidence)](evidence);
  return [...(evidence.isTrace ? [TAKEN_FOR_TRACE] : []), ...sentences, ...describeRest(evidence)].join(' ');
}

function describeDamage({ findings, against }: CheckEvidence): string[] {
  const errors = errorsIn(findings);
  const damage = errors.filter(({ code }) => !/^(weight|setting|tokenizer)-mismatch$/.test(code));
  if (against && damage.length === 0) return [`It differs from ${against.name} in ${count(errors.length, 'place')}.`];
  const files = [...new Set((against ? damage : errors).flatMap(({ file }) => file ?? []))];
  return [`Found ${count(errors.length, 'error')}${files.length > 0 ? `; see ${listSome(files)}` : ''}.`];
}

function describeIntact({ shards, against, tensors, findings, hashes }: CheckEvidence): string[] {
  const unhashed = shards.filter(({ state }) => state !== 'verified').map(({ name }) => name);
  const isCompared = against !== null && tensors.some(({ error }) => error !== undefined);
  const sentences = ['No damage was found.'];
  if (isCompared) {
    const isQuantized = findings.some(({ pattern }) => pattern === 'quantized');
    const rounding = isQuantized ? 'the rounding of a quantization that the files do not state' : 'rounding';
    const isMoved = findings.some(({ pattern }) => pattern === 'calibrated');
    sentences.push(
      `The weights are those of ${against.name}, to within ${isMoved ? 'what a calibrated quantizer changes' : rounding}.`,
    );
    const loss = findings.find(({ code, pattern }) => code === 'quantization-loss' && !pattern);
    const size = loss?.severity === 'info' ? 'usual' : 'more than is usual';
    if (loss) sentences.push(`Their loss is ${size} for their type.`);
  }
  if (unhashed.length === 0) {
    const whole = new Set(hashes.filter(({ algorithm }) => !isOfTensorData(algorithm)).map(({ file }) => file));
    if (shards.some(({ name }) => !whole.has(name))) {
      return [
        ...sentences,
        "The tensor data matches llama-gguf-hash's hash, which does not cover the settings or the tokenizer.",
      ];
    }
    return [...sentences, `${shards.length === 1 ? shards[0].name : 'Every shard'} matches its hash.`];
  }
  const which = unhashed.length === shards.length ? '' : ` for ${listSome(unhashed)}`;
  const flip = isCompared ? 'a flipped bit that is smaller than that' : 'a flipped bit';
  return [...sentences, `There is no hash to compare${which}, so ${flip} would not show.`];
}

function describeRest({ isLooseShard, notGiven, shards }: CheckEvidence): string[] {
  if (!isLooseShard) return [];
  if (!notGiven) return ['The rest of the model was not checked.'];
  if (notGiven.length === 0) return ["The model's settings and tokenizer were not checked."];
  const share = `${shards.length} of ${shards.length + notGiven.length} shards`;
  return [`This covers ${share}: ${listSome(notGiven)} ${notGiven.length === 1 ? 'was' : 'were'} not given.`];
}
