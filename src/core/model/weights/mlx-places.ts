// mlx-lm saves a model as it holds it in memory, which is not always as Transformers stores it.
import type { Artifact, StoredTensor } from '../../formats/artifact.ts';
import type { Place, WeightLayout } from './layout.ts';

const EXPERT_STACKS = ['mlp.switch_mlp', 'block_sparse_moe.switch_mlp', 'experts.switch_glu', 'mlp.experts'];
const LATENT_MATRICES: Record<string, string | undefined> = { k_b_proj: 'embed_q', v_b_proj: 'unembed_out' };

export function isMlx(artifact: Artifact): boolean {
  return artifact.format === 'safetensors' && artifact.isMlx === true;
}

/** Where MLX keeps a module that it has stacked or split. */
export function mlxPlaces({ module, expert }: WeightLayout): Place[] {
  const own = module.name.split('.').at(-1) as string;
  if (expert) return EXPERT_STACKS.map((stack) => ({ name: `${stack}.${own}`, isStacked: true }));
  const latent = LATENT_MATRICES[module.name];
  // Each head's matrix lies apart, as in GGUF.
  return latent ? [{ ...([module.gguf].flat()[0] as Place), name: `self_attn.${latent}` }] : [];
}

function isMlxConvolution([name, { shape }]: [string, StoredTensor]): boolean {
  return /conv(1d)?\.weight$/.test(name) && shape.length === 3 && shape[1] > 1 && shape[2] === 1;
}

/** MLX has a convolution as [channels, taps, 1], which are the same bytes. */
export function withTorchShapes<Of extends Artifact>(artifact: Of): Of {
  if (!isMlx(artifact)) return artifact;
  const { tensors } = artifact;
  const turned = [...tensors].filter(isMlxConvolution).map(([name, tensor]): [string, StoredTensor] => {
    const [channels, taps] = tensor.shape;
    return [name, { ...tensor, shape: [channels, 1, taps] }];
  });
  return { ...artifact, tensors: new Map([...tensors, ...turned]) };
}

/** mlx-lm adds the 1 to Qwen3.5's norms as it turns the convolutions, and tells by those whether it has. Gemma's stay. */
export function hasOffsetInNorms(tensors: ReadonlyMap<string, StoredTensor>): boolean {
  return [...tensors].some((entry) => entry[0].includes('.linear_attn.') && isMlxConvolution(entry));
}
