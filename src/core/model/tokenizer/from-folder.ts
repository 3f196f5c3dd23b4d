import { FaultlineError } from '../../errors.ts';
import type { ByteSource, Folder } from '../../formats/byte-source.ts';
import { fieldsOf, isRecord, type JsonObject } from '../../formats/json.ts';
import { requireWithinLimit } from '../../formats/limits.ts';
import { parseJsonObject, readOptionalJson } from '../../formats/read-json.ts';
import { isCount } from '../../formats/shape.ts';
import { decodeText, readText } from '../../formats/text.ts';
import type { Tokenizer } from '../model.ts';
import { assembleTokenizer, type Codec } from './assemble.ts';
import { jsonCodec, type JsonCodec } from './json-codec.ts';
import { scoredCodec, TOKEN_TYPES } from './scored-codec.ts';
import { readSentencePieceModel } from './sentencepiece-model.ts';
import { byteLevelDefinition } from './split-rules.ts';
import { unusableTokenizer } from './unusable-tokenizer.ts';
import { parseMerges, splitRuleOfClass } from './vocab-and-merges.ts';

/** What the model's own settings say about its tokenizer. */
interface TokenizerHints {
  jsonFile?: string;
  sentencePieceFile?: string;
  bosId?: number;
  eosId?: number;
  /** These win over the tokenizer's own files. */
  addsBos?: boolean;
  addsEos?: boolean;
}

interface Loaded {
  codec: Codec;
  /** Null where the file has no say in what goes around a text. */
  frame: { prefix: number[]; suffix: number[] } | null;
}

/** The tokenizer of a Hugging Face or RDRR folder. Its tokenizer.json, where there is one, is the last word. */
export async function folderTokenizer(folder: Folder, hints: TokenizerHints): Promise<Tokenizer> {
  const config = {
    ...(await readOptionalJson(folder, 'special_tokens_map.json')),
    ...(await readOptionalJson(folder, 'tokenizer_config.json')),
  };
  const { codec, frame } = await loadCodec(folder, config, hints);
  const namedTokens = readNamedTokens(config);
  const idOf = (name: string, fallback: number | undefined): number | null => {
    const id = name in namedTokens ? codec.pieces.indexOf(namedTokens[name]) : -1;
    if (id >= 0) return id;
    // A config that sets the token to null means it: Qwen's config.json has a BOS that its tokenizer never uses.
    return config[name] === null ? null : (fallback ?? null);
  };
  const bosId = idOf('bos_token', hints.bosId ?? frame?.prefix[0]);
  const eosId = idOf('eos_token', hints.eosId);
  const stated = frame ? {} : config;
  return assembleTokenizer(codec, {
    prefix: addedAtOneEnd(hints.addsBos ?? stated.add_bos_token, bosId, frame?.prefix),
    suffix: addedAtOneEnd(hints.addsEos ?? stated.add_eos_token, eosId, frame?.suffix),
    bosId,
    eosId,
    chatTemplate: await readChatTemplate(folder, config),
    namedTokens,
  });
}

/** `adds` is a setting, where there is one, and `framed` what the tokenizer's own file adds. */
function addedAtOneEnd(adds: unknown, id: number | null, framed: number[] = []): number[] {
  if (adds === false) return [];
  return adds === true && id !== null ? [id] : framed;
}

async function loadCodec(folder: Folder, config: JsonObject, hints: TokenizerHints): Promise<Loaded> {
  const { jsonFile = 'tokenizer.json', sentencePieceFile = 'tokenizer.model' } = hints;
  const added = await readAddedTokens(folder, config);
  const codec = await sharedJsonCodec(folder, jsonFile, added);
  if (codec) return { codec, frame: codec };

  const model = await folder.open(sentencePieceFile);
  if (model) return { codec: await sentencePieceCodec(model, added), frame: null };

  const [vocab, merges] = [await readOptionalJson(folder, 'vocab.json'), await folder.open('merges.txt')];
  if (vocab && merges) return { codec: vocabAndMergesCodec(vocab, await readText(merges), config, added), frame: null };
  if (await folder.open(jsonFile)) {
    throw unusableTokenizer(jsonFile, 'it has no "model", so it is not in the format of Hugging Face');
  }
  throw new FaultlineError(
    'no-tokenizer',
    `${folder.name} has no tokenizer. Put the model's ${jsonFile} in its folder.`,
  );
}

/** A conversion often copies its source's file, and a large vocabulary takes seconds and hundreds of megabytes to load. */
let latest: { key: string; codec: WeakRef<JsonCodec> } | undefined;

/** Null where the file is missing, or not in the format of Hugging Face. */
async function sharedJsonCodec(folder: Folder, name: string, added: AddedToken[]): Promise<JsonCodec | null> {
  const file = await folder.open(name);
  if (!file) return null;
  requireWithinLimit('textBytes', file.size, `The size of ${name}, in bytes`);
  const bytes = (await file.read(0, file.size)) as Uint8Array<ArrayBuffer>;
  const digest = new Uint32Array(await crypto.subtle.digest('SHA-256', bytes));
  const key = JSON.stringify([name, digest.join(), added]);
  const known = latest?.key === key ? latest.codec.deref() : undefined;
  if (known) return known;

  const define = (): JsonObject => withAddedTokens(parseJsonObject(decodeText(bytes), name), added);
  const definition = define();
  if (!isRecord(definition.model)) return null;
  const codec = jsonCodec(name, define, definition);
  latest = { key, codec: new WeakRef(codec) };
  return codec;
}

/** Transformers adds the tokens that only tokenizer_config.json lists. */
function withAddedTokens(definition: JsonObject, added: AddedToken[]): JsonObject {
  const own = [definition.added_tokens ?? []].flat().filter(isRecord);
  const ownIds = new Set(own.map((token) => token.id));
  return { ...definition, added_tokens: [...own, ...added.filter(({ id }) => !ownIds.has(id))] };
}

async function sentencePieceCodec(model: ByteSource, added: AddedToken[]): Promise<Codec> {
  const vocabulary = await readSentencePieceModel(model);
  // Added tokens follow the model's own, so a far higher ID would only make the vocabulary vast.
  const highestId = vocabulary.pieces.length + added.length;
  for (const { id, content, special } of added.filter((token) => token.id <= highestId)) {
    vocabulary.pieces[id] = content;
    vocabulary.types[id] = special ? TOKEN_TYPES.control : TOKEN_TYPES.userDefined;
  }
  return scoredCodec({ ...vocabulary, pieces: Array.from(vocabulary.pieces, (piece) => piece ?? '') });
}

function vocabAndMergesCodec(vocab: JsonObject, merges: string, config: JsonObject, added: AddedToken[]): Codec {
  const rule = splitRuleOfClass(config);
  const named = [...Object.values(readNamedTokens(config)), '<|endoftext|>']
    .map((content) => ({ id: vocab[content], content, special: true }))
    .filter(({ id }) => isCount(id));
  const definition = byteLevelDefinition(rule, vocab, parseMerges(merges), [...named, ...added]);
  const normalizer = rule.names[0] === 'qwen2' ? { type: 'NFC' } : null;
  return jsonCodec('vocab.json', () => ({ ...definition, normalizer }));
}

interface AddedToken extends JsonObject {
  id: number;
  content: string;
}

/** Older folders list them only in added_tokens.json, from text to ID. */
async function readAddedTokens(folder: Folder, { added_tokens_decoder: byId }: JsonObject): Promise<AddedToken[]> {
  let tokens: JsonObject[];
  if (isRecord(byId)) {
    tokens = Object.entries(byId).map(([id, token]) => ({ ...fieldsOf(token), id: Number(id) }));
  } else {
    const byText = (await readOptionalJson(folder, 'added_tokens.json')) ?? {};
    tokens = Object.entries(byText).map(([content, id]) => ({ id, content }));
  }
  return tokens.filter((token): token is AddedToken => isCount(token.id) && typeof token.content === 'string');
}

/** `bos_token` and its kind, each a string or an object with `content`. */
function readNamedTokens(config: JsonObject): Record<string, string> {
  const named: Record<string, string> = {};
  for (const [key, token] of Object.entries(config)) {
    const text = isRecord(token) ? token.content : token;
    if (key.endsWith('_token') && typeof text === 'string') named[key] = text;
  }
  return named;
}

async function readChatTemplate(folder: Folder, config: JsonObject): Promise<string | null> {
  const file = await folder.open('chat_template.jinja');
  if (file) return (await readText(file)).replace(/\r\n?/g, '\n');
  const stated = config.chat_template ?? (await readOptionalJson(folder, 'chat_template.json'))?.chat_template;
  const template = Array.isArray(stated)
    ? stated.filter(isRecord).find(({ name }) => name === 'default')?.template
    : stated;
  return typeof template === 'string' ? template : null;
}
