// Places a log's nodes where no model is at hand, by the names that llama.cpp's plain decoders have in common.
import { valueCount } from '../../formats/shape.ts';
import { stepName, type Step } from '../../trace/boundaries.ts';
import type { LoggedTensor } from './parse-log.ts';

/** Names repeat in a ggml graph, and many nodes have none, so most steps are known by the weight that they use. */
const BY_WEIGHT = new Map<string, Step>([
  ['attn_norm', 'input_norm'],
  ['attn_q', 'q_proj'],
  ['attn_k', 'k_proj'],
  ['attn_v', 'v'],
  ['attn_q_norm', 'q_pre_rope'],
  ['attn_k_norm', 'k_pre_rope'],
  ['attn_output', 'attention_output'],
  ['ffn_norm', 'ffn_input'],
  ['ffn_gate', 'ffn_gate'],
  ['ffn_up', 'ffn_up'],
  ['ffn_down', 'ffn_output'],
]);

/** What the projection of these weights receives. */
const INPUT_OF = new Map<string, Step>([
  ['attn_output', 'attention_core'],
  ['ffn_down', 'ffn_activation'],
]);

const BY_NAME = new Map<string, Step>([
  ['Qcur', 'q_proj'],
  ['Kcur', 'k_proj'],
  ['Vcur', 'v'],
  ['Qcur_normed', 'q_pre_rope'],
  ['Kcur_normed', 'k_pre_rope'],
  ['Qcur_attn_temp_scaled', 'q_post_rope'],
  ['ffn_inp', 'attention_residual'],
  ['sa_out', 'attention_residual'],
  ['ffn_moe_out', 'ffn_output'],
  ['l_out', 'layer_output'],
  ['result_norm', 'final_norm'],
  ['result_output', 'logits'],
]);

/** Where a layer has a weight of the first kind, the usual names mean something else than these steps. */
const EXCEPTIONS: [weights: RegExp, steps: Step[]][] = [
  [/^attn_kv_a_mqa$/, ['q_proj', 'k_proj', 'v', 'q_post_rope', 'k_post_rope']],
  [/_shexp$|^pre_ffw_norm_2$/, ['ffn_output']],
  [/^layer_output_scale$/, ['v']],
];

/** The tensor of each step of one forward pass, in the order they were computed. A later node of a step replaces an earlier. */
export function findNamedSteps(pass: readonly LoggedTensor[]): Map<string, LoggedTensor> {
  const steps = new Map<string, LoggedTensor>();
  const latest = new Map<string, LoggedTensor>();
  const assign = (step: Step, layer: number | null, tensor: LoggedTensor | undefined): void => {
    const name = stepName(step, layer);
    steps.delete(name);
    if (tensor) steps.set(name, tensor);
  };

  const doubtful = new Set<string>();
  for (const tensor of pass) {
    const { name, op, sources } = tensor;
    const [, weightLayer, weight] =
      sources.map((source) => /^blk\.(\d{1,4})\.(\w+)\.(?:weight|bias)$/.exec(source)).find(Boolean) ?? [];
    for (const [, others] of EXCEPTIONS.filter(([weights]) => weights.test(weight))) {
      for (const step of others) doubtful.add(stepName(step, Number(weightLayer)));
    }
    const byWeight = BY_WEIGHT.get(weight);
    if (/^(RMS_)?NORM$/.test(op ?? '') && steps.size === 0) {
      // Whatever scale or position was added, the first norm receives the embeddings.
      if (name === 'norm-0') assign('embeddings', null, latest.get(sources[0]));
    } else if (op === 'ROPE') {
      const [, letter, layer] =
        /^([QK])cur\w*-(\d{1,4})/.exec(name) ?? /^([QK])cur\w*-(\d{1,4})/.exec(sources[0]) ?? [];
      if (letter) assign(letter === 'Q' ? 'q_post_rope' : 'k_post_rope', Number(layer), tensor);
    } else if (byWeight) {
      const input = op === 'MUL_MAT' ? INPUT_OF.get(weight) : undefined;
      const received = latest.get(sources[1]);
      const isGated = input === 'attention_core' && received?.op === 'MUL';
      if (input) assign(isGated ? 'attention_gated' : input, Number(weightLayer), received);
      assign(byWeight, Number(weightLayer), tensor);
    } else {
      const named = stepByName(tensor, steps);
      if (named) assign(named.step, named.layer, tensor);
    }
    latest.set(name, tensor);
  }
  for (const name of doubtful) steps.delete(name);
  return withoutFusedGates(steps);
}

/** A projection that also gives a gate is larger than what is made of it. */
function withoutFusedGates(steps: Map<string, LoggedTensor>): Map<string, LoggedTensor> {
  const holdsGate = ([name, { shape }]: [string, LoggedTensor]): boolean => {
    const later = steps.get(name.replace(/q_proj$/, 'q_post_rope').replace(/ffn_up$/, 'ffn_activation'));
    return later !== undefined && valueCount(later.shape) !== valueCount(shape);
  };
  return new Map([...steps].filter((step) => !holdsGate(step)));
}

function stepByName(
  { name, op }: LoggedTensor,
  found: Map<string, LoggedTensor>,
): { step: Step; layer: number | null } | null {
  const [, base, number] = /^(\w+)(?:-(\d{1,4}))?(?: \(reshaped\))?$/.exec(name) ?? [];
  const step = BY_NAME.get(base);
  const layer = number === undefined ? null : Number(number);
  if (!step || (layer === null) !== base.startsWith('result_')) return null;
  // Q and K keep their name through later nodes. Only their first shapes are the projection, and these print more values.
  if (step === 'q_proj' || step === 'k_proj') {
    const isLater = ['pre_rope', 'post_rope'].some((later) => found.has(`layers.${layer}.${step[0]}_${later}`));
    if (isLater || !['RESHAPE', 'VIEW', 'CONT', 'MUL_MAT', 'ADD'].includes(op ?? '')) return null;
  }
  return { step, layer };
}
