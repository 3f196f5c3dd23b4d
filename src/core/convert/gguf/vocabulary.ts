// A Hugging Face tokenizer in GGUF's terms. Whether it gives the same IDs is checked by reading it back.
import { FaultlineError } from '../../errors.ts';
import type { Folder } from '../../formats/byte-source.ts';
import { fieldsOf, isRecord, type JsonObject } from '../../formats/json.ts';
import { readOptionalJson } from '../../formats/read-json.ts';
import { readText } from '../../formats/text.ts';
import type { Model, Tokenizer } from '../../model/model.ts';
import { addedEnds, addsSpace } from '../../model/tokenizer/additions.ts';
import { TOKEN_TYPES } from '../../model/tokenizer/scored-codec.ts';
import { readSentencePieceModel } from '../../model/tokenizer/sentencepiece-model.ts';
import { digitsPattern, GPT2_WORDS, SPLIT_RULES } from '../../model/tokenizer/split-rules.ts';
import { parseMerges, splitRuleOfClass } from '../../model/tokenizer/vocab-and-merges.ts';
import type { GgufField, GgufMetadata } from './header.ts';

type Fields = Record<string, GgufField>;

/** Below any real score, so that such a token is never the result of a merge. */
const UNREACHABLE_SCORE = -1e9;

export async function ggufVocabulary(folder: Folder, model: Model): Promise<GgufMetadata> {
  const tokenizer = await model.tokenizer();
  const { vocabSize } = model.spec;
  if (tokenizer.size > vocabSize) {
    throw cannotWrite(`it has ${tokenizer.size} tokens, but the model has rows for ${vocabSize}`);
  }
  const definition = await readOptionalJson(folder, 'tokenizer.json');
  const config = (await readOptionalJson(folder, 'tokenizer_config.json')) ?? {};
  const bpe = isRecord(definition?.model) ? definition.model : null;
  if (bpe && (bpe.type ?? 'BPE') !== 'BPE') {
    throw cannotWrite(`it is a ${bpe.type} tokenizer, and Faultline writes only BPE`);
  }

  const isScored = bpe ? bpe.byte_fallback === true : (await folder.open('tokenizer.model')) !== null;
  const plainMarkers = new Set(
    addedTokens(definition, config).flatMap(({ special, content }) => (special ? [] : [content])),
  );
  const typeOf = (piece: string | undefined, id: number): number => {
    if (piece === undefined) return TOKEN_TYPES.unused;
    if (isScored && /^<0x[0-9A-F]{2}>$/.test(piece)) return TOKEN_TYPES.byte;
    if (isScored && piece === (bpe?.unk_token ?? '<unk>')) return TOKEN_TYPES.unknown;
    if (!tokenizer.specialIds.has(id)) return TOKEN_TYPES.normal;
    return plainMarkers.has(piece) ? TOKEN_TYPES.userDefined : TOKEN_TYPES.control;
  };
  const known = Array.from({ length: vocabSize }, (_, id) => tokenizer.piece(id));
  const types = known.map(typeOf);
  // llama.cpp matches a user-defined token in the raw text, so it needs real spaces.
  const pieces = known.map((piece = '', id) => {
    if (types[id] === TOKEN_TYPES.unused) return `[PAD${id}]`;
    return isScored && types[id] === TOKEN_TYPES.userDefined ? piece.replaceAll('▁', ' ') : piece;
  });

  const fields: Fields = {
    ...(isScored
      ? await scoredFields(folder, bpe, known, tokenizer)
      : await byteLevelFields(folder, definition, config)),
    tokens: ['string', pieces],
    token_type: ['i32', types],
    ...specialTokenFields(model, tokenizer, types.indexOf(TOKEN_TYPES.unknown)),
  };
  const metadata: GgufMetadata = new Map(
    Object.entries(fields).map(([key, field]) => [`tokenizer.ggml.${key}`, field]),
  );
  if (tokenizer.chatTemplate !== null) metadata.set('tokenizer.chat_template', ['string', tokenizer.chatTemplate]);
  return metadata;
}

function addedTokens(definition: JsonObject | null, { added_tokens_decoder: byId }: JsonObject): JsonObject[] {
  return [definition?.added_tokens ?? [], Object.values(fieldsOf(byId))].flat().filter(isRecord);
}

function specialTokenFields({ spec }: Model, tokenizer: Tokenizer, unknownId: number): Fields {
  const { addBosToken, addEosToken } = addedEnds(tokenizer);
  const [eos, eot, eom] = new Set([...(tokenizer.eosId === null ? [] : [tokenizer.eosId]), ...spec.eosTokenIds]);
  const ids = { bos: addBosToken ? tokenizer.encode('')[0] : tokenizer.bosId, eos, eot, eom, unknown: unknownId };
  const fields: Fields = { add_bos_token: ['bool', addBosToken], add_eos_token: ['bool', addEosToken] };
  for (const [kind, id] of Object.entries(ids)) {
    if (typeof id === 'number' && id >= 0 && id < spec.vocabSize) fields[`${kind}_token_id`] = ['u32', id];
  }
  return fields;
}

/** Each merge as its two halves. */
function mergesOf(bpe: JsonObject): string[][] {
  return (Array.isArray(bpe.merges) ? bpe.merges : []).map((merge) =>
    Array.isArray(merge) ? merge : String(merge).split(' '),
  );
}

async function scoredFields(
  folder: Folder,
  bpe: JsonObject | null,
  pieces: (string | undefined)[],
  tokenizer: Tokenizer,
): Promise<Fields> {
  const scoreOf = new Map<string | undefined, number>();
  if (bpe) {
    // SentencePiece merges in order of score, so the order of the merges gives scores that act the same.
    for (const [rank, [left, right]] of [...mergesOf(bpe).entries()].reverse()) scoreOf.set(left + right, -rank);
  } else {
    const file = await folder.open('tokenizer.model');
    const vocabulary = file && (await readSentencePieceModel(file));
    vocabulary?.pieces.forEach((piece, id) => scoreOf.set(piece, vocabulary.scores[id]));
  }
  return {
    model: ['string', 'llama'],
    pre: ['string', 'default'],
    scores: ['f32', pieces.map((piece) => scoreOf.get(piece) ?? UNREACHABLE_SCORE)],
    add_space_prefix: ['bool', addsSpace(tokenizer)],
  };
}

async function byteLevelFields(folder: Folder, definition: JsonObject | null, config: JsonObject): Promise<Fields> {
  const fields = (rule: string, merges: string[]): Fields => ({
    model: ['string', 'gpt2'],
    pre: ['string', rule],
    merges: ['string', merges],
  });
  if (!isRecord(definition?.model)) {
    const file = await folder.open('merges.txt');
    return fields(splitRuleOfClass(config).names[0], file ? parseMerges(await readText(file)) : []);
  }
  const { model } = definition;
  const patterns = JSON.stringify(splitPatterns(definition.pre_tokenizer));
  const alike = SPLIT_RULES.filter((rule) => JSON.stringify(rule.patterns) === patterns);
  const rule = alike.find(({ ignoresMerges = false }) => ignoresMerges === (model.ignore_merges ?? false)) ?? alike[0];
  if (!rule) throw cannotWrite(`Faultline knows no llama.cpp name for its pre-tokenizer, ${patterns}`);
  return fields(
    rule.names[0],
    mergesOf(model).map((pair) => pair.join(' ')),
  );
}

/** The expressions that a pre-tokenizer splits by, in order. A step of any other kind is listed by its name. */
function splitPatterns(step: unknown): unknown[] {
  if (!isRecord(step)) return [];
  if (step.type === 'Sequence') return [step.pretokenizers].flat().flatMap(splitPatterns);
  if (step.type === 'ByteLevel') return step.use_regex === false ? [] : [GPT2_WORDS];
  if (step.type === 'Digits') return [digitsPattern(step)];
  return [step.type === 'Split' && isRecord(step.pattern) ? step.pattern.Regex : step.type];
}

function cannotWrite(reason: string): FaultlineError {
  return new FaultlineError(
    'unsupported-tokenizer',
    `The tokenizer cannot be written to GGUF: ${reason}. Use llama.cpp's own converter.`,
  );
}
