import type { GgufArtifact } from '../../formats/artifact.ts';
import type { JsonObject } from '../../formats/json.ts';
import type { Tokenizer } from '../model.ts';
import { Settings } from '../settings/settings.ts';
import { assembleTokenizer, type Codec } from './assemble.ts';
import { jsonCodec } from './json-codec.ts';
import { isMarkerType, scoredCodec, TOKEN_TYPES } from './scored-codec.ts';
import { byteLevelDefinition, SPLIT_RULES, splitOn } from './split-rules.ts';
import { unusableTokenizer } from './unusable-tokenizer.ts';

const PREFIX = 'tokenizer.ggml.';

/** A codec, with what llama.cpp assumes for its kind where the file does not say. */
interface Kind {
  codec: Codec;
  addsBos: boolean;
  ids: Partial<Record<string, number>>;
}

/** By `tokenizer.ggml.model`. */
const KINDS = new Map([
  ['gpt2', readByteLevel],
  ['llama', readScored],
  ['gemma4', readCharacterLevel],
]);

/** The tokenizer that llama.cpp would make of the file. */
export function ggufTokenizer({ name, metadata }: GgufArtifact): Tokenizer {
  const own = [...metadata]
    .filter(([key]) => key.startsWith(PREFIX))
    .map(([key, value]) => [key.slice(PREFIX.length), value]);
  const keys = new Settings(name, Object.fromEntries(own), (key) => PREFIX + key);
  const model = keys.text('model', 'none');
  const readKind = KINDS.get(model);
  if (!readKind) throw unusableTokenizer(name, `its kind is "${model}"`);
  keys.refuse('remove_extra_whitespaces', false);
  const pieces = readList<string>(keys, 'tokens', 'string');
  const types = keys.has('token_type')
    ? readList<number>(keys, 'token_type', 'number', pieces.length)
    : pieces.map(() => TOKEN_TYPES.normal);
  const { codec, addsBos, ids } = readKind(keys, pieces, types);

  const idOf = (kind: string): number | null => {
    const id = keys.tokenIds(`${kind}_token_id`).at(0) ?? ids[kind];
    return id !== undefined && id < pieces.length ? id : null;
  };
  const [bosId, eosId] = [idOf('bos'), idOf('eos')];
  const named = { unk_token: pieces[idOf('unknown') ?? -1], pad_token: pieces[idOf('padding') ?? -1] };
  const template = metadata.get('tokenizer.chat_template');
  return assembleTokenizer(codec, {
    prefix: bosId !== null && keys.flag('add_bos_token', addsBos) ? [bosId] : [],
    suffix: eosId !== null && keys.flag('add_eos_token', false) ? [eosId] : [],
    bosId,
    eosId,
    chatTemplate: typeof template === 'string' ? template : null,
    namedTokens: named,
  });
}

function readList<T>(keys: Settings, key: string, type: 'string' | 'number', length?: number): T[] {
  const list = keys.raw(key);
  const fits = Array.isArray(list) && (length === undefined || list.length === length);
  if (fits && list.every((item) => typeof item === type)) return list;
  throw keys.invalid(key, `a list of ${length === undefined ? '' : `${length} `}${type}s`);
}

function readByteLevel(keys: Settings, pieces: string[], types: number[]): Kind {
  const ruleName = keys.text('pre', 'default') || 'default';
  const rule = SPLIT_RULES.find(({ names }) => names.includes(ruleName));
  if (!rule) {
    throw keys.unsupported(
      'pre',
      SPLIT_RULES.map(({ names }) => names[0]),
    );
  }
  const define = (): JsonObject =>
    byteLevelDefinition(rule, vocabOf(pieces), readList(keys, 'merges', 'string'), markersOf(pieces, types));
  return { codec: jsonCodec(keys.file, define), addsBos: rule.addsBos ?? false, ids: {} };
}

/** SentencePiece's spelling and its tokens for bytes, merged by rank within each line. */
function readCharacterLevel(keys: Settings, pieces: string[], types: number[]): Kind {
  const replace = (text: string, content: string): object => ({ type: 'Replace', pattern: { String: text }, content });
  const define = (): JsonObject => ({
    added_tokens: markersOf(pieces, types),
    normalizer: replace(' ', '▁'),
    pre_tokenizer: splitOn(String.raw`\n+`),
    decoder: { type: 'Sequence', decoders: [replace('▁', ' '), { type: 'ByteFallback' }, { type: 'Fuse' }] },
    model: { type: 'BPE', vocab: vocabOf(pieces), merges: readList(keys, 'merges', 'string'), byte_fallback: true },
  });
  return { codec: jsonCodec(keys.file, define), addsBos: true, ids: {} };
}

function vocabOf(pieces: string[]): Map<string, number> {
  return new Map(pieces.map((piece, id) => [piece, id]));
}

/** As the `added_tokens` of tokenizer.json. */
function markersOf(pieces: string[], types: number[]): object[] {
  return pieces.flatMap((content, id) =>
    isMarkerType(types[id]) ? [{ id, content, special: types[id] !== TOKEN_TYPES.userDefined, normalized: false }] : [],
  );
}

function readScored(keys: Settings, pieces: string[], types: number[]): Kind {
  const scores = keys.has('scores') ? readList<number>(keys, 'scores', 'number', pieces.length) : pieces.map(() => 0);
  const codec = scoredCodec({ pieces, scores, types, addsSpacePrefix: keys.flag('add_space_prefix', true) });
  return { codec, addsBos: true, ids: { unknown: 0, bos: 1, eos: 2 } };
}
