import { BPE, Tokenizer as Pipeline } from '@huggingface/tokenizers';
import { describeError, FaultlineError } from '../../errors.ts';
import { fieldsOf, isRecord, type JsonObject } from '../../formats/json.ts';
import { requireWithinLimit } from '../../formats/limits.ts';
import { isCount } from '../../formats/shape.ts';
import { withinTime } from '../../time-limit.ts';
import type { Codec } from './assemble.ts';
import { MergeRanks, type Merge } from './merge-ranks.ts';
import { digitsPattern, GPT2_WORDS, splitOn } from './split-rules.ts';
import { unusableTokenizer } from './unusable-tokenizer.ts';

/** Each is many times what a correct tokenizer needs on a slow, busy machine. */
const BUILD_MS = 60_000;
const TEXT_MS = 3000;
const MS_PER_CHARACTER = 0.2;

export interface JsonCodec extends Codec {
  /** What the file's post-processor puts around a text. */
  prefix: number[];
  suffix: number[];
}

/**
 * The tokenizer that a tokenizer.json describes, as the Rust `tokenizers` library would run it. A large definition
 * takes 60 MB, so it is not kept: `define` is called again in the rare case that it is needed. The `vocab` of a BPE
 * model with no `unk_token` may be a Map, which becomes the codec's own.
 */
export function jsonCodec(file: string, define: () => JsonObject, definition = define()): JsonCodec {
  const added = (Array.isArray(definition.added_tokens) ? definition.added_tokens : []).filter(isRecord);
  const guarded = <T>(work: () => T): T => {
    try {
      return work();
    } catch (error) {
      if (error instanceof FaultlineError) throw error;
      throw unusableTokenizer(file, describeError(error).message);
    }
  };
  /** For whatever runs the file's regular expressions. */
  const timed = <T>(milliseconds: number, work: () => T): T => {
    const reason = `it gave no answer in ${Math.round(milliseconds / 1000)} s, as when a regular expression never ends`;
    return withinTime(() => guarded(work), { milliseconds, error: () => unusableTokenizer(file, reason) });
  };
  const build = (from: JsonObject, addedTokens: JsonObject[]): Pipeline =>
    timed(BUILD_MS, () => buildPipeline(from, addedTokens, file));

  if (added.some((token) => token.single_word === true)) throw unusableTokenizer(file, 'it has single_word tokens');
  if (!added.every(({ id, content }) => isCount(id) && typeof content === 'string')) {
    throw unusableTokenizer(file, 'an added token has no ID or text');
  }
  const pipeline = build(definition, added);
  const pieces = pipeline.model?.vocab ?? [];
  requireWithinLimit('arrayLength', pieces.length, `The size of the vocabulary in ${file}`);
  keepByteOrderMarks(pipeline.decoder);
  let withoutMarkers: Pipeline | undefined;
  // Tokens are often decoded one by one, where a time limit would cost far more than the work.
  const decodesByPattern = JSON.stringify(definition.decoder ?? null).includes('"Regex"');

  const idsOf = (tokens: string[]): number[] =>
    tokens.map((token) => {
      const id = pipeline.token_to_id(token) ?? pipeline.model?.unk_token_id;
      if (!isCount(id)) throw unusableTokenizer(file, `the token ${JSON.stringify(token)} has no ID`);
      return id;
    });
  // What the post-processor adds shows on either side of a stand-in for the text.
  const textMark = '\0text\0';
  const framed = guarded(() => pipeline.post_processor?.post_process([textMark], null, true).tokens ?? [textMark]);
  return {
    pieces,
    specialIds: new Set(added.map((token) => token.id as number)),
    prefix: idsOf(framed.slice(0, framed.indexOf(textMark))),
    suffix: idsOf(framed.slice(framed.indexOf(textMark) + 1)),

    encode(text, splitSpecialTokens) {
      const chosen = splitSpecialTokens
        ? (withoutMarkers ??= build(
            define(),
            added.filter((token) => !token.special),
          ))
        : pipeline;
      return timed(TEXT_MS + MS_PER_CHARACTER * text.length, () => {
        const growth = Math.floor((pipeline.normalizer?.normalize(text).length ?? 0) / (text.length + 1));
        requireWithinLimit(
          'normalizerGrowth',
          growth,
          `How many times longer the normalizer of ${file} makes the text`,
        );
        const { ids, tokens } = chosen.encode(text, { add_special_tokens: false });
        return ids.every(isCount) ? ids : idsOf(tokens);
      });
    },
    decode(ids) {
      const decode = (): string => pipeline.decode(ids, { clean_up_tokenization_spaces: false });
      return decodesByPattern ? timed(TEXT_MS + ids.length, decode) : guarded(decode);
    },
  };
}

function buildPipeline(definition: JsonObject, addedTokens: JsonObject[], file: string): Pipeline {
  const { normalizer = null, post_processor = null, decoder = null } = definition;
  const model = { ...fieldsOf(definition.model) };
  const { vocab, merges } = model;
  if (Array.isArray(merges)) model.merges = [];
  if (vocab instanceof Map) model.vocab = {};
  const pre_tokenizer = likeRust(definition.pre_tokenizer ?? null, file);
  const steps = { model, normalizer, pre_tokenizer, post_processor, decoder, added_tokens: addedTokens };
  const pipeline = new Pipeline(steps, {});
  if (pipeline.model instanceof BPE) {
    pipeline.model.bpe_ranks = new MergeRanks(merges as Merge[]);
    if (vocab instanceof Map) addVocabulary(pipeline.model, vocab);
    // It has made its own table of this, and would hold on to it unread.
    model.vocab = {};
  }
  return pipeline;
}

/** An object with a key for each token would take longer to make and to list than all the rest. Added tokens win. */
function addVocabulary(model: BPE, ids: Map<string, number>): void {
  const pieces: string[] = [];
  for (const [piece, id] of ids) pieces[id] = piece;
  for (const [piece, id] of model.tokens_to_ids) ids.set(piece, id);
  model.vocab = Object.assign(pieces, model.vocab);
  model.tokens_to_ids = ids;
}

/**
 * The JavaScript library departs from the Rust one: its digits are ASCII only, its white space is JavaScript's, and it
 * ignores some options. Those steps are rewritten as ones that it runs exactly, or refused.
 */
function likeRust(step: unknown, file: string): unknown {
  if (!isRecord(step)) return step;
  switch (step.type) {
    case 'Sequence':
      return { ...step, pretokenizers: [step.pretokenizers].flat().map((inner) => likeRust(inner, file)) };
    case 'Digits':
      return splitOn(digitsPattern(step));
    case 'ByteLevel':
      if (step.use_regex === false || step.add_prefix_space) return step;
      return { type: 'Sequence', pretokenizers: [splitOn(GPT2_WORDS), { ...step, use_regex: false }] };
    case 'Metaspace': {
      const metaspace = {
        ...step,
        prepend_scheme: step.prepend_scheme ?? (step.add_prefix_space === false ? 'never' : 'always'),
      };
      const mark = String(step.replacement ?? '▁');
      return step.split === false
        ? metaspace
        : { type: 'Sequence', pretokenizers: [metaspace, splitOn(`${mark}[^${mark}]*`)] };
    }
    case 'Split':
      return splitLikeRust(step, file);
    default:
      return step;
  }
}

function splitLikeRust(step: JsonObject, file: string): JsonObject {
  const { behavior, invert, pattern } = step;
  if (behavior === 'Isolated') return { ...step, invert: false };
  if (behavior === 'Removed' && invert) return step;
  const text = isRecord(pattern) ? pattern.String : undefined;
  if (typeof text === 'string' && [...text].length === 1 && !invert) {
    const mark = `\\x{${text.codePointAt(0)?.toString(16)}}`;
    // The mark is optional: needing it takes quadratic time on a text with none, and Gemma's normalizer leaves none.
    if (behavior === 'MergedWithPrevious') return splitOn(`[^${mark}]+${mark}?|${mark}`);
    if (behavior === 'MergedWithNext') return splitOn(`${mark}[^${mark}]*`);
  }
  throw unusableTokenizer(file, `it splits text with the behavior ${JSON.stringify(behavior)}`);
}

/** The library's decoders drop a U+FEFF that begins a run of bytes. */
function keepByteOrderMarks(decoder: object | null): void {
  if (!decoder) return;
  if ('text_decoder' in decoder) decoder.text_decoder = new TextDecoder('utf-8', { ignoreBOM: true });
  if ('decoders' in decoder && Array.isArray(decoder.decoders)) decoder.decoders.forEach(keepByteOrderMarks);
}
