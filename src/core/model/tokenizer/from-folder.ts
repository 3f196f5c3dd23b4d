import { FaultlineError } from '../../errors.ts';
import type { Folder } from '../../formats/byte-source.ts';
import { readOptionalJson } from '../../formats/companions.ts';
import { requireWithinLimit } from '../../formats/limits.ts';
import { isCount } from '../../formats/shape.ts';
import { isRecord, readText } from '../../formats/text.ts';
import type { Tokenizer } from '../model.ts';
import { assembleTokenizer, type Codec } from './assemble.ts';
import { jsonCodec, unusableTokenizer } from './json-codec.ts';
import { scoredCodec, TOKEN_TYPES } from './scored-codec.ts';
import { readSentencePieceModel } from './sentencepiece-model.ts';
import { byteLevelDefinition, SPLIT_RULES } from './split-rules.ts';

type Json = Record<string, unknown>;

/** What the model's own settings say about its tokenizer. */
export interface TokenizerHints {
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
    // A config that sets the token to null means it: Qwen's config.json has a BOS that its tokenizer never uses.
    return id >= 0 ? id : config[name] === null ? null : (fallback ?? null);
  };
  const bosId = idOf('bos_token', hints.bosId ?? frame?.prefix[0]);
  const eosId = idOf('eos_token', hints.eosId);
  const around = (adds: unknown, id: number | null, framed: number[] = []): number[] => {
    if (typeof adds !== 'boolean') return framed;
    return !adds ? [] : id === null ? framed : [id];
  };
  return assembleTokenizer(codec, {
    prefix: around(hints.addsBos ?? (frame ? undefined : config.add_bos_token), bosId, frame?.prefix),
    suffix: around(hints.addsEos ?? (frame ? undefined : config.add_eos_token), eosId, frame?.suffix),
    bosId,
    eosId,
    chatTemplate: await readChatTemplate(folder, config),
    namedTokens,
  });
}

async function loadCodec(folder: Folder, config: Json, hints: TokenizerHints): Promise<Loaded> {
  const { jsonFile = 'tokenizer.json', sentencePieceFile = 'tokenizer.model' } = hints;
  const added = await readAddedTokens(folder, config);
  const definition = await readOptionalJson(folder, jsonFile);
  if (isRecord(definition?.model)) {
    // Transformers adds the tokens that only tokenizer_config.json lists.
    const own = [definition.added_tokens ?? []].flat().filter(isRecord);
    const ownIds = new Set(own.map((token) => token.id));
    const codec = jsonCodec(
      { ...definition, added_tokens: [...own, ...added.filter(({ id }) => !ownIds.has(id))] },
      jsonFile,
    );
    return { codec, frame: codec };
  }

  const model = await folder.open(sentencePieceFile);
  if (model) {
    requireWithinLimit('headerBytes', model.size, `The size of ${model.name}, in bytes`);
    const vocabulary = readSentencePieceModel(await model.read(0, model.size), model.name);
    for (const { id, content, special } of added.filter(
      (token) => token.id <= vocabulary.pieces.length + added.length,
    )) {
      vocabulary.pieces[id] = content;
      vocabulary.types[id] = special ? TOKEN_TYPES.control : TOKEN_TYPES.userDefined;
    }
    return {
      codec: scoredCodec({ ...vocabulary, pieces: Array.from(vocabulary.pieces, (piece) => piece ?? '') }),
      frame: null,
    };
  }

  const [vocab, merges] = [await readOptionalJson(folder, 'vocab.json'), await folder.open('merges.txt')];
  if (vocab && merges) return { codec: vocabAndMergesCodec(vocab, await readText(merges), config, added), frame: null };
  if (definition) throw unusableTokenizer(jsonFile, 'it has no "model", so it is not in the format of Hugging Face');
  throw new FaultlineError(
    'no-tokenizer',
    `${folder.name} has no tokenizer. Put the model's ${jsonFile} in its folder.`,
  );
}

/** GPT-2's first format, in which only the tokenizer's class says how text is split. */
function vocabAndMergesCodec(vocab: Json, merges: string, config: Json, added: AddedToken[]): Codec {
  const tokenizerClass = String(config.tokenizer_class ?? 'GPT2Tokenizer').replace(/Fast$/, '');
  const ruleName = new Map([
    ['GPT2Tokenizer', 'gpt-2'],
    ['Qwen2Tokenizer', 'qwen2'],
  ]).get(tokenizerClass);
  const rule = SPLIT_RULES.find(({ names }) => names[0] === ruleName);
  if (!rule || config.add_prefix_space)
    throw unusableTokenizer('vocab.json', `it belongs to a ${tokenizerClass} with rules of its own`);
  const named = [...Object.values(readNamedTokens(config)), '<|endoftext|>'].map((content) => ({
    id: vocab[content],
    content,
    special: true,
  }));
  const lines = merges.split(/\r?\n/).filter((line) => line !== '' && !line.startsWith('#version'));
  const definition = byteLevelDefinition(rule, vocab, lines, [...named.filter(({ id }) => isCount(id)), ...added]);
  return jsonCodec({ ...definition, normalizer: ruleName === 'qwen2' ? { type: 'NFC' } : null }, 'vocab.json');
}

interface AddedToken extends Json {
  id: number;
  content: string;
}

/** Older folders list them only in added_tokens.json, from text to ID. */
async function readAddedTokens(folder: Folder, { added_tokens_decoder: byId }: Json): Promise<AddedToken[]> {
  const tokens: Json[] = isRecord(byId)
    ? Object.entries(byId).map(([id, token]) => ({ ...(isRecord(token) ? token : {}), id: Number(id) }))
    : Object.entries((await readOptionalJson(folder, 'added_tokens.json')) ?? {}).map(([content, id]) => ({
        id,
        content,
      }));
  return tokens.filter((token): token is AddedToken => isCount(token.id) && typeof token.content === 'string');
}

/** `bos_token` and its kind, each a string or an object with `content`. */
function readNamedTokens(config: Json): Record<string, string> {
  const named = Object.entries(config).map(([key, token]) => [key, isRecord(token) ? token.content : token] as const);
  return Object.fromEntries(
    named.filter((entry): entry is [string, string] => entry[0].endsWith('_token') && typeof entry[1] === 'string'),
  );
}

async function readChatTemplate(folder: Folder, config: Json): Promise<string | null> {
  const file = await folder.open('chat_template.jinja');
  if (file) return (await readText(file)).replace(/\r\n?/g, '\n');
  const stated = config.chat_template ?? (await readOptionalJson(folder, 'chat_template.json'))?.chat_template;
  const template = Array.isArray(stated)
    ? stated.filter(isRecord).find(({ name }) => name === 'default')?.template
    : stated;
  return typeof template === 'string' ? template : null;
}
