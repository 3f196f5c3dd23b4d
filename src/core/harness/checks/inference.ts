import type { Divergence } from '../../diagnosis/result.ts';
import { errorsIn, type Finding } from '../../formats/finding.ts';
import { sameJson } from '../../formats/json.ts';
import type { Trace } from '../../trace/trace.ts';
import { check, skippedCheck, type Check, type RunDiagnosis } from '../result.ts';
import type { Generation } from '../surface.ts';
import { boundaryDistances, describeExcess, describePlace, sharedPrefix } from './trace-distance.ts';

export function checkArtifact(findings: readonly Finding[]): Check {
  const errors = errorsIn(findings);
  if (errors.length === 0) return check('artifact', true, 'The files are intact.');
  const others = errors.length > 1 ? ` "faultline check" lists ${errors.length - 1} more.` : '';
  return check('artifact', false, `The files are damaged (${errors[0].code}): ${errors[0].message}${others}`);
}

/** An inconclusive diagnosis fails too: a gate passes only what it has seen to be right. */
export function checkReference({ verdict, summary, firstDivergence, causes }: RunDiagnosis): Check {
  if (!firstDivergence) return check('reference', verdict === 'match', summary);
  const place = `${describePlace(firstDivergence)} (${describeExcess(firstDivergence)})`;
  const cause = causes.find(({ confirmed }) => confirmed);
  return check(
    'reference',
    false,
    `The GPU diverges from the CPU reference at ${place}. ${cause?.explanation ?? ''}`.trim(),
  );
}

/** `prefill` holds the tokens of `decoded`, run as one prompt. */
export function checkDecode(decoded: Trace, prefill: Trace | null): { check: Check; divergence: Divergence | null } {
  if (!prefill) return { check: skippedCheck('decode', 'The run had no decode step.'), divergence: null };
  const distances = boundaryDistances(decoded, prefill);
  const divergence = distances.find(({ error, allowance }) => error > allowance) ?? null;
  const worst = distances.reduce((a, b) => (b.error > a.error ? b : a));
  const message = divergence
    ? `Decode diverges from prefill at ${describePlace(divergence)} (${describeExcess(divergence)}).`
    : `Decode agrees with prefill at every boundary (worst ${describeExcess(worst)}).`;
  return { check: check('decode', !divergence, message), divergence };
}

/** The same kernels on the same input must give the same bits: anything else is a race, or memory that was not set. */
export function checkRepeat(generations: readonly Generation[]): Check {
  const [first, ...others] = generations;
  for (const [index, other] of others.entries()) {
    if (!sameJson(first.tokens, other.tokens)) {
      const at = sharedPrefix(first.tokens, other.tokens);
      return check('repeat', false, `Run ${index + 2} differs from run 1 at generated token ${at}.`);
    }
    if (!first.firstLogits.every((logit, token) => Object.is(logit, other.firstLogits[token]))) {
      return check('repeat', false, `Run ${index + 2} has the tokens of run 1, but other logits.`);
    }
  }
  return check(
    'repeat',
    true,
    `${generations.length} runs gave the same tokens, and the same first logits bit for bit.`,
  );
}
