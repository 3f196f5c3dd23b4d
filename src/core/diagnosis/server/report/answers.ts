// Each compared token with both sides' probabilities, and each check's outcome.
import type { Tokenizer } from '../../../model/model.ts';
import { count } from '../../../wording.ts';
import { likeliest, samplesOf, type Measured } from '../meter.ts';
import { distanceOf, isWrongChoice, isWrongRow, logSumOf, passes, scoreOf, typical, type Sample } from '../misfit.ts';
import { isScored, phaseOf, type CheckId, type Passage } from '../passage.ts';
import type { Hearing } from './conclude-server.ts';
import { CHECK_LABELS, nats } from './labels.ts';
import type { ComparedAnswer, ComparedToken, ServerCheck } from './server-report.ts';

const SHOWN_PROMPT_TOKENS = 48;

export function comparedAnswers({ logits, tokenizer }: Hearing): ComparedAnswer[] {
  if (!logits) return [];
  const { judged, patched, found } = logits;
  const answers = judged.measured.map((one, index) => {
    const twin = patched?.measured.find(({ passage }) => passage.tokens === one.passage.tokens);
    return compare(one, judged.samples[index], twin, tokenizer);
  });
  const fresh = found?.confirmation;
  if (fresh?.base.passage.check !== 'fresh') return answers;
  const samples = samplesOf(fresh.base, () => fresh.after.noise);
  return [...answers, compare(fresh.base, samples, fresh.isConfirmed ? fresh.patched : undefined, tokenizer)];
}

function compare(
  one: Measured,
  samples: Sample[],
  patched: Measured | undefined,
  tokenizer: Tokenizer,
): ComparedAnswer {
  const { passage, whole } = one;
  const { check, tokens, promptTokens } = passage;
  const shown = (value: number): number => (Number.isFinite(value) ? Number(value.toPrecision(4)) : 0);
  const compared = passage.rows.map((row, index): ComparedToken => {
    const logSum = logSumOf(whole[index]);
    const probabilityOf = (id: number): number => shown(Math.exp(whole[index][id] - logSum));
    const [best = row.chosen] = likeliest(whole[index], 1);
    const logprob = row.logprobs[row.ids.indexOf(row.chosen)];
    const patchedError = patched?.errors[patched.passage.rows.findIndex(({ at }) => at === row.at)];
    return {
      position: row.at + 1,
      id: row.chosen,
      text: tokenizer.decode([row.chosen]),
      phase: phaseOf(passage, row),
      server: logprob === undefined ? null : shown(Math.exp(logprob)),
      reference: probabilityOf(row.chosen),
      preferred: best === row.chosen ? null : { text: tokenizer.decode([best]), probability: probabilityOf(best) },
      error: shown(samples[index].error),
      noise: shown(samples[index].noise),
      isWrong: isWrongRow(samples[index]),
      patchedError: patchedError === undefined ? null : shown(patchedError),
    };
  });
  const start = Math.max(0, promptTokens - SHOWN_PROMPT_TOKENS);
  const prompt = (start > 0 ? '…' : '') + tokenizer.decode(tokens.slice(start, promptTokens));
  return { check, label: CHECK_LABELS[check], prompt, promptTokens, tokens: compared };
}

type Outcome = Pick<ServerCheck, 'status' | 'detail'>;

export function checksOf(hearing: Hearing): ServerCheck[] {
  return (Object.keys(CHECK_LABELS) as CheckId[]).flatMap((id) => {
    const reason = hearing.testimony.skipped.get(id);
    const skipped: Outcome | null = reason ? { status: 'skipped', detail: `Not judged: ${reason}.` } : null;
    const outcome = ofPrompts(id, hearing) ?? ofChoices(id, hearing) ?? ofLogits(id, hearing) ?? skipped;
    return outcome ? [{ id, label: CHECK_LABELS[id], ...outcome }] : [];
  });
}

function ofPrompts(id: CheckId, { prompts }: Hearing): Outcome | null {
  const own = prompts.all.filter(({ check }) => check === id);
  if (own.length === 0) return null;
  const wrong = own.find(({ verdict }) => verdict.divergence);
  if (wrong) return { status: 'diverged', detail: wrong.verdict.pattern[0] };
  const isRendered = id === 'template' && own.some(({ source }) => source === 'shown');
  const detail = own.some(({ source }) => source === 'given')
    ? "The server's IDs are the reference's."
    : `${isRendered ? 'The text and the' : 'The'} counts are equal. The server gives no IDs.`;
  return { status: 'match', detail };
}

function ofChoices(id: CheckId, { choices, testimony }: Hearing): Outcome | null {
  if ((id !== 'stop' && id !== 'defaults') || !testimony.passages.some(({ check }) => check === id)) return null;
  const [cause] = choices.causes;
  if (choices.divergence && (cause?.cause.id === 'stop-tokens') === (id === 'stop')) {
    return { status: 'diverged', detail: cause?.explanation ?? 'A chosen token is not the likeliest.' };
  }
  if (id === 'stop') {
    const hasEnded = testimony.passages.some(({ stop }) => stop === 'eos');
    if (hasEnded) return { status: 'match', detail: 'An answer ended, and none went on past a stop token.' };
    return { status: 'skipped', detail: 'Not seen: no answer came to its end.' };
  }
  if (!choices.hasJudgedDefaults) {
    return { status: 'skipped', detail: 'Not judged: that needs the logits to be known.' };
  }
  return {
    status: 'match',
    detail: choices.warnings[0] ?? 'With only the temperature set, each token is the likeliest.',
  };
}

function ofLogits(id: CheckId, { logits }: Hearing): Outcome | null {
  if (!logits) return null;
  const { judged, isWrong, found } = logits;
  if (id === 'fresh' && found?.confirmation?.base.passage.check === id) {
    const { before, after, winners } = found.confirmation;
    const cause = winners[0].form.cause.id;
    const detail = `Error ${nats(before.error)}; with ${cause} patched in, ${nats(after.error)}. The noise is ${nats(after.noise)}.`;
    return { status: passes(before) ? 'match' : isWrong ? 'diverged' : 'unclear', detail };
  }
  const indexes = [...judged.measured.keys()].filter((index) => judged.measured[index].passage.check === id);
  if (indexes.length === 0) return null;
  const samples = indexes.flatMap((index) => judged.samples[index]);
  const passages = indexes.map((index) => judged.measured[index].passage);
  const score = scoreOf(samples);
  const longest = Math.max(...passages.map(({ tokens }) => tokens.length));
  const extent = `${count(samples.length, 'token')}, up to position ${longest}`;
  const size = passages.some(isScored)
    ? `Error ${nats(score.error)}, tolerance ${nats(score.tolerance)}, over ${extent}.`
    : `${samples.filter(isWrongChoice).length} clearly not the reference's choice, of ${extent}.`;
  const firsts = judged.measured.map(({ passage }) => passage).filter(({ check }) => check === 'short');
  const own = ['prefill', 'repeat', 'cache'].includes(id) ? distanceFrom(firsts, passages) : null;
  const detail =
    own === null ? size : `${size} It is ${own < 1e-6 ? 'equal to' : `${nats(own)} from`} the server's first answer.`;
  if (!passes(score)) return { status: isWrong ? 'diverged' : 'unclear', detail };
  // A few tokens have a wide tolerance, which may cover the very error that the others show to be a fault.
  const isTooFew = isWrong && passages.some(isScored) && score.error > judged.overall.tolerance;
  return isTooFew ? { status: 'unclear', detail: `${detail} Too few tokens to tell.` } : { status: 'match', detail };
}

/** The typical distance between the server's own answers to the same tokens. Null where it never had the same. */
function distanceFrom(firsts: Passage[], others: Passage[]): number | null {
  const rowsOf = (passages: Passage[]): [string, Passage['rows'][number]][] =>
    passages.flatMap(({ tokens, rows }) =>
      rows.map((row): [string, typeof row] => [tokens.slice(0, row.at + 1).join(), row]),
    );
  const earlier = new Map(rowsOf(firsts));
  const distances = rowsOf(others).flatMap(([context, row]) => {
    const first = earlier.get(context);
    const shared = row.ids.filter(
      (id, index) => index < row.logprobs.length && first?.logprobs[first.ids.indexOf(id)] !== undefined,
    );
    if (!first || shared.length < 2) return [];
    const [one, other] = [row, first].map(({ ids, logprobs }) =>
      Float32Array.from(shared, (id) => logprobs[ids.indexOf(id)]),
    );
    return [distanceOf(one, other)];
  });
  const moved = distances.filter((distance) => distance > 0);
  return distances.length === 0 ? null : moved.length === 0 ? 0 : typical(moved);
}
