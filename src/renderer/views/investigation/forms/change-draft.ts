import { FaultlineError } from '../../../../core/errors.ts';
import { isRecord } from '../../../../core/formats/json.ts';
import { parseJson } from '../../../../core/formats/read-json.ts';
import { wordsOf } from '../../../../core/investigation/loops/command-line.ts';
import type { Variation } from '../../../../core/investigation/loops/loop.ts';
import { parsePairs } from './loop-draft.ts';

/** One change, which is all that a probe, a pin or a fix should make. */
export interface ChangeDraft {
  kind: 'none' | keyof Variation;
  text: string;
  /** The argument that `replace` takes out. */
  from: string;
}

export function changeDraft(patch?: object): ChangeDraft {
  return patch ? { kind: 'patch', text: JSON.stringify(patch), from: '' } : { kind: 'none', text: '', from: '' };
}

export function variationFrom({ kind, text, from }: ChangeDraft): Variation | undefined {
  if (kind === 'none') return undefined;
  if (kind === 'env') return { env: parsePairs(text, '=') };
  if (kind === 'args') return { args: wordsOf(text) };
  if (kind === 'replace') return { replace: { from, to: text } };
  const patch = parseJson(text, 'The patch');
  if (isRecord(patch)) return { patch };
  throw new FaultlineError('bad-input', 'The patch must be a JSON object.');
}
