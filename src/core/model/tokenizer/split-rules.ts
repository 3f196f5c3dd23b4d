/** How a byte-level BPE tokenizer cuts text into words before it merges. */
export interface SplitRule {
  /** The values of `tokenizer.ggml.pre` that select it. */
  names: readonly string[];
  /** Applied in turn, each to the pieces of the one before, in the syntax of tokenizer.json. */
  patterns: readonly string[];
  /** Whether a word that is in the vocabulary is taken whole. */
  ignoresMerges?: boolean;
  /** Where the file does not say. */
  addsBos?: boolean;
}

const CONTRACTIONS = "(?i:'s|'t|'re|'ve|'m|'ll|'d)";
const SPACES = String.raw`\s*[\r\n]+|\s+(?!\S)|\s+`;
const UPPER = String.raw`[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]`;
const LOWER = String.raw`[\p{Ll}\p{Lm}\p{Lo}\p{M}]`;
const LEAD = String.raw`[^\r\n\p{L}\p{N}]?`;

export const GPT2_WORDS = String.raw`'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+`;
const LLAMA3_WORDS = String.raw`${CONTRACTIONS}|${LEAD}\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*|${SPACES}`;
const QWEN2_WORDS = String.raw`${CONTRACTIONS}|${LEAD}\p{L}+|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n]*|${SPACES}`;
const TEKKEN_WORDS = String.raw`${LEAD}${UPPER}*${LOWER}+|${LEAD}${UPPER}+${LOWER}*|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n/]*|${SPACES}`;
const QWEN35_WORDS = String.raw`${CONTRACTIONS}|${LEAD}[\p{L}\p{M}]+|\p{N}| ?[^\s\p{L}\p{M}\p{N}]+[\r\n]*|${SPACES}`;
const CASED_WORD = `${LEAD}${UPPER}*${LOWER}+${CONTRACTIONS}?|${LEAD}${UPPER}+${LOWER}*${CONTRACTIONS}?`;
const GPT4O_WORDS = String.raw`${CASED_WORD}|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n/]*|${SPACES}`;
const ASCII_PUNCTUATION = String.raw`[!-/:-@\[-\x60{-~]`;
const DEEPSEEK3_WORDS = String.raw`${ASCII_PUNCTUATION}[A-Za-z]+|[^\r\n\p{L}\p{P}\p{S}]?[\p{L}\p{M}]+| ?[\p{P}\p{S}]+[\r\n]*|${SPACES}`;
const HAN_AND_KANA = '[\u4e00-\u9fa5\u3040-\u30ff]+';

export const SPLIT_RULES: readonly SplitRule[] = [
  { names: ['gpt-2', 'phi-2', 'mpt', 'olmo', 'jais'], patterns: [GPT2_WORDS] },
  {
    names: ['smollm', 'starcoder', 'refact', 'command-r', 'codeshell', 'exaone'],
    patterns: [String.raw`\p{N}`, GPT2_WORDS],
  },
  { names: ['qwen2', 'deepseek-r1-qwen', 'stablelm2'], patterns: [QWEN2_WORDS] },
  {
    names: ['llama-bpe', 'llama3', 'llama-v3', 'falcon3', 'pixtral', 'lfm2'],
    patterns: [LLAMA3_WORDS],
    ignoresMerges: true,
    addsBos: true,
  },
  { names: ['qwen35'], patterns: [QWEN35_WORDS] },
  { names: ['gpt-4o'], patterns: [GPT4O_WORDS] },
  { names: ['deepseek-v3'], patterns: [String.raw`\p{N}{1,3}`, HAN_AND_KANA, DEEPSEEK3_WORDS] },
  { names: ['smaug-bpe', 'dbrx'], patterns: [LLAMA3_WORDS] },
  { names: ['tekken'], patterns: [TEKKEN_WORDS], ignoresMerges: true, addsBos: true },
  // What llama.cpp falls back on where a file names no rule. It is right for no published model.
  { names: ['default'], patterns: [String.raw`[\p{P}$+<=>^~|]+`, GPT2_WORDS, String.raw`\p{N}+`, '[0-9][0-9][0-9]'] },
];

/** A pre-tokenizer step of tokenizer.json that makes each match a piece of its own. */
export function splitOn(pattern: string): Record<string, unknown> {
  return { type: 'Split', pattern: { Regex: pattern }, behavior: 'Isolated', invert: false };
}

/** What a `Digits` step of tokenizer.json splits on. */
export function digitsPattern(step: Record<string, unknown>): string {
  return step.individual_digits ? String.raw`\p{N}` : String.raw`\p{N}+`;
}

/** The tokenizer.json of a byte-level BPE tokenizer. */
export function byteLevelDefinition(
  rule: SplitRule,
  vocab: unknown,
  merges: unknown,
  addedTokens: unknown[],
): Record<string, unknown> {
  return {
    added_tokens: addedTokens,
    pre_tokenizer: {
      type: 'Sequence',
      pretokenizers: [...rule.patterns.map(splitOn), { type: 'ByteLevel', use_regex: false }],
    },
    decoder: { type: 'ByteLevel' },
    model: { type: 'BPE', vocab, merges, ignore_merges: rule.ignoresMerges ?? false },
  };
}
