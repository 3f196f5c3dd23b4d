import { FaultlineError } from '../../errors.ts';
import type { ByteSource, Folder } from '../../formats/byte-source.ts';
import { readFloats, type PlainArray } from '../../formats/plain-array.ts';
import { readText } from '../../formats/text.ts';
import { readTokens, requireTraceFits } from '../../trace/trace-file.ts';
import { denseRecording, type Trace, type TraceMetadata } from '../../trace/trace.ts';

const TOKENS_SUFFIX = '-tokens.bin';

/** The stems of the sets of files that `--save-logits` wrote: STEM.bin, STEM.txt, STEM-tokens.bin and STEM-prompt.txt. */
export function savedLogitsStems(names: readonly string[]): string[] {
  const stems = names
    .filter((name) => name.endsWith(TOKENS_SUFFIX))
    .map((name) => name.slice(0, -TOKENS_SUFFIX.length));
  return stems.filter((stem) => names.includes(`${stem}.bin`));
}

export function stemOfSavedLogits(file: string): string {
  return file.replace(/(-tokens\.bin|-prompt\.txt|\.bin|\.txt)$/, '');
}

/** The last token's logits, whole. The files have no header, so they are known only by their names. */
export async function importSavedLogits(folder: Folder, stem: string): Promise<Trace> {
  const [logits, ids, promptFile] = await Promise.all(
    ['.bin', TOKENS_SUFFIX, '-prompt.txt'].map((suffix) => folder.open(stem + suffix)),
  );
  const [logitsArray, idsArray] = [rawArray(logits, 'F32', stem), rawArray(ids, 'I32', stem)];
  requireTraceFits([logitsArray], logitsArray.name);
  const tokens = await readTokens(idsArray, idsArray.name);
  const values = await readFloats(logitsArray);
  const description = promptFile ? (await readText(promptFile)).replaceAll('\r\n', '\n') : '';
  const promptEnd = description.lastIndexOf('\nn_tokens: ');
  const metadata: TraceMetadata = stem.startsWith('pytorch-')
    ? { runtime: 'PyTorch' }
    : { runtime: 'llama.cpp', precision: 'f32', kvPrecision: 'f16', matmulRounding: 'ggml' };
  if (description.startsWith('prompt: ') && promptEnd >= 0) {
    metadata.prompt = description.slice('prompt: '.length, promptEnd);
  }
  const recordings = new Map([['logits', denseRecording(values, values.length, tokens.length - 1)]]);
  return { tokens, recordings, metadata };
}

function rawArray(source: ByteSource | null, dtype: 'F32' | 'I32', stem: string): PlainArray {
  if (!source || source.size === 0 || source.size % 4 !== 0) {
    throw new FaultlineError(
      'invalid-trace',
      `${source?.name ?? stem} is not a whole list of 32-bit values. Run with --save-logits again.`,
    );
  }
  return { name: source.name, dtype, shape: [source.size / 4], readBytes: () => source.read(0, source.size) };
}
