import { count, formatNumber } from '../../../wording.ts';
import { NON_FINITE_ERROR } from '../../result.ts';
import type { CheckId } from '../passage.ts';
import type { ServerReport } from './server-report.ts';

/** In the examination's order. */
export const CHECK_LABELS: Record<CheckId, string> = {
  tokens: 'Token IDs',
  template: 'Chat template',
  short: 'Short prompts',
  own: 'Your prompt',
  chat: 'A chat',
  long: 'A long prompt',
  prefill: 'Prefill of decoded tokens',
  repeat: 'The same request again',
  cache: 'A warm prefix cache',
  stop: 'Stop tokens',
  defaults: 'Sampling defaults',
  saved: 'The saved answer',
  fresh: 'A fresh prompt',
};

/** A size in nats, without the unit. */
export function nats(size: number): string {
  if (size < 1e-6) return '0';
  return size >= NON_FINITE_ERROR / 1e6 ? 'not finite' : formatNumber(size, 2);
}

export function noiseInWords({ fit }: ServerReport): string | null {
  return fit && `${nats(fit.noise)} nats, with ${fit.assumes}`;
}

/** Null where nothing was sent. */
export function sentInWords({ spent }: ServerReport): string | null {
  if (!spent?.requests) return null;
  const { requests, tokens, budget } = spent;
  const allowed = budget.tokens.toLocaleString('en-US');
  return `${count(requests, 'request')} of ${budget.requests} allowed, and ${count(tokens, 'token')} of ${allowed}`;
}
