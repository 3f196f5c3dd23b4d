// Transformers and MLX apply a LoRA adapter that lies with a model. Faultline does so only for a reference or a
// source (see lora/), so anywhere else it would run another model.
import { FaultlineError } from '../errors.ts';
import type { Artifact } from '../formats/artifact.ts';
import { listTopLevel } from '../formats/file-names.ts';

const ADAPTER_FILE = /^(adapter_model\.(safetensors|bin)|adapters\.safetensors)$/;
const ADAPTER_TENSOR = /\.lora_(embedding_)?[ab](\.|$)/i;
export const MERGE_IT = "Merge it first, with PEFT's merge_and_unload() and save_pretrained(), or mlx_lm.fuse";

/** Whether the artifact is nothing but an adapter. */
export function isAdapter(artifact: Artifact): boolean {
  if (artifact.format === 'gguf') return artifact.metadata.get('general.type') === 'adapter';
  return artifact.shards.length > 0 && artifact.shards.every(({ name }) => ADAPTER_FILE.test(name));
}

export async function refuseAdapterFile(artifact: Artifact): Promise<void> {
  const { name, format, folder } = artifact;
  if (isAdapter(artifact)) {
    const remedy = format === 'gguf' ? 'Merge it first, with llama-export-lora' : MERGE_IT;
    throw unapplied(`${name} is a LoRA adapter, not a whole model. ${remedy}.`);
  }
  const file = format === 'safetensors' && (await listTopLevel(folder)).find((each) => ADAPTER_FILE.test(each));
  if (!file) return;
  const alone = `For the base model alone, move ${file} and adapter_config.json out of the folder.`;
  throw unapplied(
    `${name} holds a LoRA adapter, ${file}, which Faultline applies only to a reference or a source, ` +
      `and only from PEFT's safetensors. ${MERGE_IT}. ${alone}`,
  );
}

/** As when a model is saved while PEFT still wraps it. */
export function refuseAdapterTensors({ name, tensors }: Artifact): void {
  const tensor = [...tensors.keys()].find((each) => ADAPTER_TENSOR.test(each));
  if (tensor) throw unapplied(`${name} holds a LoRA adapter that is not merged, such as ${tensor}. ${MERGE_IT}.`);
}

function unapplied(message: string): FaultlineError {
  return new FaultlineError('unapplied-adapter', message);
}
