import { FaultlineError } from '../errors.ts';
import { readStart, type ByteSource, type Folder } from './byte-source.ts';
import { notAModelFile, readOrReport } from './damage.ts';
import { hasExtension } from './file-names.ts';
import type { Finding } from './finding.ts';
import { requireWithinLimit } from './limits.ts';
import { readFields } from './protobuf.ts';
import { readJsonObject } from './read-json.ts';
import { decodeText } from './text.ts';

/** The files beside the weights that a runtime reads, apart from the config, index or manifest. */
export const COMPANION_FILES = [
  'generation_config.json',
  'tokenizer.json',
  'tokenizer_config.json',
  'special_tokens_map.json',
  'added_tokens.json',
  'tokenizer.model',
  'vocab.json',
  'merges.txt',
  'chat_template.jinja',
  'chat_template.json',
] as const;

/** A larger file is parsed only when it is used, if it begins and ends like a JSON object and has no hole of zeros. */
const PARSED_AT_ONCE_BYTES = 1 << 20;

export async function checkCompanions(folder: Folder, names: readonly string[], findings: Finding[]): Promise<void> {
  for (const name of new Set(names)) {
    const source = await folder.open(name);
    if (!source) continue;
    const isJson = hasExtension(name, '.json');
    if (source.size === 0 && !isJson && !hasExtension(name, '.model')) continue;
    await readOrReport(source, findings, async () => {
      if (isJson && !(await looksWhole(source))) await readJsonObject(source);
      if (hasExtension(name, '.model')) await requireWholeSentencePiece(source);
    });
  }
}

/** The field of a ModelProto that holds a piece. Its settings follow the last one. */
const PIECE_FIELD = 1;
const PIECE_TAG = 0x0a;

async function requireWholeSentencePiece(source: ByteSource): Promise<void> {
  const [first, , third = PIECE_TAG] = await readStart(source);
  // Llama 3's tokenizer.model is tiktoken's text, which has no structure that a cut would break.
  if (first !== 0 && (first !== PIECE_TAG || third !== PIECE_TAG)) return;
  requireWithinLimit('headerBytes', source.size, `The size of ${source.name}, in bytes`);
  const fail = (flaw: 'cut' | 'malformed'): FaultlineError =>
    flaw === 'cut'
      ? new FaultlineError('truncated', `${source.name} is cut short. Download or copy it again.`)
      : notAModelFile(source.name, 'a valid SentencePiece model', 'its list of pieces breaks off');
  let hasSettings = false;
  for (const [field] of readFields(await source.read(0, source.size), fail)) hasSettings ||= field !== PIECE_FIELD;
  if (!hasSettings) throw fail('cut');
}

async function looksWhole(source: ByteSource): Promise<boolean> {
  if (source.size <= PARSED_AT_ONCE_BYTES) return false;
  const [start, end] = [await readStart(source), await source.read(source.size - 64, 64)];
  if (!decodeText(start).trimStart().startsWith('{') || !decodeText(end).trimEnd().endsWith('}')) return false;
  for (let offset = 0; offset < source.size; offset += PARSED_AT_ONCE_BYTES) {
    if ((await source.read(offset, Math.min(PARSED_AT_ONCE_BYTES, source.size - offset))).includes(0)) return false;
  }
  return true;
}
