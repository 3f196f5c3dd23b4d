// Whether a candidate is a server, a saved response or text, and not a model or a trace.
import { readFile, stat } from 'node:fs/promises';
import { basename } from 'node:path';
import type { DiagnosisRequest } from '../../core/diagnosis/result.ts';
import { DEMO_SERVER, isAddress, readAddress, TEXT_PREFIX, type Address } from '../../core/diagnosis/server/address.ts';
import { budgetInWords } from '../../core/diagnosis/server/server.ts';
import { pastedAnswer, readSavedAnswer, type SavedAnswer } from '../../core/diagnosis/server/wire/saved-answer.ts';
import { FaultlineError } from '../../core/errors.ts';
import { plainText } from '../../core/plain-text.ts';
import { isTrace } from '../../core/importers/import-trace.ts';
import { locate } from '../files/disk.ts';
import { hubReference } from '../models/hub/address.ts';
import { findLocalModel } from '../models/resolve.ts';

export type Answers = { name: string } & ({ address: Address } | { saved: SavedAnswer } | { isDemo: true });

const MOST_BYTES = { response: 32 * 2 ** 20, text: 2 ** 16 };
/** Downloads that went wrong, which `check` has names for. */
const NO_ANSWER = /^\s*(version https:\/\/git-lfs|<!doctype|<html|\{\s*")/i;

/** Null for what is on Hugging Face. Refuses an address that holds a secret, and another machine's without consent. */
export function addressOf({ candidate, allowRemote, promptTokens }: DiagnosisRequest): Address | null {
  const isOnHub =
    hubReference(candidate) !== null || /^https?:\/\/(www\.)?(huggingface|hf)\.co(\/|$)/i.test(candidate.trim());
  const address = isAddress(candidate) && !isOnHub ? readAddress(candidate) : null;
  if (!address || address.isLocal || allowRemote) return address;
  const question = `${address.base} is not this machine. The examination sends it ${budgetInWords({ promptTokens })}, which may cost money.`;
  throw new FaultlineError('needs-consent', `${question} To go on, add --allow-remote.`, { question });
}

export async function findAnswers(request: DiagnosisRequest): Promise<Answers | null> {
  const { candidate, prompt } = request;
  if (candidate === DEMO_SERVER) return { name: DEMO_SERVER, isDemo: true };
  if (candidate.startsWith(TEXT_PREFIX)) {
    const text = candidate.slice(TEXT_PREFIX.length);
    return { name: 'pasted text', saved: readSavedAnswer(text) ?? pastedAnswer(text) };
  }
  const address = addressOf(request);
  if (address) return { name: address.base, address };

  const path = candidate === 'demo' || hubReference(candidate) ? null : await findLocalModel(candidate);
  const stats = path === null ? null : await stat(path).catch(() => null);
  if (path === null || !stats?.isFile() || stats.size > MOST_BYTES.response) return null;
  const text = textOf(await readFile(path));
  if (text === null) return null;
  const mayBeText =
    prompt !== undefined && stats.size <= MOST_BYTES.text && text.trim() !== '' && !NO_ANSWER.test(text);
  const saved = readSavedAnswer(text) ?? (mayBeText ? pastedAnswer(text.replace(/\n$/, '')) : null);
  return saved && !(await isTrace(await locate(path))) ? { name: basename(path), saved } : null;
}

/** Null where the bytes are no text. PowerShell saves a command's output as UTF-16. */
function textOf(bytes: Buffer): string | null {
  const isUtf16 = bytes[0] === 0xff && bytes[1] === 0xfe;
  return !isUtf16 && bytes.includes(0) ? null : plainText(bytes.toString(isUtf16 ? 'utf16le' : 'utf8'));
}
