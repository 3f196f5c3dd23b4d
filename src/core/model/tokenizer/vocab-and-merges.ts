// GPT-2's first format, vocab.json and merges.txt, in which only the tokenizer's class says how text is split.
import { SPLIT_RULES, type SplitRule } from './split-rules.ts';
import { unusableTokenizer } from './unusable-tokenizer.ts';

const RULE_OF_CLASS = new Map([
  ['GPT2Tokenizer', 'gpt-2'],
  ['Qwen2Tokenizer', 'qwen2'],
]);

/** `config` is tokenizer_config.json. */
export function splitRuleOfClass(config: Record<string, unknown>): SplitRule {
  const tokenizerClass = String(config.tokenizer_class ?? 'GPT2Tokenizer').replace(/Fast$/, '');
  const rule = SPLIT_RULES.find(({ names }) => names[0] === RULE_OF_CLASS.get(tokenizerClass));
  if (rule && !config.add_prefix_space) return rule;
  throw unusableTokenizer('vocab.json', `it belongs to a ${tokenizerClass} with rules of its own`);
}

/** Each merge as its two halves with a space between them. */
export function parseMerges(text: string): string[] {
  return text.split(/\r?\n/).filter((line) => line !== '' && !line.startsWith('#version'));
}
