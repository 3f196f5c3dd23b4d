import { settingsOf } from '../../model/graph/read-settings.ts';
import type { ModelSpec } from '../../model/spec.ts';
import { parseStepName, stepName, type Step } from '../../trace/boundaries.ts';

// Only names that mean one thing wherever they are used: "attn_out" may be before or after the projection, and
// "hidden_states" counts from the embeddings, so those are left to the values.
const LAYER_NAMES: Record<Step, RegExp> = {
  input_norm: /^(input_(layer)?norm|ln_?1|(attn|attention)_norm)$/,
  q_proj: /^((self_)?(attn|attention)_)?(q_proj|wq)$/,
  k_proj: /^((self_)?(attn|attention)_)?(k_proj|wk)$/,
  v: /^((self_)?(attn|attention)_)?(v_proj|wv|v|values?)$/,
  q_pre_rope: /^(self_attn_q_norm|(q|query)_(pre|before)_rope)$/,
  k_pre_rope: /^(self_attn_k_norm|(k|key)_(pre|before)_rope)$/,
  q_post_rope: /^((q|query)_((post|after)_)?rope|q_rot(ated)?)$/,
  k_post_rope: /^((k|key)_((post|after)_)?rope|k_rot(ated)?)$/,
  attention_output: /^(self_attn|((self_)?(attn|attention)_)?(o_proj|out_proj|wo)|attn_c_proj)$/,
  ffn_input: /^(pre_feedforward_layernorm|ln_?2|(ffn|mlp)_norm)$/,
  ffn_gate: /^((mlp|ffn)_)?gate_proj$/,
  ffn_up: /^((mlp|ffn)_)?(up_proj|c_fc)$/,
  ffn_output: /^(mlp|ffn|feed_forward|((mlp|ffn)_)?down_proj|mlp_c_proj)$/,
  layer_output: /^(|resid_post)$/,
};

const LAYER_INPUTS: Record<Step, RegExp> = {
  attention_core: /^(self_attn_o_proj|attn_c_proj)$/,
  ffn_input: /^(mlp|ffn)$/,
  ffn_activation: /^mlp_(down|c)_proj$/,
};

const MODEL_NAMES: Record<string, RegExp> = {
  tokens: /^(tokens|(input|token|prompt)_(ids|tokens)|ids)$/,
  embeddings: /^(embed(s|dings?|_tokens)?|tok_embeddings|inputs_embeds)$/,
  final_norm: /^(norm|ln_f|last_hidden_state|(final|output)_(layer_?)?norm)$/,
  logits: /^((final_|output_)?logits|lm_head)$/,
};

const LAYER_NUMBER = /^(?:layers?|blocks?|blk|h|l)_?(\d{1,4})(?:_|$)/;

/** In lower case, joined by underscores: `attnOut.3` is `attn_out_3`. */
export function wordsOf(name: string): string {
  return name
    .slice(0, 200)
    .replace(/([a-z]{2})([A-Z][a-z])/g, '$1_$2')
    .toLowerCase()
    .replace(/[^a-z0-9]+/g, '_');
}

/** The step, or `tokens`, that each name is sure to mean. Most are the modules of Transformers, as forward hooks name them. */
export function guessFromNames(names: readonly string[], spec?: ModelSpec): Map<string, string> {
  // Gemma's post_attention_layernorm follows attention. Everywhere else, that norm leads into the FFN.
  const isSandwich = spec
    ? settingsOf(spec).layers[0].norms.post_ffn_norm !== undefined
    : names.some((name) => name.includes('feedforward_layernorm'));
  const guesses = new Map<string, string>();
  for (const name of names) {
    const step = name === 'tokens' || parseStepName(name) ? name : guessFromName(name, isSandwich, spec);
    if (step) guesses.set(name, step);
  }
  return guesses;
}

/** Where `hidden_states` are numbered from 0 without a hole: the embeddings, the layers' outputs but the last, the final norm. */
export function hiddenStateSteps(names: readonly string[]): Map<string, string> {
  const states = names.flatMap((name) => {
    const number = /(?:^|_)hidden_?states?_?(\d+)_?$/.exec(wordsOf(name))?.[1];
    return number === undefined ? [] : [{ name, number: Number(number) }];
  });
  states.sort((a, b) => a.number - b.number);
  if (states.length < 2 || states.some(({ number }, index) => number !== index)) return new Map();
  const stepAt = (number: number): string =>
    number === states.length - 1 ? 'final_norm' : stepName('layer_output', number - 1);
  return new Map(states.map(({ name, number }) => [name, number === 0 ? 'embeddings' : stepAt(number)]));
}

function guessFromName(name: string, isSandwich: boolean, spec: ModelSpec | undefined): string | undefined {
  const words = wordsOf(name).replace(/^((model|transformer|decoder|language_model)_)+/, '');
  const [prefix = '', layer] = LAYER_NUMBER.exec(words) ?? [];
  const rest = words.slice(prefix.length);
  const isInput = /(^|_)(in|input)$/.test(rest);
  const module = rest.replace(/(^|_)(in|input|out|output)$/, '');
  const find = (table: Record<string, RegExp>): string | undefined =>
    Object.keys(table).find((step) => table[step].test(module));

  if (layer === undefined) {
    const step = isInput ? undefined : find(MODEL_NAMES);
    // These modules' outputs are not yet the boundary where positions are added, or logits scaled or capped, after them.
    const isEarly =
      (step === 'embeddings' && spec && settingsOf(spec).learnedPositions && module.includes('tok')) ||
      (module === 'lm_head' && spec && spec.stages.at(-1)?.operation !== 'copy');
    return isEarly ? undefined : step;
  }
  if (isInput && module === '') return Number(layer) === 0 ? 'embeddings' : undefined;
  // "layers.0" is a module, but "layer_0" is as often the first of the hidden states, which is the embeddings.
  if (rest === '' && !/(^|\.)(layers|h|blocks)\.\d+$/.test(name)) return undefined;
  const exact = parseStepName(`layers.0.${rest}`)?.step;
  const isFfnNorm = !isInput && !isSandwich && module === 'post_attention_layernorm';
  const step = exact ?? (isFfnNorm ? 'ffn_input' : find(isInput ? LAYER_INPUTS : LAYER_NAMES));
  return step && stepName(step, Number(layer));
}
