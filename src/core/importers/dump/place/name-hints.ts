// What a name leans towards, where it is not sure to mean one step.
import { wordsOf } from '../name-rules.ts';

/** Each word, with the roles of the stages that runtimes call by it. */
const WORDS: [word: RegExp, roles: RegExp][] = [
  [/^(q|query|queries|qcur|xq)$/, /^q_/],
  [/^(k|keys?|kcur|xk)$/, /^k_/],
  [/^(v|values?|vcur|xv)$/, /^v$/],
  [/^q(r|rot|rope)$/, /^q_post_rope$/],
  [/^k(r|rot|rope)$/, /^k_post_rope$/],
  [/^(rope|roped|rot|rotated|rotary)$/, /_post_rope$/],
  [/^(ln|lnf|norm|normed|normalized|layernorm|rms|rmsnorm)$/, /_norm$|^ffn_input$|_pre_rope$/],
  [/^(attn?|attention|mha|sa)$/, /attention_|^input_norm$|^ffn_input$|^[qk]_|^v$|qkv/],
  [/^(mlp|ffn?|feedforward)$/, /ffn_|gate/],
  [/^gate$/, /gate/],
  [/^up$/, /_up$/],
  [/^(act|silu|gelu|swiglu)$/, /activat/],
  [/^(res|resid|residual|stream)$/, /^(embeddings|attention_residual|layer_output)$/],
  [/^(hidden|hs)$/, /^(embeddings|layer_output|final_norm)$/],
  [/^(emb|embd|embeds?|embeddings?|wte|wpe)$/, /embeddings$/],
  [/^(fin|final|lnf)$/, /^(layer_output|final_norm|logits|lm_head)$/],
  [/^(logits?|lm)$/, /^(logits|lm_head)$/],
  [/^(probs?|logprobs?|probabilities|softmax)$/, /probabilities$/],
];

/** With one of these, a name tells what a tensor is next to, rather than what it is. */
const RELATION = /^(in|inp|pre|before|after|post|un|unnormed|no)$/;

export interface Hint {
  /** Whether the name says anything. */
  isTelling: boolean;
  allows(role: string): boolean;
}

export function hintOf(name: string): Hint {
  const words = wordsOf(name).split(/[_\d]+/);
  const isRelative = words.some((word) => RELATION.test(word)) || words.findLast(Boolean) === 'input';
  const patterns = WORDS.flatMap(([word, roles]) => (words.some((each) => word.test(each)) ? [roles] : []));
  // A query before or after anything is still a query.
  const kept = isRelative ? patterns.filter((roles) => roles.test('q_proj') !== roles.test('k_proj')) : patterns;
  return { isTelling: kept.length > 0, allows: (role) => kept.every((roles) => roles.test(role)) };
}

/** Transformers' `output_hidden_states`: the embeddings, each layer's output but the last, then the final norm's. */
export function isHiddenStates(name: string): boolean {
  return /(^|_)(hidden(_?states?)?|hs)_?\d/.test(wordsOf(name));
}
